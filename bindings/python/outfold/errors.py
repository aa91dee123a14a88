"""An exception class for each category of error."""

import re
from collections.abc import Mapping
from typing import Any


class OutfoldError(Exception):
    """What went wrong, where, and what to do about it. Branch on the class or on `code`."""

    def __init__(self, descriptor: Mapping[str, Any], status: str = "refused") -> None:
        super().__init__(descriptor, status)
        self.descriptor = dict(descriptor)
        #: Who is at fault: `invalid_argument`, `refused`, `failed` or `panic`.
        self.status = status
        self.category: str = descriptor["category"]
        self.code: str = descriptor["code"]
        self.severity: str = descriptor["severity"]
        self.message: str = descriptor["message"]
        self.remediation_hint: str = descriptor["remediation_hint"]
        self.context: dict[str, Any] = descriptor["context"]

    def __str__(self) -> str:
        return f"{self.message}\nhint: {in_python_terms(self.remediation_hint)}"


class ValidationError(OutfoldError, ValueError):
    """An option, a pipeline or a document was refused."""


class DataError(OutfoldError, ValueError):
    """The data was refused."""


class RunError(OutfoldError, RuntimeError):
    """The category `runtime`: a run was cancelled, or the machine failed it, as with a full disk."""


class ControllerError(OutfoldError, RuntimeError):
    """A controller, provider or store broke its contract."""


class BundleError(OutfoldError, ValueError):
    """A model file is damaged, or is none."""


class LineageError(OutfoldError, ValueError):
    """A record of what ran contradicts itself or its run."""


class ReplayError(OutfoldError, ValueError):
    """A model cannot be replayed on this data or with these caches."""


class SecurityError(OutfoldError):
    """Going on would run code that the caller has not allowed."""


class CompatibilityError(OutfoldError, ValueError):
    """A file or a document is for another version."""


class InternalError(OutfoldError, RuntimeError):
    """A fault in outfold itself."""


class Refusal(Exception):
    """For a controller to raise: only the candidates that need the task fail. Any other exception ends the run."""


_CLASSES: dict[str, type[OutfoldError]] = {
    "validation": ValidationError,
    "runtime": RunError,
    "data": DataError,
    "controller": ControllerError,
    "bundle": BundleError,
    "lineage": LineageError,
    "replay": ReplayError,
    "security": SecurityError,
    "compatibility": CompatibilityError,
    "internal": InternalError,
}
_STATUSES = {"InvalidArgument": "invalid_argument", "Refused": "refused", "Failed": "failed", "Panic": "panic"}


def in_python_terms(advice: str) -> str:
    """Spells the command's flags as keyword arguments: `--ignore id` becomes `ignore="id"`."""

    def keyword(flag: re.Match[str]) -> str:
        name, value = (flag[1] or flag[3]).replace("-", "_"), flag[2]
        return f'`{name}="{value}"`' if value else f"`{name}=True`" if name in ("force", "allow_code") else f"`{name}=`"

    advice = advice.replace(" (`allow_code`)", "").replace("`--nested off`", "`nested=False`")
    return re.sub(r"`--([a-z][a-z-]*)(?: ([^`]+))?`|(?<= )--([a-z][a-z-]*)", keyword, advice)


def refused(code: str, message: str, hint: str, category: str = "validation", **context: Any) -> OutfoldError:
    """An error of this package, in the shape of the library's own."""
    fields = {"category": category, "code": code, "severity": "error", "message": message}
    return _CLASSES[category]({**fields, "remediation_hint": hint, "context": context})


def _exception(descriptor: dict[str, Any], status: str, cause: BaseException | None) -> BaseException:
    """What the native module raises. A callback's own exception comes back, with the error as `outfold_error`."""
    error = _CLASSES.get(descriptor["category"], OutfoldError)(descriptor, _STATUSES[status])
    if cause is None or isinstance(cause, Refusal):
        error.__cause__ = cause
        error.__suppress_context__ = cause is not None
        return error
    vars(cause)["outfold_error"] = error
    return cause
