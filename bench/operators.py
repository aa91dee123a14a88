"""Each transform and each model on its own, beside the fastest peer that gives the same result.

A transform is fitted and applied to its training rows. A model is fitted, and predicts a tenth as many new rows.
"""

import argparse
import json
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from . import peak
from .harness import call
from .operator_peers import CASES, Case, Peer, Problem
from .spectra import Array, Shape, simulate
from .table import Line, Target, size_of

NAMES = [f"op-{name}" for name in CASES]
TARGET = Target(ratio=2, share=0.7)
SMALL, TINY, LARGE_CHANNELS = (240, 700), (100, 64), 500
# Work is repeated for this long, and its fastest run counts.
SECONDS = 0.1
# A peer that stops early is given each of these in turn, until its result agrees. The first stands for its default.
TOLERANCES = [None, 1e-6, 1e-8, 1e-10, 1e-12]


class Result(NamedTuple):
    seconds: float
    gap: float
    peer: str


def problem_for(case: Case, rows: int, channels: int, seed: int) -> Problem:
    data = simulate(Shape(rows + rows // 10, 1, channels), seed)
    x, y = 10**-data.x if case.takes_reflectance else data.x, data.y / data.y.std()
    if case.classes:
        y = np.digitize(y, np.quantile(y, np.arange(1, case.classes) / case.classes))
    return Problem(x[:rows], y[:rows], x[rows:] if case.is_model else None)


def run_outfold(program: Path, case: Case, problem: Problem) -> tuple[float, Array]:
    with tempfile.TemporaryDirectory() as scratch:
        files = {name: str(Path(scratch, name)) for name, values in problem._asdict().items() if values is not None}
        for name, path in files.items():
            getattr(problem, name).astype("<f8").tofile(path)
        output, tasks = Path(scratch, "output"), Path(scratch, "tasks.json")
        task = {"operator": case.operator, "params": case.params, "classes": case.classes, "seconds": 2 * SECONDS}
        tasks.write_text(json.dumps([task | files | {"columns": problem.x.shape[1], "output": str(output)}]))
        [seconds] = json.loads(call([program, tasks]))
        return seconds, np.fromfile(output, "<f8")


def once(work: Callable[[], Array]) -> tuple[float, Array]:
    with warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        output = work()
        return time.perf_counter() - start, output


def fastest(work: Callable[[], Array], first: float) -> float:
    """Improves on the first time, with every BLAS thread and with one, which is often quicker."""
    times = [first]
    # Work of over a second gains little from warm memory.
    for threads in [None, 1] if first < 1 else [1]:
        with threadpool_limits(threads):
            end = time.perf_counter() + SECONDS
            while time.perf_counter() < end:
                times.append(once(work)[0])
    return min(times)


def gap(case: Case, theirs: Array, ours: Array) -> float:
    """Relative to the largest value. Results that are random are compared by their mean difference."""
    if theirs.size != ours.size:
        return np.inf
    differences = np.abs(theirs.ravel() - ours)
    return float((differences.mean() if case.is_random else differences.max()) / np.abs(ours).max())


def run_peer(case: Case, name: str, peer: Peer, problem: Problem, ours: Array, bar: float) -> Iterator[Result]:
    """Its result at its default, and then, if it stops early, the first that agrees. Past `bar` seconds it has lost."""
    for tolerance in TOLERANCES if case.stops_early else [None]:
        work = partial(peer, problem, **({"tol": tolerance, "max_iter": 100_000} if tolerance else {}))
        seconds, theirs = once(work)
        distance, lost = gap(case, theirs, ours), seconds > 3 * bar
        agrees, label = distance <= case.tolerance, f"{name}, {tolerance:g}" if tolerance else name
        if agrees or not tolerance:
            yield Result(seconds if lost else fastest(work, seconds), distance, label)
        if agrees or lost:
            return


def compare(name: str, shape: tuple[int, int], options: argparse.Namespace) -> Iterator[Line]:
    """A peer that stops early gets a second line, at its default."""
    case = CASES[name.removeprefix("op-")]
    problem = problem_for(case, *shape, options.seed)
    seconds, ours = run_outfold(options.binary.resolve().parent / "examples/time_operators", case, problem)
    defaults: list[Result] = []
    agreeing: list[Result] = []
    for peer_name, peer in case.peers.items():
        results = list(run_peer(case, peer_name, peer, problem, ours, min(agreeing)[0] if agreeing else np.inf))
        defaults.append(results[0])
        agreeing += [result for result in results if result.gap <= case.tolerance]
    # Small data stays in cache, so the rate of memory says nothing about it.
    moved = problem.x.nbytes + ours.nbytes if shape not in (SMALL, TINY) else 0
    share = max(case.operations(*shape) / peak.flops(), moved / peak.bytes_read()) / seconds
    own, best, default = (size_of(*shape), "core", seconds), min(agreeing or defaults), min(defaults)
    yield Line(name, *own, best.peer, best.seconds, TARGET, best.gap, case.tolerance, share=share)
    if case.stops_early:
        yield Line(name, *own, f"{default.peer}, default", default.seconds, gap=default.gap, tolerance=np.inf)


def measure(names: list[str], options: argparse.Namespace) -> Iterator[Line]:
    for name in names:
        large = (CASES[name.removeprefix("op-")].large_rows, LARGE_CHANNELS)
        for shape in [TINY] if options.tiny else [SMALL, large]:
            yield from compare(name, shape, options)
