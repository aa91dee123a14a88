"""Unfitted estimators that are copied for each fit."""

from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.utils import get_tags

ATOMS = (type(None), bool, int, float, str)


class Template:
    """A private clone of an estimator. `clone` reads signatures, which can cost more than a small fit."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        clones_plainly = getattr(type(estimator), "__sklearn_clone__", None) is BaseEstimator.__sklearn_clone__
        self.is_flat = clones_plainly and all(isinstance(value, ATOMS) for value in vars(estimator).values())

    def fresh(self) -> Any:
        if not self.is_flat:
            return clone(self.estimator, safe=False)
        copy = object.__new__(type(self.estimator))
        vars(copy).update(vars(self.estimator))
        return copy


def tags_of(estimator: Any) -> Any:
    """None for one that does not derive from BaseEstimator."""
    try:
        return get_tags(estimator)
    except AttributeError:
        return None


def fit_transform(transformer: Any, x: Any, y: Any, params: dict[str, Any]) -> Any:
    """As a Pipeline does it. `fit_transform` may differ from `transform`, as when it cross-fits an encoding."""
    if hasattr(transformer, "fit_transform"):
        return transformer.fit_transform(x, y, **params)
    return transformer.fit(x, y, **params).transform(x)
