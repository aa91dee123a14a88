"""Fits estimators on the engine's matrices, and gives their outputs in its form."""

import inspect
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

from .._labels import as_written
from ..errors import refused
from ..hosts import Rows
from ._groups import TAKE_GROUPS, grouped_inside
from ._names import is_estimator
from ._template import Template, fit_transform

Matrix = NDArray[np.float64]
# LightGBM's seeds are signed.
SEEDS = 2**31


class State(TypedDict, total=False):
    """What a model file holds of a step."""

    estimator: Any
    labels: NDArray[Any]
    """The classes that a classifier was fitted on, as it knows them."""
    present: NDArray[np.intp]
    """Their columns among those of all classes."""
    classes: int


class Operator:
    """An unfitted estimator, with what its fits need to know of its parameters."""

    def __init__(self, estimator: Any, kind: str) -> None:
        params = estimator.get_params()
        self.unseeded = sorted(k for k, v in params.items() if k.split("__")[-1] == "random_state" and v is None)
        parts = [estimator, *filter(is_estimator, params.values())]
        for part in parts:
            # LightGBM would take every core in every worker, whatever OpenMP's limit is.
            if type(part).__module__.startswith("lightgbm") and part.n_jobs is None:
                part.set_params(n_jobs=1)
        # XGBoost takes no classes but 0, 1, 2 and so on.
        self.needs_codes = any(cls.__module__.startswith("xgboost") for part in parts for cls in type(part).__mro__)
        self.template, self.kind = Template(estimator), kind

    def fit(self, train: Rows, class_names: Sequence[str] | None, seed: int) -> tuple[State, Matrix | None]:
        """The state, and a transform's output for its training rows."""
        assert train.features is not None and train.targets is not None
        estimator = self.template.fresh()
        seeds = {name: (seed + offset) % SEEDS for offset, name in enumerate(self.unseeded)}
        if self.template.is_flat:
            vars(estimator).update(seeds)
        elif seeds:
            estimator.set_params(**seeds)
        state, y = self._targets(train.targets, class_names)
        state["estimator"] = estimator
        params = {} if train.weights is None else self._weighted(estimator, train.weights)
        # Tasks share their rows, and an estimator may write to its input.
        x = train.features.copy()
        units = None if train.units is None else np.asarray(train.units)
        # For draws that no `random_state` governs, such as TargetEncoder's. `repeatable` puts the caller's state back.
        np.random.seed(seed)
        with grouped_inside(estimator, x, y, units):
            if self.kind == "transform":
                output = fit_transform(estimator, x, y, params)
                # PLS adds the targets' scores.
                return state, _matrix(output[0] if isinstance(output, tuple) else output)
            estimator.fit(x, y, **params)
        return state, None

    def _targets(self, targets: Matrix, class_names: Sequence[str] | None) -> tuple[State, NDArray[Any]]:
        y: NDArray[Any] = targets[:, 0] if targets.shape[1] == 1 else targets
        if class_names is None:
            return {}, y.copy()
        codes = y.astype(np.intp)
        if self.kind != "classifier":
            return {}, codes
        y = np.unique(codes, return_inverse=True)[1] if self.needs_codes else labels_of(class_names)[codes]
        labels, first = np.unique(y, return_index=True)
        return {"labels": labels, "present": codes[first], "classes": len(class_names)}, y

    def _weighted(self, estimator: Any, weights: Matrix) -> dict[str, Matrix]:
        names = _weight_parameters(estimator)
        if self.kind in ("regressor", "classifier") and not _weight_parameters(_last_step(estimator)):
            raise ValueError(f"{type(_last_step(estimator)).__name__} cannot use sample weights")
        return {name: weights.copy() for name in names}


def _weight_parameters(estimator: Any) -> list[str]:
    if isinstance(estimator, Pipeline):
        steps = [(name, step) for name, step in estimator.steps if is_estimator(step)]
        return [f"{name}__{parameter}" for name, step in steps for parameter in _weight_parameters(step)]
    taken = inspect.signature(estimator.fit).parameters
    passes_on = hasattr(estimator, "predict") and any(one.kind is one.VAR_KEYWORD for one in taken.values())
    return ["sample_weight"] if "sample_weight" in taken or passes_on else []


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def labels_of(names: Sequence[str]) -> NDArray[Any]:
    """The classes as the caller wrote them, which is how `class_weight` and `pos_label` name them."""
    labels = as_written(names)
    # To scikit-learn, fractions are no classes.
    return labels if labels.dtype.kind in "bi" else np.array(names)


def apply(kind: str, state: State, features: Matrix) -> Matrix:
    estimator = state["estimator"]
    if kind == "transform":
        return _matrix(estimator.transform(features.copy()))
    if kind == "regressor":
        return _matrix(estimator.predict(features.copy()))
    if kind == "filter":
        return _matrix(estimator.predict(features.copy()) == -1)
    probabilities = np.zeros((len(features), state["classes"]))
    probabilities[:, state["present"]] = _probabilities(estimator, state["labels"], features)
    return probabilities


def invert(state: State, values: Matrix) -> Matrix:
    if not hasattr(state["estimator"], "inverse_transform"):
        message = f"{type(state['estimator']).__name__} cannot be undone, so it cannot process targets"
        raise refused("not_invertible", message, "Use a transformer that has inverse_transform.")
    return _matrix(state["estimator"].inverse_transform(values.copy()))


def _probabilities(estimator: Any, labels: NDArray[Any], features: Matrix) -> Matrix:
    """The engine predicts the most probable class, so this must be the one that `predict` gives."""
    has_threshold = isinstance(_last_step(estimator), (FixedThresholdClassifier, TunedThresholdClassifierCV))
    if hasattr(estimator, "predict_proba") and not has_threshold:
        return _matrix(estimator.predict_proba(features.copy()))
    predicted = np.searchsorted(labels, np.ravel(estimator.predict(features.copy())))
    votes = np.eye(len(labels))[predicted]
    if has_threshold or not hasattr(estimator, "decision_function"):
        return votes
    margins = _matrix(estimator.decision_function(features.copy()))
    graded = special.softmax(np.c_[np.zeros_like(margins), margins] if margins.shape[1] == 1 else margins, axis=1)
    if graded.shape != votes.shape:
        return votes
    return np.where((graded.argmax(axis=1) == predicted)[:, np.newaxis], graded, votes)


def _matrix(values: Any) -> Matrix:
    matrix = np.asarray(values.toarray() if sparse.issparse(values) else values, np.float64)
    return matrix.reshape(len(matrix), -1)


def split(splitter: Any, units: Rows, class_names: Sequence[str] | None, seed: int) -> Matrix:
    """The splitter sees a row for each unit, which is its own group, so it cannot part one."""
    assert units.targets is not None
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed % SEEDS
    count, features, targets = units.count, units.features, units.targets
    y = targets[:, 0] if targets.shape[1] == 1 else targets
    y = y if class_names is None else labels_of(class_names)[y.astype(np.intp)]
    x = np.zeros((count, 1)) if features is None else features
    # scikit-learn's own warn of groups that they ignore.
    is_own = type(splitter).__module__.startswith("sklearn.")
    groups = None if is_own and not isinstance(splitter, TAKE_GROUPS) else np.arange(count)
    hint = "It is given a row for each unit. Rows linked by sample, group or being copies are one unit."
    try:
        splits = list(splitter.split(x, y, groups))
    except ValueError as cause:
        raise refused(
            "invalid_split", f"{type(splitter).__name__} cannot split {count} units: {cause}", hint
        ) from cause
    sides = np.zeros((count, len(splits)))
    for fold, (train, test) in enumerate(splits):
        sides[train, fold] = 1
        if sides[test, fold].any():
            message = f"{type(splitter).__name__} puts a unit on both sides of fold {fold + 1}"
            raise refused("fold_overlap", message, "Put each on one side.")
        sides[test, fold] = 2
    return sides


class _Regression(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Gives a scorer the engine's predictions, which it is handed as features."""

    def predict(self, X: Matrix) -> Matrix:
        return X[:, 0] if X.shape[1] == 1 else X


class _Classification(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, labels: NDArray[Any]) -> None:
        self.labels = labels
        self.classes_ = np.sort(labels)

    def predict(self, X: Matrix) -> NDArray[Any]:
        return np.asarray(self.labels[X.argmax(axis=1)])

    def predict_proba(self, X: Matrix) -> Matrix:
        return X[:, np.argsort(self.labels)]


def score(scorer: Any, predicted: Matrix, truth: Matrix, class_names: Sequence[str] | None) -> float:
    if class_names is None:
        return float(scorer(_Regression(), predicted, _Regression().predict(truth)))
    labels = labels_of(class_names)
    return float(scorer(_Classification(labels), predicted, labels[truth[:, 0].astype(np.intp)]))
