"""Keeps groups whole in scikit-learn's splitters, also in those inside an estimator."""

import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import compose, ensemble, feature_selection, linear_model, multiclass, multioutput, pipeline
from sklearn import model_selection as splitters
from sklearn.base import is_classifier
from sklearn.utils.multiclass import type_of_target

Indices = NDArray[np.intp]
Split = tuple[Indices, Indices]

# These fit their parts on all of their own rows, so the parts' splits can be given as row numbers.
PASS_ALL_ROWS = (
    pipeline.Pipeline,
    pipeline.FeatureUnion,
    compose.ColumnTransformer,
    compose.TransformedTargetRegressor,
    ensemble.VotingClassifier,
    ensemble.VotingRegressor,
    feature_selection.RFE,
    feature_selection.SelectFromModel,
    multiclass.OneVsRestClassifier,
    multioutput.MultiOutputClassifier,
    multioutput.MultiOutputRegressor,
)
TAKE_GROUPS = (
    splitters.GroupKFold,
    splitters.StratifiedGroupKFold,
    splitters.GroupShuffleSplit,
    splitters.LeaveOneGroupOut,
    splitters.LeavePGroupsOut,
)


def has_classes(estimator: Any, y: Any) -> bool:
    return is_classifier(estimator) and y is not None and type_of_target(y) in ("binary", "multiclass")


def grouped_splits(cv: Any, x: Any, y: Any, groups: Any) -> list[Split] | None:
    """The splits of a splitter's counterpart for groups, if it has one."""
    if isinstance(cv, TAKE_GROUPS):
        return list(cv.split(x, y, groups))
    if type(cv) is splitters.LeaveOneOut:
        return list(splitters.LeaveOneGroupOut().split(x, y, groups))
    if type(cv) is splitters.ShuffleSplit:
        sizes = {"test_size": cv.test_size, "train_size": cv.train_size}
        if any(isinstance(size, numbers.Integral) for size in sizes.values()):
            return None
        sizes = sizes if any(sizes.values()) else {"test_size": 0.1}
        return list(splitters.GroupShuffleSplit(cv.n_splits, random_state=cv.random_state, **sizes).split(x, y, groups))
    if type(cv) not in (splitters.KFold, splitters.StratifiedKFold):
        return None
    if cv.n_splits > (count := len(np.unique(groups))):
        raise ValueError(f"{cv.n_splits} folds need at least {cv.n_splits} groups, and there are {count}. Lower `cv`.")
    options = {"n_splits": cv.n_splits, "shuffle": cv.shuffle, "random_state": cv.random_state}
    if type(cv) is splitters.StratifiedKFold:
        splits = list(splitters.StratifiedGroupKFold(**options).split(x, y, groups))
        # It can leave a fold empty when there are few groups.
        if all(len(test) for _, test in splits):
            return splits
    return list(splitters.GroupKFold(**options).split(x, y, groups))


@contextmanager
def grouped_inside(estimator: Any, x: Any, y: Any, groups: NDArray[Any] | None) -> Iterator[None]:
    """Meanwhile, the estimator's own cross-validations of these rows keep each group whole, as a stack's must."""
    changed = []
    for owner in _splitting(estimator) if groups is not None else ():
        assert groups is not None
        cv = owner.cv
        if cv is None or isinstance(cv, numbers.Integral):
            folds = max(2, min(int(cv or 5), len(np.unique(groups))))
            cv = (splitters.StratifiedKFold if has_classes(owner, y) else splitters.KFold)(folds)
        if splits := grouped_splits(cv, x, y, groups):
            settings: dict[str, Any] = {"cv": splits}
            # Left alone it minimises squared errors, but with splits it would score R2, which small folds upset.
            if isinstance(owner, linear_model.RidgeCV) and owner.cv is None and owner.scoring is None:
                settings["scoring"] = "neg_mean_squared_error"
            changed.append((owner, {name: getattr(owner, name) for name in settings}))
            vars(owner).update(settings)
    try:
        yield
    finally:
        for owner, before in reversed(changed):
            vars(owner).update(before)


def _splitting(estimator: Any) -> Iterator[Any]:
    """The estimator or its parts that split all of its rows by a `cv` parameter."""
    if "cv_object" in getattr(estimator, "_parameter_constraints", {}).get("cv", ()):
        # To a chain, None means no splits at all. Ridge's closed form has options that splits lack.
        is_chain = isinstance(estimator, (multioutput.ClassifierChain, multioutput.RegressorChain))
        closed_form = any(getattr(estimator, name, False) for name in ("store_cv_results", "alpha_per_target"))
        if estimator.cv is not None or not (is_chain or closed_form):
            yield estimator
    elif isinstance(estimator, PASS_ALL_ROWS) and not _resamples(estimator):
        for name, part in estimator.get_params().items():
            if "__" not in name:
                yield from _splitting(part)


def _resamples(estimator: Any) -> bool:
    """Whether it has a step that adds or drops rows, as imbalanced-learn's Pipeline may."""
    return any(hasattr(step, "fit_resample") for _, step in getattr(estimator, "steps", ()))
