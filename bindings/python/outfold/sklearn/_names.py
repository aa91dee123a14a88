"""Finds estimator classes by name, in the packages that the caller allows and nowhere else."""

import importlib
import inspect
import sys
from collections.abc import Iterable
from functools import cache
from typing import Any

from sklearn import base
from sklearn.utils import all_estimators

from ..errors import refused
from ._template import tags_of

KINDS = ("transform", "regressor", "classifier", "filter")


def is_allowed(module: str, packages: Iterable[str]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def is_estimator(thing: Any) -> bool:
    return hasattr(thing, "fit") and hasattr(thing, "get_params")


def is_estimator_class(thing: Any) -> bool:
    return isinstance(thing, type) and is_estimator(thing) and not inspect.isabstract(thing)


def public_name(cls: type) -> str:
    """The shortest dotted name under which a class can be imported."""
    parts = cls.__module__.split(".")
    modules = (".".join(parts[:count]) for count in range(1, len(parts)))
    exporting = (name for name in modules if vars(sys.modules.get(name, sys)).get(cls.__name__) is cls)
    return f"{next(exporting, cls.__module__)}.{cls.__name__}"


def spellings(cls: type) -> list[str]:
    return list(dict.fromkeys([public_name(cls), f"{cls.__module__}.{cls.__name__}"]))


@cache
def _of_sklearn() -> dict[str, type]:
    return {spelling: cls for name, cls in all_estimators() for spelling in (name, *spellings(cls))}


def catalogue(packages: Iterable[str]) -> dict[str, type]:
    """scikit-learn's estimators by bare and dotted name, and those that the other packages export by dotted name."""
    found = dict(_of_sklearn()) if "sklearn" in packages else {}
    for package in sorted(set(packages) - {"sklearn"}):
        exported = [own for own in vars(_imported(package)).values() if is_estimator_class(own)]
        found |= {name: cls for cls in exported if is_allowed(cls.__module__, [package]) for name in spellings(cls)}
    return found


def find_class(name: str, packages: Iterable[str]) -> type:
    module, _, attribute = name.rpartition(".")
    package = module.partition(".")[0] or "sklearn"
    if not is_allowed(module or package, packages):
        hint = f"If you trust it, pass allow_imports=[{package!r}], or give outfold-sklearn `{package}` as an argument."
        message = f"`{name}` is in the package `{package}`, which is not allowed"
        raise refused("package_not_allowed", message, hint, "security", package=package)
    if package == "sklearn":
        found = _of_sklearn().get(name)
    elif any(part.startswith("__") or part in ("tests", "conftest", "setup") for part in module.split(".")[1:]):
        # Importing such a module runs a program.
        found = None
    else:
        found = vars(_imported(module)).get(attribute)
    if found is None or not is_estimator_class(found) or not is_allowed(found.__module__, packages):
        raise refused("unknown_operator", f"`{name}` is no estimator class", "Name a class with fit and get_params.")
    return found


def _imported(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as cause:
        message = f"`{module}` cannot be imported: {cause}"
        raise refused("unknown_operator", message, "Install its package, or correct the name.") from cause


def kind_of(estimator: Any) -> str | None:
    """The kind of step that an estimator, or its class, makes."""
    if isinstance(estimator, type):
        mixins = {"classifier": base.ClassifierMixin, "regressor": base.RegressorMixin, "filter": base.OutlierMixin}
        kind = next((kind for kind, mixin in mixins.items() if issubclass(estimator, mixin)), None)
        # These are whatever their parts make them.
        if kind is None and issubclass(estimator, base.MetaEstimatorMixin) and hasattr(estimator, "predict"):
            kind = "transform" if issubclass(estimator, base.TransformerMixin) else "unknown"
    elif tags := tags_of(estimator):
        kind = "filter" if tags.estimator_type == "outlier_detector" else tags.estimator_type
    else:
        kind = getattr(estimator, "_estimator_type", None)
    if kind in KINDS and (kind == "transform" or hasattr(estimator, "predict")):
        return kind
    if kind != "unknown" and hasattr(estimator, "transform"):
        return "transform"
    if kind is None and hasattr(estimator, "predict") and not isinstance(estimator, type):
        return "classifier" if hasattr(estimator, "predict_proba") else "regressor"
    return None


def parameters(cls: type) -> list[str] | None:
    """The names that a class takes, unless it takes any."""
    taken = inspect.signature(cls).parameters.values()
    return None if any(one.kind is one.VAR_KEYWORD for one in taken) else [one.name for one in taken]
