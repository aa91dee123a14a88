"""How the headline search grows with its data, its candidates and its folds, and how it gains from a second thread."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .commands import many_chains
from .harness import TINY, Steps, Timed, memory_limit, run_search
from .spectra import Shape, simulate
from .table import Line, Target, gap_between, size_of
from .topics import pls, sklearn_models

BASE = Shape(samples=1500, scans=2, channels=400)


class Case(NamedTuple):
    shape: Shape
    steps: Steps = pls.PLAIN
    folds: int = 10


SMOOTHING = {"class": "Gaussian", "params": {"sigma": {"_log_range_": [0.5, 3, 10]}}}
TENFOLD = {
    "tenfold-rows": Case(BASE._replace(samples=10 * BASE.samples)),
    "tenfold-channels": Case(BASE._replace(channels=10 * BASE.channels)),
    "tenfold-candidates": Case(BASE, [*pls.PLAIN[:2], SMOOTHING, pls.PLAIN[2]]),
    "tenfold-folds": Case(BASE, folds=100),
}
LARGE = {
    "large-rows": Case(Shape(100_000, 2, 500)),
    "large-channels": Case(Shape(250, 2, 40_000)),
    "large-100000-candidates": Case(Shape(250, 2, 200), many_chains(100_000)),
}
THREADS = {
    **{f"threads-{name}": Case(shape) for name, shape in pls.SHAPES.items()},
    "threads-stack": Case(sklearn_models.SHAPE, sklearn_models.STACK),
}
NAMES = [*TENFOLD, *LARGE, *THREADS]


def measure(names: list[str], options: argparse.Namespace) -> Iterator[Line]:
    binary: Path = options.binary

    def run(case: Case, repeats: int, *flags: str) -> tuple[Timed, float, str, float]:
        data = simulate(TINY if options.tiny else case.shape, options.seed, case.folds)
        ours, megabytes = run_search(binary, data, case.steps, repeats, "--nested=off", *flags)
        return ours, megabytes, size_of(*data.x.shape), memory_limit(data)

    base = cache(lambda: run(Case(BASE), options.repeats)[0].seconds)
    for name in names:
        if name in THREADS:
            one = run(THREADS[name], options.repeats, "--threads=1")[0]
            two, megabytes, size, _ = run(THREADS[name], options.repeats, "--threads=2")
            gap = gap_between(two.scores, one.scores)
            yield Line(name, size, "CLI", two.seconds, "one thread", one.seconds, Target(1.7), gap, 0, megabytes)
            continue
        ours, megabytes, size, limit = run((TENFOLD | LARGE)[name], options.repeats if name in TENFOLD else 1)
        line = Line(name, size, "CLI", ours.seconds, target=Target(megabytes=limit), megabytes=megabytes)
        tenfold = f"10 × {size_of(BASE.samples * BASE.scans, BASE.channels)}"
        yield replace(line, peer_name=tenfold, peer_seconds=10 * base()) if name in TENFOLD else line
