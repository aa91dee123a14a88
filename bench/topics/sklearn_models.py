"""Sweeps, a stack and a forest beside scikit-learn on every core. Both sides cross-validate, then refit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import signal
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor, StackingRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ElasticNet, LinearRegression, Ridge, RidgeCV
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ..harness import Row, Steps, Timed, fastest, timed
from ..spectra import Array, Shape, Spectra, snv

# One scan per sample and folds of one size, so that scikit-learn's mean over folds is the score over all samples.
SHAPE = Shape(2000, 1, 500)
COUNTS = list(range(1, 21))
ALPHAS = np.logspace(-2, 3, 20).tolist()
NET_ALPHAS = np.logspace(-3, 0, 20).tolist()


def model(name: str, **params: Any) -> dict[str, Any]:
    return {"model": {"class": name, "params": params}}


def warm_up() -> None:
    Parallel(n_jobs=-1)(delayed(warm_worker)() for _ in range(16))


def warm_worker() -> None:
    """Makes a worker import this module, and so scikit-learn."""


def grid_search(estimator: Any, grid: dict[str, Any], x: Array, y: Array, fold: Array, scoring: Any) -> Timed:
    warm_up()
    search = GridSearchCV(estimator, grid, cv=PredefinedSplit(fold), scoring=scoring, n_jobs=-1)
    return timed(lambda: search.fit(x, y).cv_results_["mean_test_score"])


def regression_sweep(estimator: Any, **grid: Any) -> Callable[[Spectra], Timed]:
    def sweep(data: Spectra) -> Timed:
        seconds, scores = grid_search(estimator, grid, data.x, data.y, data.fold, "neg_mean_squared_error")
        return Timed(seconds, np.sqrt(-scores))

    return sweep


def ridge_leave_one_out(data: Spectra) -> Timed:
    def score(mode: str) -> Array:
        search = RidgeCV(ALPHAS, gcv_mode=mode, store_cv_results=True).fit(data.x, data.y)
        return np.asarray(np.sqrt(search.cv_results_.mean(axis=0)))

    return fastest([timed(partial(score, mode)) for mode in ("auto", "svd", "eigen") * 2])


def in_three_classes(data: Spectra) -> Spectra:
    return replace(data, y=np.array(["low", "middle", "high"])[np.digitize(data.y, np.quantile(data.y, [0.3, 0.7]))])


def indicator_accuracy(truth: Array, predicted: Array) -> float:
    return float(np.mean(truth.argmax(axis=1) == predicted.argmax(axis=1)))


def plsda_sweep(data: Spectra) -> Timed:
    indicators = (data.y[:, np.newaxis] == np.unique(data.y)).astype(float)
    grid = {"n_components": COUNTS}
    return grid_search(PLSRegression(), grid, data.x, indicators, data.fold, make_scorer(indicator_accuracy))


STACK: Steps = [
    {
        "branch": [
            ["SNV", model("PLSRegression", n_components=15, scale=False)],
            [{"class": "SavitzkyGolay", "params": {"deriv": 1}}, model("PLSRegression", n_components=15)],
            ["Detrend", model("Ridge")],
        ]
    },
    {"merge": "predictions"},
    model("Ridge"),
]


def stack(data: Spectra) -> Timed:
    derivative = partial(signal.savgol_filter, window_length=11, polyorder=3, deriv=1)
    branches = [
        ("snv", make_pipeline(FunctionTransformer(snv), PLSRegression(15, scale=False))),
        ("derivative", make_pipeline(FunctionTransformer(derivative), PLSRegression(15))),
        ("detrend", make_pipeline(FunctionTransformer(signal.detrend), Ridge())),
    ]

    def predict(held_out: Array) -> Array:
        stacked = StackingRegressor(branches, Ridge(), cv=PredefinedSplit(data.fold[~held_out]))
        stacked.fit(data.x[~held_out], data.y[~held_out])
        return np.asarray(stacked.predict(data.x[held_out])) if held_out.any() else np.empty(0)

    def score() -> Array:
        # The first holds out nothing: it is the refit.
        masks = [data.fold == fold for fold in (-1, *np.unique(data.fold))]
        predictions = np.empty(len(data.y))
        for mask, predicted in zip(masks, Parallel(n_jobs=-1)(map(delayed(predict), masks)), strict=True):
            predictions[mask] = predicted
        return data.sample_rmse(predictions[np.newaxis])

    warm_up()
    return timed(score)


def forest(data: Spectra) -> Timed:
    estimator = RandomForestRegressor(max_features="sqrt", n_jobs=-1, random_state=0)

    def score() -> Array:
        clone(estimator).fit(data.x, data.y)
        return data.sample_rmse(cross_val_predict(estimator, data.x, data.y, cv=PredefinedSplit(data.fold))[np.newaxis])

    return timed(score)


def standardised(data: Spectra) -> Spectra:
    return replace(data, y=data.y / data.y.std())


def row(name: str, pipeline: Steps, peer: Callable[[Spectra], Timed], target: float = 10, **more: Any) -> Row:
    return Row(name, SHAPE, pipeline, "scikit-learn", peer, target, **more)


ROWS = [
    row("stack", STACK, stack),
    row("ridge", [model("Ridge", alpha={"_or_": ALPHAS})], regression_sweep(Ridge(), alpha=ALPHAS)),
    *(
        Row(
            f"ridge-loo-{name}",
            shape,
            [model("Ridge", alpha={"_or_": ALPHAS})],
            "RidgeCV",
            ridge_leave_one_out,
            target=2,
            folds=shape.samples,
        )
        for name, shape in {"small": Shape(240, 1, 700), "large": SHAPE}.items()
    ),
    row(
        "kernel-ridge",
        [model("KernelRidge", kernel="rbf", gamma=0.02, alpha={"_or_": ALPHAS})],
        regression_sweep(KernelRidge(kernel="rbf", gamma=0.02), alpha=ALPHAS),
    ),
    # scikit-learn stops early. In the first row it goes on until the scores agree; in the second it has its default.
    *(
        row(
            name,
            [model("ElasticNet", alpha={"_or_": NET_ALPHAS})],
            regression_sweep(ElasticNet(precompute=True, **stop), alpha=NET_ALPHAS),
            tolerance=tolerance,
        )
        for name, stop, tolerance in [
            ("elastic-net", {"tol": 1e-8, "max_iter": 100_000}, 1e-6),
            ("elastic-default", {}, 1e-2),
        ]
    ),
    row(
        "pca-regression",
        [{"class": "PCA", "params": {"n_components": {"_or_": COUNTS}}}, model("LinearRegression")],
        # The fastest of its exact solvers at this shape.
        regression_sweep(
            make_pipeline(PCA(svd_solver="covariance_eigh"), LinearRegression()), pca__n_components=COUNTS
        ),
    ),
    # scikit-learn stops its iteration over several targets early, which changes the class of a few rows.
    row(
        "plsda",
        [model("PLSDA", n_components={"_or_": COUNTS})],
        plsda_sweep,
        metric="accuracy",
        tolerance=0.011,
        prepare=in_three_classes,
    ),
    row(
        "neighbours",
        [model("KNeighborsRegressor", n_neighbors={"_or_": COUNTS})],
        regression_sweep(KNeighborsRegressor(), n_neighbors=COUNTS),
    ),
    # The two draw different trees, so they agree within a share of the target's standard deviation.
    row(
        "forest",
        [model("RandomForestRegressor", max_features="sqrt")],
        forest,
        target=2,
        tolerance=0.03,
        folds=3,
        prepare=standardised,
    ),
]
