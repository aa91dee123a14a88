"""Brings in scikit-learn's controller, only once a job or a model turns out to need it."""

import importlib.util
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .errors import OutfoldError, refused

if TYPE_CHECKING:
    from .sklearn._controller import Estimators

BUILT_IN_METRICS = ("rmse", "mae", "r2", "bias", "rpd", "balanced_accuracy", "accuracy", "f1", "log_loss", "auc")


class Objects:
    """The Python objects and the imported operators of one run or model."""

    def __init__(self, packages: list[str]) -> None:
        #: What names may import from, besides scikit-learn. The packages of the caller's objects join it.
        self.packages = packages
        self.threads: int | None = None
        self.controller: Estimators | None = None

    @property
    def pickled(self) -> list[str]:
        """Why some state was saved as a pickle."""
        return [] if self.controller is None else self.controller.pickled

    @cached_property
    def _has_sklearn(self) -> bool:
        return importlib.util.find_spec("sklearn") is not None

    def _estimators(self) -> "Estimators":
        from .sklearn._controller import Estimators

        return self.controller or Estimators(self.packages, self.threads)

    def adapt(self, job: dict[str, Any], has_objects: bool) -> dict[str, Any]:
        """The job with a name in the place of each estimator, splitter and scorer."""
        self.threads = job.get("threads")
        settings = [job, job.get("pipeline", {}).get("value")]
        metrics = [own.get("metric") for own in settings if isinstance(own, dict)]
        names_scorer = any(isinstance(metric, str) and metric not in BUILT_IN_METRICS for metric in metrics)
        if not ((has_objects or names_scorer) and self._has_sklearn):
            return job
        from .sklearn._translate import translate

        estimators = self._estimators()
        job = translate(job, estimators.registry)
        self.controller = estimators if estimators.registry.objects or estimators.registry.scorers else None
        return job

    def supply(self, error: OutfoldError) -> bool:
        """Whether the controller now has something that the error says was missing."""
        ours = error.code == "unknown_controller" and str(error.context.get("controller_id")).startswith("sklearn.")
        lacks_parameter = error.code == "unknown_parameter" or "unsupported" in error.context
        # A file can ask for a splitter or a scorer by `host`, and then no controller is named.
        ours |= error.code == "unknown_controller" and "controller_id" not in error.context and self._has_sklearn
        if not (ours or lacks_parameter or error.code == "unknown_operator"):
            return False
        if not self._has_sklearn:
            if ours:
                message = "the model has steps from scikit-learn, which is not installed"
                raise refused("missing_package", message, "Run: pip install 'outfold[sklearn]'") from error
            return False
        estimators = self._estimators()
        if ours:
            found = self.controller is None
        else:
            found = estimators.registry.offer(None if lacks_parameter else error.context.get("operator"))
        if found:
            self.controller = estimators
        elif error.code == "unknown_operator" and error.remediation_hint.startswith("Choose"):
            for name in estimators.registry.nearest(str(error.context.get("operator"))):
                error.add_note(f"Or did you mean `{name}`?")
        return found
