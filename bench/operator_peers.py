"""The settings at which each operator is timed, and the ways in which scikit-learn, SciPy and chemotools compute it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from chemotools import baseline, derivative, feature_selection, physics, scatter
from scipy import interpolate, ndimage, signal, stats
from sklearn import ensemble, linear_model, neighbors, preprocessing
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.kernel_ridge import KernelRidge

from .spectra import Array


class Problem(NamedTuple):
    x: Array
    y: Array
    new: Array | None
    """The rows that a model predicts."""


Peer = Callable[..., Array]
"""Takes a problem, and `tol` and `max_iter` if it stops early."""


@dataclass(frozen=True)
class Case:
    operator: str
    params: dict[str, Any]
    peers: dict[str, Peer]
    is_model: bool = False
    classes: int | None = None
    operations: Callable[[int, int], float] = lambda rows, columns: 0
    """Those of its main matrix product, if it has one."""
    large_rows: int = 10_000
    tolerance: float = 1e-8
    stops_early: bool = False
    is_random: bool = False
    takes_reflectance: bool = False


def estimator(kind: Any, **params: Any) -> Peer:
    def run(problem: Problem, **stop: Any) -> Array:
        unfitted = kind(**params, **stop)
        if problem.new is None:
            return np.asarray(unfitted.fit_transform(problem.x, problem.y))
        fitted = unfitted.fit(problem.x, problem.y)
        return np.asarray(getattr(fitted, "predict_proba", fitted.predict)(problem.new))

    return run


def scipy(function: Callable[..., Any], **params: Any) -> dict[str, Peer]:
    return {"SciPy": lambda problem: function(problem.x, **params)}


def numpy(function: Callable[[Array], Any]) -> dict[str, Peer]:
    return {"NumPy": lambda problem: function(problem.x)}


def chemotools(kind: Any, **params: Any) -> dict[str, Peer]:
    return {"chemotools": estimator(kind, **params)}


def namesake(kind: Any, params: dict[str, Any], ways: dict[str, list[Any]] | None = None, **more: Any) -> Case:
    """`ways` has a parameter that chooses among scikit-learn's algorithms, and the values to try."""
    choices = [(name, value) for name, values in (ways or {}).items() for value in values]
    peers = {
        value if isinstance(value, str) else f"{name}={value}": estimator(kind, **params | {name: value})
        for name, value in choices
    }
    return Case(kind.__name__, params, peers or {"scikit-learn": estimator(kind, **params)}, **more)


def gram(rows: int, columns: int) -> float:
    return rows * columns * min(rows, columns)


def haar(x: Array) -> Any:
    return signal.resample((x[:, 0::2] - x[:, 1::2]) / np.sqrt(2), x.shape[1], axis=1)


def resampled(x: Array) -> Any:
    positions = np.arange(x.shape[1])
    return interpolate.make_interp_spline(positions, x, k=1, axis=1)(np.linspace(0, positions[-1], POINTS))


def resampled_by_row(x: Array) -> Array:
    positions, points = np.arange(float(x.shape[1])), np.linspace(0, x.shape[1] - 1, POINTS)
    return np.array([np.interp(points, positions, row) for row in x])


def robust_snv(x: Array) -> Any:
    centred = x - np.median(x, axis=1, keepdims=True)
    return centred / (1.4826 * np.median(np.abs(centred), axis=1, keepdims=True))


def vip(problem: Problem) -> Array:
    selector = feature_selection.VIPSelector(PLSRegression(5).fit(problem.x, problem.y))
    return np.asarray(selector.fit_transform(problem.x))


def plsda(problem: Problem, **stop: Any) -> Array:
    """With the step from predicted indicators to outfold's probabilities."""
    predicted = PLSRegression(10, **stop).fit(problem.x, np.eye(3)[problem.y]).predict(problem.new)
    positive = np.hypot(predicted, 0.1) + predicted
    return np.asarray(positive / positive.sum(axis=1, keepdims=True))


POINTS = 300
SMOOTHING = {"window_length": 21, "polyorder": 2, "deriv": 1}
slope = partial(np.gradient, axis=1, edge_order=2)
model = partial(namesake, is_model=True)
iterative = partial(model, stops_early=True, tolerance=1e-6)
net = partial(iterative, ways={"precompute": [True, False]}, operations=gram)
logistic = partial(
    iterative, linear_model.LogisticRegression, ways={"solver": ["newton-cholesky", "newton-cg", "lbfgs"]}
)
nearest = partial(model, params={}, ways={"algorithm": ["brute"]}, operations=lambda n, p: 2 * n * (n // 10) * p)
forest = partial(
    model, params={"max_features": "sqrt"}, ways={"n_jobs": [-1]}, large_rows=2000, is_random=True, tolerance=0.1
)
REFLECTANCE = chemotools(physics.IntensityConversion, input_unit="reflectance", output_unit="pseudoabsorbance")

TRANSFORMS = [
    Case("SNV", {}, chemotools(scatter.StandardNormalVariate) | scipy(stats.zscore, axis=1)),
    Case("MSC", {}, chemotools(scatter.MultiplicativeScatterCorrection)),
    Case("EMSC", {}, chemotools(scatter.ExtendedMultiplicativeScatterCorrection)),
    Case("RobustSNV", {}, numpy(robust_snv)),
    Case(
        "SavitzkyGolay",
        SMOOTHING,
        scipy(signal.savgol_filter, **SMOOTHING) | chemotools(derivative.SavitzkyGolay, **SMOOTHING, mode="interp"),
    ),
    Case("Detrend", {}, scipy(signal.detrend)),
    Case("FirstDerivative", {}, numpy(slope)),
    Case("SecondDerivative", {}, numpy(lambda x: slope(slope(x)))),
    Case("Gaussian", {"sigma": 2}, scipy(ndimage.gaussian_filter1d, sigma=2, order=2)),
    Case("Haar", {}, scipy(haar)),
    # A slice alone is a view, whose copying falls to the next step.
    Case("Crop", {"start": 10, "end": -10}, numpy(lambda x: x[:, 10:-10].copy())),
    Case("Resample", {"n_points": POINTS}, scipy(resampled) | numpy(resampled_by_row)),
    Case("ResampleTransformer", {"num_samples": POINTS}, scipy(resampled) | numpy(resampled_by_row)),
    Case("AsLS", {"lam": 1e4}, chemotools(baseline.AsLs, lam=1e4), large_rows=2000, tolerance=1e-6),
    Case("Absorbance", {}, REFLECTANCE, takes_reflectance=True),
    Case("ReflectanceToAbsorbance", {}, REFLECTANCE, takes_reflectance=True),
    Case("LogTransform", {}, numpy(np.log), takes_reflectance=True),
    namesake(preprocessing.StandardScaler, {}),
    namesake(preprocessing.MinMaxScaler, {}),
    namesake(preprocessing.RobustScaler, {}),
    namesake(
        PCA, {"n_components": 10}, {"svd_solver": ["covariance_eigh", "arpack", "randomized", "full"]}, operations=gram
    ),
    Case("SelectKBest", {"k": 50}, {"scikit-learn": estimator(SelectKBest, score_func=f_regression, k=50)}),
    Case("VIPSelector", {"n_components": 5}, {"chemotools": vip}),
]
MODELS = [
    model(PLSRegression, {"n_components": 10}),
    model(linear_model.Ridge, {}, operations=gram),
    model(linear_model.LinearRegression, {}, operations=gram),
    net(linear_model.ElasticNet, {"alpha": 0.003}),
    net(linear_model.Lasso, {"alpha": 0.003}),
    model(
        KernelRidge, {"kernel": "rbf", "gamma": 0.02, "alpha": 0.1}, large_rows=4000, operations=lambda n, p: n * n * p
    ),
    nearest(neighbors.KNeighborsRegressor),
    nearest(neighbors.KNeighborsClassifier, classes=3),
    forest(ensemble.RandomForestRegressor),
    forest(ensemble.RandomForestClassifier, classes=3),
    Case("PLSDA", {"n_components": 10}, {"scikit-learn": plsda}, True, classes=3, stops_early=True, tolerance=1e-5),
]
CASES = {case.operator: case for case in TRANSFORMS + MODELS} | {
    "LDA": model(LinearDiscriminantAnalysis, {}, {"solver": ["lsqr", "svd"]}, classes=3, operations=gram),
    "LDA-shrunk": model(LinearDiscriminantAnalysis, {"solver": "lsqr", "shrinkage": 0.1}, classes=3, operations=gram),
    "LogisticRegression": logistic({}, classes=3, large_rows=5000),
    "LogisticRegression-binary": logistic({"C": 100}, classes=2),
}
