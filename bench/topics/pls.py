"""The headline search, 24 preprocessing chains by 20 component counts, beside ikpls."""

import contextlib
import io
import itertools
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from ikpls import numpy as ikpls
from ikpls.fast_cross_validation import numpy as fast_cv
from joblib import Parallel, delayed
from scipy import signal

from ..harness import Row, Steps, Timed, fastest, timed
from ..spectra import Array, Shape, Spectra, msc, simulate, snv

SHAPES = {
    "small": Shape(80, 3, 700),
    "medium": Shape(500, 4, 1000),
    "tall": Shape(10_000, 2, 300),
    "wide": Shape(150, 2, 4000),
}
COMPONENTS = 20
CORRECTIONS = [None, "SNV", "MSC"]
WINDOWS, DERIVATIVES = [11, 21, 31], [1, 2]
Filter = None | str | tuple[int, int]
FILTERS: list[Filter] = [None, "Detrend", *itertools.product(WINDOWS, DERIVATIVES)]

TIMINGS: dict[object, Timed] = {}


def pipeline(scale: bool, model: str = "PLSRegression") -> Steps:
    windows = {"window_length": {"_or_": WINDOWS}, "polyorder": 2, "deriv": {"_or_": DERIVATIVES}}
    counts = {"n_components": {"_range_": [1, COMPONENTS]}, "scale": scale}
    return [
        {"_or_": CORRECTIONS},
        {"_or_": [None, "Detrend", {"class": "SavitzkyGolay", "params": windows}]},
        {"model": {"class": model, "params": counts}},
    ]


def filtered(x: Array, step: Filter) -> Array:
    if isinstance(step, tuple):
        return np.asarray(signal.savgol_filter(x, step[0], polyorder=2, deriv=step[1]))
    return np.asarray(signal.detrend(x)) if step else x


def accuracy(data: Spectra, predictions: Array) -> Array:
    """PLSDA makes each row's values positive and sum to 1 before a sample's rows are averaged."""
    positive = np.hypot(predictions, 0.1) + predictions
    called = data.by_sample(positive / positive.sum(axis=2, keepdims=True)).argmax(axis=2)
    return np.asarray((called == data.by_sample(data.y[np.newaxis]).argmax(axis=2)).mean(axis=1))


def score_chain(data: Spectra, correction: str | None, step: Filter, algorithm: int, scale: bool) -> Array:
    by_fold, y = {}, data.y.astype(float)
    if correction == "MSC":
        # The reference differs by fold, so the fast cross-validation, which takes one matrix, would leak.
        for fold in np.unique(data.fold):
            held_out = data.fold == fold
            x = filtered(msc(data.x, data.x[~held_out].mean(axis=0)), step)
            model = ikpls.PLS(algorithm=1, scale_X=scale, scale_Y=scale)
            model.fit(x[~held_out], y[~held_out], COMPONENTS)
            by_fold[fold] = model.predict(x[held_out])
    else:
        x = filtered(snv(data.x) if correction else data.x, step)
        validator = fast_cv.PLS(algorithm=algorithm, scale_X=scale, scale_Y=scale)
        with contextlib.redirect_stdout(io.StringIO()):
            by_fold = validator.cross_validate(x, y, COMPONENTS, data.fold, lambda _, y: y, n_jobs=1, verbose=0)
    predictions = np.empty((COMPONENTS, *y.shape))
    for fold, predicted in by_fold.items():
        predictions[:, data.fold == fold] = predicted[..., 0] if y.ndim == 1 else predicted
    return accuracy(data, predictions) if data.y.dtype == bool else data.sample_rmse(predictions)


def with_ikpls(data: Spectra, scale: bool = False) -> Timed:
    """The faster of its two algorithms, on a warm process per core. Rows with the same work share one timing."""
    key = (data.x.shape, data.y.tobytes(), data.fold.tobytes(), scale)
    if key in TIMINGS:
        return TIMINGS[key]
    if data.y.dtype.kind == "U":
        data = replace(data, y=data.y[:, np.newaxis] == np.unique(data.y))
    with Parallel(n_jobs=-1) as workers:

        def search(data: Spectra, algorithm: int) -> list[Array]:
            chains = itertools.product(CORRECTIONS, FILTERS)
            return list(workers(delayed(score_chain)(data, *chain, algorithm, scale) for chain in chains))

        search(simulate(Shape(40, 2, 100), seed=0), algorithm=1)
        rows, columns = data.x.shape
        # The second algorithm forms the product of the columns, which is hopeless for wide data.
        algorithms = [1, 2] if columns < 4 * rows else [1]
        TIMINGS[key] = fastest([timed(partial(search, data, algorithm)) for algorithm in algorithms])
    return TIMINGS[key]


def least_flops(rows: int, columns: int, folds: int = 10, scale: bool = False, targets: int = 1) -> float:
    """Of the matrix products in the cheapest of the data, Gram and kernel forms, for each correction in turn."""
    products = len(FILTERS) * folds * COMPONENTS
    on_data = 4 * products * rows * columns * (folds - 1) / folds
    on_kernel = np.inf if scale else rows**2 * (len(FILTERS) * columns + 2 * products * targets)
    # MSC's gains differ by fold, so its Gram matrices share nothing.
    on_grams = [columns**2 * (passes * rows + 2 * products) for passes in (1, 1, folds - 1)]
    return float(sum(min(on_data, on_kernel, on_gram) for on_gram in on_grams))


def in_five_classes(data: Spectra) -> Spectra:
    return replace(data, y=np.array(list("abcde"))[np.digitize(data.y, np.quantile(data.y, [0.2, 0.4, 0.6, 0.8]))])


def on_each_shape(kind: str, steps: Steps, target: float = 5, **more: Any) -> list[Row]:
    rows = (Row(f"{kind}-{name}", shape, steps, "ikpls", with_ikpls, target) for name, shape in SHAPES.items())
    return [replace(row, **{"flops": least_flops, **more}) for row in rows]


PLAIN, FIVE = pipeline(False), partial(least_flops, targets=5)
ROWS = [
    *on_each_shape("pls", PLAIN),
    *on_each_shape("nested", PLAIN, 1, nested=True, peer_name="ikpls, unnested", flops=lambda *_: 0),
    *on_each_shape(
        "scaled", pipeline(True), peer=partial(with_ikpls, scale=True), flops=partial(least_flops, scale=True)
    ),
    *on_each_shape("targets", PLAIN, targets=5, flops=FIVE),
    *on_each_shape("classes", pipeline(False, "PLSDA"), metric="accuracy", prepare=in_five_classes, flops=FIVE),
    Row(
        "leave-one-out", SHAPES["small"], PLAIN, "ikpls", with_ikpls, 5, folds=80, flops=partial(least_flops, folds=80)
    ),
]
