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
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from .harness import Steps, Timed, fastest, timed
from .spectra import Array, Shape, Spectra, simulate, snv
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
COLUMNS = {"Work": 15, "Rows × columns": 14, "From": 6, "Peer": 12, "Peer's time": 11, "Time": 9, "Ratio": 8}
COLUMNS |= {"Of Rust's": 9, "Target": 22, "Value gap": 14}
TOLERANCE = 1e-8
SINGLE_ROWS, MANY_ROWS = 64, 48_000


class Target(NamedTuple):
    """Whichever are set must hold."""

    ratio: float = 0
    seconds: float = 0
    share_of_rust: float = 0

    def judge(self, seconds: float, peer: float, rust: float | None) -> str:
        checks = []
        if self.ratio:
            checks.append((f"{self.ratio:g}x", peer / seconds >= self.ratio))
        if self.seconds:
            checks.append((f"under {1e6 * self.seconds:g} µs", seconds < self.seconds))
        if self.share_of_rust and rust:
            checks.append((f"{self.share_of_rust:.0%} of Rust's", seconds <= self.share_of_rust * rust))
        return ", ".join(text + " MISSED" * (not is_met) for text, is_met in checks)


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
    targets = dict.fromkeys(DRIVERS, Target(share_of_rust=1.1)) | {"rust": Target(ratio=5)}
    return Contest(data.x, task, "ikpls", Timed(peer.seconds, np.sort(peer.scores)), targets)


def prediction(name: str, options: argparse.Namespace, scratch: Path) -> Contest:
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

    rows = SINGLE_ROWS if name == PREDICT_ONE or options.tiny else MANY_ROWS
    x = simulate(Shape(rows, 1, shape.channels), options.seed).x
    task: dict[str, Any] = {"model": str(scratch / "run/model.outfold")}
    if name == PREDICT_ALL:
        task |= {"op": "predict_all", "repeats": options.repeats}
        whole = fastest([timed(lambda: peer.predict(x)) for _ in range(options.repeats)])
        return Contest(x, task, "scikit-learn", whole, dict.fromkeys(DRIVERS, Target(ratio=15)))
    task |= {"op": "predict_one", "repeats": 2 if options.tiny else 20_000}
    singly = fastest([timed(lambda: [peer.predict(row) for row in x[:, np.newaxis]]) for _ in range(options.repeats)])
    targets = {"python": Target(ratio=50), "cpp": Target(seconds=3e-6), "node": Target(seconds=5e-6)}
    return Contest(x, task, "scikit-learn", Timed(singly.seconds / rows, singly.scores), targets)


def call(command: Sequence[str | Path], environment: Mapping[str, str] = {}) -> str:
    process = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{process.stderr}")
    return process.stdout


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.2f} {unit}"


def built_drivers(options: argparse.Namespace) -> dict[str, Driver]:
    """Prints a line for each that it leaves out."""
    drivers = {}
    for name in [name for name in DRIVERS if name in (options.interface or DRIVERS)]:
        driver = DRIVERS[name](options.binary.resolve().parent)
        if driver.built.exists():
            drivers[name] = driver
        else:
            print(f"Skipping {name}: {driver.built} is not built.")
    return drivers


def measure(
    name: str, drivers: Mapping[str, Driver], options: argparse.Namespace, shape: Shape | None
) -> Iterator[tuple[list[str], bool]]:
    """Each interface's row, and whether its values agree with the peer's. `shape` replaces that of a search."""
    if name == ML_PLS:
        drivers = {interface: driver for interface, driver in drivers.items() if interface == "node"}
    if not drivers:
        return
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if name == ML_PLS:
            contest = beside_ml_pls(shape or pls.SHAPES["small"], options, scratch)
        elif name in SEARCHES:
            contest = search(shape or SEARCHES[name], options)
        else:
            contest = prediction(name, options, scratch)
        (rows, columns), peer, rust = contest.x.shape, contest.peer, None
        task = write_task(contest.task, contest.x, scratch)
        for interface, driver in drivers.items():
            answer = json.loads(call([*driver.command, task], driver.environment))
            seconds, values = answer["seconds"], np.array(answer["values"], dtype=float)
            rust = seconds if interface == "rust" else rust
            gap = np.abs(values - peer.scores).max() if values.shape == peer.scores.shape else np.inf
            agree = bool(gap <= TOLERANCE)
            work = [name, f"{1 if name == PREDICT_ONE else rows} × {columns}", interface, contest.peer_name]
            speed = [duration(peer.seconds), duration(seconds), f"{peer.seconds / seconds:.1f}x"]
            share = f"{seconds / rust:.0%}" if rust else ""
            target = contest.targets.get(interface, Target()).judge(seconds, peer.seconds, rust)
            yield [*work, *speed, share, target, f"{gap:.0e}" + " DISAGREE" * (not agree)], agree
