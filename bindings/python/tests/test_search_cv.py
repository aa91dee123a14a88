"""OutfoldSearchCV, against GridSearchCV itself."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import StackingRegressor
from sklearn.exceptions import FitFailedWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Lasso, LogisticRegression, Ridge, RidgeCV, SGDRegressor
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from outfold.sklearn import OutfoldSearchCV

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(40, 4))
Y = X @ [1, -1, 0.5, 0] + 0.5 * RANDOM.normal(size=40)
CLASSES = np.array(["low", "middle", "high"])[np.digitize(Y, np.quantile(Y, [0.3, 0.7]))]
WEIGHTS = RANDOM.uniform(0.2, 3, 40)
GROUPS = np.arange(40) // 2 % 10
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(site=list("pqrs") * 10).set_index(np.arange(40)[::-1])
TEXTS = [f"{'very ' * (row % 3)}{label} word{row % 4}" for row, label in enumerate(CLASSES)]
ALPHAS = {"alpha": [0.01, 3, 100]}
CHAIN = Pipeline([("scale", StandardScaler()), ("reduce", PCA()), ("model", Ridge())])
TWO = {"r2": "r2", "mae": make_scorer(mean_absolute_error, greater_is_better=False)}


def case(estimator=None, grid=ALPHAS, x=X, y=Y, fit=None, **options):
    return Ridge() if estimator is None else estimator, grid, x, y, fit or {}, {"cv": 3} | options


def looks_inside(pipeline, x, y):
    return {"fit": pipeline.score(x, y), "width": pipeline["reduce"].n_components_}


class Bare(TransformerMixin):
    def fit(self, x, y):
        self.mean_ = x.mean(axis=0)
        return self

    def transform(self, x):
        return x - self.mean_

    def __repr__(self):
        return "Bare()"


CASES = {
    "a step without parameters": case(make_pipeline(PCA(), Bare(), Ridge()), {"ridge__alpha": [1, 9]}),
    "defaults": case(cv=None),
    "lists of grids and passthrough": case(
        CHAIN,
        [
            {"reduce__n_components": np.arange(1, 3), "model__alpha": [0.1, 10]},
            {"scale": ["passthrough", None], "reduce": ["passthrough"], "model": [Lasso(0.1), KNeighborsRegressor()]},
            {"model": [Lasso()], "model__alpha": [0.2]},
            {"verbose": [False]},
            {},
        ],
        return_train_score=True,
    ),
    "steps that write to their input": case(
        make_pipeline(PCA(), StandardScaler(copy=False), Ridge(copy_X=False)),
        {"standardscaler__with_std": [True, False], "ridge__alpha": [1, 10]},
        return_train_score=True,
    ),
    "an encoder that cross-fits": case(
        make_pipeline(TargetEncoder(cv=KFold(3)), Ridge()), {"ridge__alpha": [0.1, 1]}, x=X.round()
    ),
    "a named scorer": case(scoring="neg_mean_absolute_error", refit=False),
    "a list of scorers": case(scoring=["r2", "neg_max_error"], refit="neg_max_error", return_train_score=True),
    "a dict of scorers without a refit": case(scoring=TWO, refit=False),
    "a function of the whole pipeline": case(
        CHAIN, {"reduce__n_components": [1, 3]}, scoring=looks_inside, refit="fit"
    ),
    "a refit function": case(scoring=TWO, refit=lambda results: int(results["mean_test_mae"].argmin())),
    "weights": case(fit={"sample_weight": WEIGHTS}, return_train_score=True),
    "a step's weights": case(CHAIN, {"model__alpha": [1, 30]}, fit={"model__sample_weight": WEIGHTS}),
    "shuffled rows": case(SGDRegressor(random_state=0, max_iter=5, tol=None), cv=ShuffleSplit(3, random_state=0)),
    "leave one out": case(x=X[:12], y=Y[:12], cv=LeaveOneOut(), scoring="neg_mean_squared_error"),
    "time": case(cv=TimeSeriesSplit(3, gap=1), scoring="neg_mean_squared_error"),
    "masks and repeats": case(cv=[(Y > 0, Y <= 0), ([0, 1, 1, 2, 9, 9, 20], list(range(30, 40)))]),
    "a group splitter": case(cv=GroupKFold(4), fit={"groups": GROUPS}),
    "a data frame": case(
        make_pipeline(make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough"), Ridge()),
        {"ridge__alpha": [1, 10]},
        x=FRAME,
        y=pd.Series(Y, FRAME.index),
    ),
    "several targets": case(y=np.c_[Y, X[:, 0]]),
    "a sparse matrix": case(x=sparse.csr_matrix(X)),
    "a classifier": case(LogisticRegression(), {"C": [0.01, 1]}, y=CLASSES, scoring="neg_log_loss"),
    "texts": case(
        make_pipeline(CountVectorizer(), LogisticRegression()), {"logisticregression__C": [0.1, 1]}, TEXTS, CLASSES
    ),
    "a precomputed kernel": case(SVC(kernel="precomputed"), {"C": [0.01, 1]}, x=X @ X.T, y=CLASSES),
    "no target": case(KMeans(n_init=1, random_state=0), {"n_clusters": [2, 3]}, y=None),
    "workers": case(CHAIN, {"reduce__n_components": [1, 2, 3], "model__alpha": [0.1, 1, 10]}, n_jobs=2),
}


def assert_alike(ours, theirs):
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param"):
            assert repr(ours.cv_results_[key]) == repr(expected)
        elif not key.endswith("_time"):
            np.testing.assert_array_equal(ours.cv_results_[key], expected, err_msg=key)
    public = {name for name in vars(theirs) if name.endswith("_") and not name.startswith("_")}
    assert public <= set(vars(ours))
    assert getattr(ours, "best_index_", None) == getattr(theirs, "best_index_", None)
    for name in public - {"cv_results_", "refit_time_", "scorer_", "best_index_"}:
        assert repr(getattr(ours, name)) == repr(getattr(theirs, name))


@pytest.mark.parametrize("name", CASES)
def test_results_are_those_of_grid_search(name):
    estimator, grid, x, y, fit, options = CASES[name]
    ours, theirs = (search(estimator, grid, **options).fit(x, y, **fit) for search in (OutfoldSearchCV, GridSearchCV))
    assert_alike(ours, theirs)
    assert not hasattr(estimator, "n_features_in_")
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function", "transform"):
        assert hasattr(ours, method) == hasattr(theirs, method)
        if hasattr(theirs, method):
            np.testing.assert_array_equal(getattr(ours, method)(x), getattr(theirs, method)(x))
    if hasattr(theirs, "best_index_"):
        assert np.isfinite(ours.nested_score_["r2"] if callable(theirs.refit) else ours.nested_score_)


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize("error_score", [np.nan, -7])
def test_failed_fits_get_the_error_score(error_score):
    grid = {"reduce__n_components": [9, 2], "model__alpha": [-1, 1]}
    options = {"error_score": error_score, "cv": 3, "return_train_score": True}
    with pytest.warns(FitFailedWarning, match="9 fits failed out of a total of 12"):
        ours = OutfoldSearchCV(CHAIN, grid, **options).fit(X, Y)
    with pytest.warns(FitFailedWarning):
        assert_alike(ours, GridSearchCV(CHAIN, grid, **options).fit(X, Y))
    with pytest.raises(ValueError, match="n_components=9"):
        OutfoldSearchCV(CHAIN, {"reduce__n_components": [2, 9]}, error_score="raise").fit(X, Y)


@pytest.mark.filterwarnings("ignore:One or more of the")
def test_a_transform_that_fails_on_test_rows_is_a_failure_to_score():
    pipeline, grid = make_pipeline(OneHotEncoder(), Ridge()), {"onehotencoder__handle_unknown": ["error", "ignore"]}
    with pytest.warns(UserWarning, match="Scoring failed"):
        assert_alike(*(search(pipeline, grid, cv=2).fit(X.round(1), Y) for search in (OutfoldSearchCV, GridSearchCV)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param_grid": {"alhpa": [1]}}, "Invalid parameter 'alhpa'"),
        ({"param_grid": {"alpha": [-1, -2]}}, "All the 10 fits failed"),
        ({"param_grid": []}, "No fits"),
        ({"scoring": TWO}, "refit must be set"),
        ({"nested": "no"}, "'nested' parameter"),
        ({"cv": [(np.arange(30), np.arange(29, 40))]}, "both trains and tests on row 29"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        OutfoldSearchCV(Ridge(), ALPHAS).set_params(**options).fit(X, Y)


def test_the_nested_score_is_that_of_a_grid_search_inside_each_fold():
    folds = np.arange(40) % 5
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(5)]
    grid, noise = {"n_neighbors": [7, 8, 9, 10, 11]}, np.random.default_rng(1).normal(size=40)
    ours = OutfoldSearchCV(KNeighborsRegressor(), grid, cv=splits).fit(X, noise)
    expected, choices = [], set()
    for train, test in splits:
        inner = GridSearchCV(KNeighborsRegressor(), grid, cv=GroupKFold(4)).fit(
            X[train], noise[train], groups=folds[train]
        )
        expected.append(inner.score(X[test], noise[test]))
        choices.add(inner.best_index_)
    np.testing.assert_allclose(ours.nested_scores_, expected)
    assert len(choices) > 1 and ours.nested_score_ == pytest.approx(np.mean(expected)) != ours.best_score_
    assert ours.set_params(nested=False).fit(X, noise).nested_score_ is None
    alone = OutfoldSearchCV(Ridge(), {"alpha": [1]}).fit(X, Y)
    assert alone.nested_score_ == alone.best_score_


def test_a_search_too_small_to_nest_still_chooses():
    search = OutfoldSearchCV(KNeighborsClassifier(1), {"p": [1, 2]}, cv=[([0], [1])], error_score="raise")
    with pytest.warns(UserWarning, match="nested_score_ is NaN"):
        search.fit(X[:2], [0, 1])
    assert np.isnan(search.nested_score_) and search.best_index_ == 0


class Witness(RegressorMixin, TransformerMixin, BaseEstimator):
    """Notes the first column of the rows that it is fitted on, and of those that it is then given."""

    fits, pairs = [], []

    def __init__(self, tag=0):
        self.tag = tag

    def fit(self, x, y):
        self.seen_ = set(x[:, 0])
        self.fits.append(self.tag)
        return self

    def transform(self, x):
        return x

    def predict(self, x):
        self.pairs.append((self.seen_, set(x[:, 0])))
        return x[:, 0] * self.tag


@pytest.fixture
def witness():
    Witness.fits.clear()
    Witness.pairs.clear()
    return Witness()


def test_a_common_prefix_is_fitted_once_for_each_training_set(witness):
    pipeline = Pipeline([("first", witness), ("second", Witness()), ("model", Ridge())])
    grid = {"second__tag": [1, 2], "model__alpha": [1, 2, 3]}
    OutfoldSearchCV(pipeline, grid, cv=5, refit=False).fit(X, Y)
    # The 5 folds, and the 10 pairs of them.
    assert [Witness.fits.count(tag) for tag in range(3)] == [15, 15, 15]


@pytest.mark.parametrize(
    "cv", [3, None, KFold(3), KFold(4, shuffle=True), ShuffleSplit(2), LeaveOneOut(), GroupKFold(3)]
)
def test_no_group_is_on_both_sides_at_either_level(witness, cv):
    groups = np.arange(12) % 6
    search = OutfoldSearchCV(witness, {"tag": [1, 2]}, cv=cv, scoring="neg_mean_squared_error")
    search.fit(groups[:, np.newaxis], groups, groups=[f"g{group}" for group in groups])
    assert len(Witness.pairs) > 4 * search.n_splits_
    assert not any(train & test for train, test in Witness.pairs)


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_a_search_inside_cross_validation(witness, routing):
    groups = np.arange(12) % 6
    search = OutfoldSearchCV(witness, {"tag": [1, 2]}, cv=2, scoring="neg_mean_squared_error")
    with sklearn.config_context(enable_metadata_routing=routing):
        outer = {} if routing else {"groups": groups}
        given = {"cv": GroupKFold(3), "params": {"groups": groups}, "error_score": "raise", **outer}
        cross_validate(search, groups[:, np.newaxis], groups, **given)
    assert Witness.pairs and not any(train & test for train, test in Witness.pairs)


def test_routed_weights_go_where_grid_search_sends_them():
    with sklearn.config_context(enable_metadata_routing=True):
        scale = StandardScaler().set_fit_request(sample_weight=False)
        model = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        searches = (
            search(make_pipeline(scale, model), {"ridge__alpha": [1, 9]}, cv=3)
            for search in (OutfoldSearchCV, GridSearchCV)
        )
        assert_alike(*(search.fit(X, Y, sample_weight=WEIGHTS) for search in searches))


def test_grouped_classes_stay_stratified():
    y, groups = np.repeat([0, 1], 12), np.arange(24) // 2
    for cv in 3, StratifiedKFold(3, shuffle=True):
        search = OutfoldSearchCV(LogisticRegression(), {}, cv=cv, scoring=lambda _, x, y: y.mean())
        assert search.fit(X[:24], y, groups=groups).cv_results_["std_test_score"] == 0


def test_splits_that_cannot_keep_groups_whole_are_refused():
    with pytest.raises(ValueError, match="5 folds need at least 5 groups, and there are 2"):
        OutfoldSearchCV(Ridge(), ALPHAS).fit(X, Y, groups=np.arange(40) % 2)
    for cv in RepeatedKFold(random_state=0), list(KFold(3).split(X)):
        with pytest.raises(ValueError, match=r"trains on row \d+ and validates on row \d+, which are one group"):
            OutfoldSearchCV(Ridge(), ALPHAS, cv=cv).fit(X, Y, groups=GROUPS)


def test_inner_folds_in_time_train_on_the_past(witness):
    days = np.arange(40.0)
    OutfoldSearchCV(witness, {"tag": [1, 2]}, cv=TimeSeriesSplit(2, gap=2)).fit(days[:, np.newaxis], days)
    assert len(Witness.pairs) > 8 and all(max(train) + 2 < min(test) for train, test in Witness.pairs)


class Top(Ridge):
    """Notes what a stack trains it on."""

    seen = []

    def fit(self, x, y):
        self.seen.append((x[:, 0], y))
        return super().fit(x, y)


def test_groups_reach_a_stack():
    groups = np.arange(12) % 6
    x, y = X[groups], Y[groups]
    stack = StackingRegressor([("near", KNeighborsRegressor(1)), ("ridge", Ridge())], Top(), cv=3)
    pipeline = make_pipeline(FunctionTransformer(), stack)
    predictions = []

    def keep(estimator, x, y):
        predictions.append(estimator.predict(x))
        return 0

    search = OutfoldSearchCV(pipeline, {}, cv=3, scoring=keep).fit(x, y, groups=groups)
    assert len(Top.seen) == 4 and not any(np.isclose(nearest, y).any() for nearest, y in Top.seen)
    assert search.best_estimator_[-1].cv == 3
    _, test = next(GroupKFold(3).split(x, y, groups))
    clone(search).fit(x, y + 9 * np.isin(np.arange(12), test), groups=groups)
    np.testing.assert_array_equal(predictions[0], predictions[3])


def test_splits_that_groups_do_not_reach_never_see_a_test_row():
    stack = StackingRegressor([("inner", RidgeCV(cv=2)), ("early", SGDRegressor(early_stopping=True, random_state=0))])
    test = next(GroupKFold(3).split(X, Y, GROUPS))[1]
    predictions = []

    def keep(estimator, x, y):
        if np.array_equal(x, X[test]):
            predictions.append(estimator.predict(x))
        return 0

    for y in Y, Y + 9 * np.isin(np.arange(40), test):
        OutfoldSearchCV(stack.set_params(cv=2), {}, cv=3, scoring=keep, refit=False).fit(X, y, groups=GROUPS)
    np.testing.assert_array_equal(*predictions)


def test_verbose_tells_of_each_fit(capsys):
    OutfoldSearchCV(Ridge(), ALPHAS, cv=4, verbose=3).fit(X, Y)
    first, *lines = capsys.readouterr().out.splitlines()
    assert first == "Fitting 4 folds for each of 3 candidates, totalling 12 fits, and 18 more for the nested score"
    assert len(lines) == 12 and lines[0].startswith("[CV 1] END alpha=0.01; score=0.")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "grid"), [(Ridge(), {"alpha": [0.1, 1.0]}), (KNeighborsClassifier(), {"n_neighbors": [1, 2]})]
)
def test_it_passes_the_estimator_checks(estimator, grid):
    results = check_estimator(OutfoldSearchCV(estimator, grid, cv=2, error_score="raise"), on_fail=None)
    assert len(results) > 40
    assert [(one["check_name"], one["exception"]) for one in results if one["status"] == "failed"] == []
