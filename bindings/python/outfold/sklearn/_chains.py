"""A grid's candidates as chains of distinct steps."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ._template import ATOMS, Template, tags_of

Params = dict[str, Any]


@dataclass(frozen=True)
class Step:
    name: str | None
    """Its name in the Pipeline, or None if it is a whole candidate."""
    template: Template | None
    """None passes its input through."""
    pairwise: bool


class Chains:
    """Configures each distinct step once, however many candidates have it."""

    def __init__(self, estimator: Any, by_step: bool) -> None:
        self.estimator = estimator
        self.parts = dict(estimator.steps) if by_step else {}
        self.steps: list[Step] = []
        self._numbers: dict[Hashable, int] = {}

    def of(self, params: Params) -> tuple[int, ...]:
        """The numbers of a candidate's steps. Its values must outlive this object, which knows them by identity."""
        if self.parts and all(key.partition("__")[0] in self.parts for key in params):
            chain = tuple(
                self._step(name, params.get(name, part), of_step(name, params)) for name, part in self.parts.items()
            )
            *transforms, last = (self.steps[number].template for number in chain)
            if last and all(step is None or hasattr(step.estimator, "transform") for step in transforms):
                return chain
        return (self._step(None, self.estimator, params),)

    def _step(self, name: str | None, estimator: Any, params: Params) -> int:
        key = (name, _identity(estimator), *((key, _identity(value)) for key, value in sorted(params.items())))
        if key not in self._numbers:
            self._numbers[key] = len(self.steps)
            if (estimator is None or estimator == "passthrough") and not params:
                self.steps.append(Step(name, None, pairwise=False))
            else:
                # A Pipeline's step need not be a whole estimator.
                configured = clone(estimator, safe=name is None)
                configured = configured.set_params(**clone(params, safe=False)) if params else configured
                tags = tags_of(configured)
                self.steps.append(Step(name, Template(configured), tags is not None and tags.input_tags.pairwise))
        return self._numbers[key]


def runs_by_step(estimator: Any, fit_params: Params) -> bool:
    """Whether fitting the estimator is no more than fitting its steps in turn, each with its own parameters."""
    if type(estimator) is not Pipeline or not isinstance(estimator.steps, list | tuple):
        return False
    names = [step[0] for step in estimator.steps]
    return (
        not any(getattr(estimator, extra, None) for extra in ("memory", "verbose", "transform_input", "_skl_callbacks"))
        and len(set(names)) == len(names)
        and all("__" in key and key.partition("__")[0] in names for key in fit_params)
    )


def of_step(name: str | None, params: Params) -> Params:
    """The parameters that are addressed to a step."""
    if name is None:
        return params
    return {key.removeprefix(f"{name}__"): value for key, value in params.items() if key.startswith(f"{name}__")}


def _identity(value: Any) -> object:
    return (type(value), value) if isinstance(value, ATOMS) else id(value)
