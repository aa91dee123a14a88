"""The headline searches and prediction, called through each language's public API.

A driver takes the path of a JSON task, and prints one line of JSON with its `seconds` and its `values`. Each task has
`op`, `repeats`, and `x`: a file of `rows` by `columns` little-endian f64, row after row.

| `op` | Also has | `seconds` | `values` |
| --- | --- | --- | --- |
| `search` | `labels`, `job` | The fastest call, from arrays in memory to the leaderboard | The leaderboard's `rmse` |
| `predict_one` | `model` | A call with one row, after warming up | The predictions of all rows |
| `predict_all` | `model` | A call with all rows, after warming up | The same |
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from . import peak
from .harness import TINY, Steps, Timed, call, fastest, launch, timed
from .spectra import Array, Shape, Spectra, simulate, snv
from .table import Line, Target, gap_between, size_of
from .topics import pls

BINDINGS = Path(__file__).parents[1] / "bindings"


class Driver(NamedTuple):
    built: Path
    """The binding is skipped if this is missing."""
    command: Sequence[str | Path]
    environment: Mapping[str, str] = {}


# Each takes the folder of --binary, such as target/release or target/debug. Rust is first: the others are held to it.
DRIVERS: dict[str, Callable[[Path], Driver]] = {
    "rust": lambda build: Driver(build / "examples/bench_driver", [build / "examples/bench_driver"]),
    "python": lambda build: Driver(
        build / "liboutfold_python.so",
        [sys.executable, BINDINGS / "python/bench/driver.py", build / "liboutfold_python.so"],
    ),
    "node": lambda build: Driver(
        build / "liboutfold_node.so",
        ["node", BINDINGS / "node/bench/driver.mjs"],
        {"OUTFOLD_ADDON": str(build / "liboutfold_node.so")},
    ),
    "cpp": lambda build: Driver(build / "cpp/bench_driver", [build / "cpp/bench_driver"]),
    "jvm": lambda build: Driver(
        build / "jvm-bench/Driver.class",
        ["java", f"-Doutfold.library={build / 'liboutfold_jvm.so'}", "-cp", build / "jvm-bench", "Driver"],
    ),
}

SEARCHES = {f"api-{name}": shape for name, shape in pls.SHAPES.items()}
PREDICT_ONE, PREDICT_ALL = "api-predict-one", "api-predict-all"
ML_PLS = "api-ml-pls"
NAMES = [*SEARCHES, PREDICT_ONE, PREDICT_ALL, ML_PLS]
SINGLE_ROWS, MANY_ROWS = 64, 48_000


class Contest(NamedTuple):
    x: Array
    task: dict[str, Any]
    peer_name: str
    peer: Timed
    targets: Mapping[str, Target]


def search_task(data: Spectra, pipeline: Steps, repeats: int) -> dict[str, Any]:
    labels = {"y": data.y.tolist(), "sample": data.sample.tolist(), "fold": data.fold.tolist()}
    roles = {"target": "y", "sample": "sample", "folds": "fold"}
    job = {"data": roles, "pipeline": {"value": pipeline}, "nested": False}
    return {"op": "search", "labels": labels, "job": job, "repeats": repeats}


def write_task(task: dict[str, Any], x: Array, scratch: Path) -> Path:
    x.astype("<f8").tofile(scratch / "x.f64")
    shape = {"x": str(scratch / "x.f64"), "rows": x.shape[0], "columns": x.shape[1]}
    (scratch / "task.json").write_text(json.dumps(task | shape))
    return scratch / "task.json"


def beside_ml_pls(shape: Shape, options: argparse.Namespace, scratch: Path) -> Contest:
    """Every component count of scaled PLS. ml-pls has no preprocessing, and cannot centre without scaling."""
    data, counts = simulate(shape, options.seed), {"n_components": {"_range_": [1, pls.COMPONENTS]}}
    task = search_task(data, [{"model": {"class": "PLSRegression", "params": counts}}], options.repeats)
    own = write_task(task | {"components": pls.COMPONENTS}, data.x, scratch)
    peer = json.loads(call(["node", BINDINGS / "node/bench/ml-pls.mjs", own]))
    return Contest(data.x, task, "ml-pls", Timed(peer["seconds"], np.array(peer["values"])), {"node": Target(ratio=10)})


def search(shape: Shape, options: argparse.Namespace) -> Contest:
    data = simulate(shape, options.seed)
    task = search_task(data, pls.pipeline(scale=False), options.repeats)
    peer = pls.with_ikpls(data)
    return Contest(data.x, task, "ikpls", Timed(peer.seconds, np.sort(peer.scores)), dict.fromkeys(DRIVERS, Target(5)))


def fit_both(options: argparse.Namespace, scratch: Path) -> tuple[Path, Pipeline]:
    """SNV, a Savitzky-Golay derivative and PLS, which outfold and scikit-learn each fit on the same data."""
    shape = pls.SHAPES["small"]
    smoothing, components = {"window_length": 11, "polyorder": 2, "deriv": 1}, {"n_components": 10, "scale": False}
    data, table, pipeline = simulate(shape, options.seed), scratch / "data.parquet", scratch / "pipeline.json"
    data.save(table)
    steps = ["SNV", {"class": "SavitzkyGolay", "params": smoothing}, {"class": "PLSRegression", "params": components}]
    pipeline.write_text(json.dumps(steps))
    roles = ["--target", "y", "--sample", "sample", "--folds", "fold"]
    call([options.binary, "run", table, *roles, "--pipeline", pipeline, "--out", scratch / "run"])
    derivative = FunctionTransformer(savgol_filter, kw_args=smoothing)
    peer = make_pipeline(FunctionTransformer(snv), derivative, PLSRegression(**components)).fit(data.x, data.y)
    return scratch / "run/model.outfold", peer


def prediction(name: str, options: argparse.Namespace, scratch: Path) -> Contest:
    model, peer = fit_both(options, scratch)
    rows = SINGLE_ROWS if name == PREDICT_ONE or options.tiny else MANY_ROWS
    x = simulate(Shape(rows, 1, peer[-1].n_features_in_), options.seed).x
    task: dict[str, Any] = {"model": str(model)}
    if name == PREDICT_ALL:
        task |= {"op": "predict_all", "repeats": options.repeats}
        whole = fastest([timed(lambda: peer.predict(x)) for _ in range(options.repeats)])
        return Contest(x, task, "scikit-learn", whole, dict.fromkeys(DRIVERS, Target(ratio=15)))
    task |= {"op": "predict_one", "repeats": 2 if options.tiny else 20_000}
    singly = fastest([timed(lambda: [peer.predict(row) for row in x[:, np.newaxis]]) for _ in range(options.repeats)])
    targets = {"python": Target(ratio=50), "cpp": Target(seconds=3e-6), "node": Target(seconds=5e-6)}
    return Contest(x, task, "scikit-learn", Timed(singly.seconds / rows, singly.scores), targets)


def built_drivers(options: argparse.Namespace) -> dict[str, Driver]:
    """Prints a line for each that it leaves out."""
    drivers = {}
    for name in [name for name in DRIVERS if name in (options.interface or DRIVERS)]:
        driver = DRIVERS[name](options.binary.resolve().parent)
        if driver.built.exists():
            drivers[name] = driver
        else:
            print(f"Skipping {name}: {driver.built} is not built.", file=sys.stderr)
    return drivers


def compare(name: str, drivers: Mapping[str, Driver], options: argparse.Namespace, scratch: Path) -> Iterator[Line]:
    if name == ML_PLS:
        contest = beside_ml_pls(TINY if options.tiny else pls.SHAPES["small"], options, scratch)
    elif name in SEARCHES:
        contest = search(TINY if options.tiny else SEARCHES[name], options)
    else:
        contest = prediction(name, options, scratch)
    (rows, columns), peer, rust = contest.x.shape, contest.peer, 0.0
    size, task = size_of(1 if name == PREDICT_ONE else rows, columns), write_task(contest.task, contest.x, scratch)
    at_peak = contest.x.nbytes / peak.bytes_read() if name == PREDICT_ALL else 0
    at_peak += pls.least_flops(rows, columns) / peak.flops() if name in SEARCHES else 0
    for interface, driver in drivers.items():
        process = launch([*driver.command, task], driver.environment)
        answer = json.loads(process.printed)
        seconds, gap = answer["seconds"], gap_between(answer["values"], peer.scores)
        target = contest.targets.get(interface, Target())._replace(rust_seconds=rust)
        rust = seconds if interface == "rust" and name in SEARCHES else rust
        timing = (seconds, contest.peer_name, peer.seconds)
        yield Line(name, size, interface, *timing, target, gap, megabytes=process.megabytes, share=at_peak / seconds)


def measure(names: list[str], options: argparse.Namespace) -> Iterator[Line]:
    built = built_drivers(options)
    for name in names:
        if drivers := {key: driver for key, driver in built.items() if name != ML_PLS or key == "node"}:
            with tempfile.TemporaryDirectory() as scratch:
                yield from compare(name, drivers, options, Path(scratch))
