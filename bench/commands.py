"""Whole `outfold` processes, from their start to their last file."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from .harness import Process, Steps, fastest, launch, timed
from .interfaces import MANY_ROWS, SINGLE_ROWS, fit_both
from .spectra import Shape, simulate
from .table import Line, Target, gap_between, size_of

TECATOR = Path(__file__).parents[1] / "examples/tecator/tecator.csv"
EXAMPLE, PREDICT = "example", "predict-file"
PLANS = ["plan-100000-chains", "plan-100000-ridges"]
NAMES = [EXAMPLE, PREDICT, *PLANS]


def many_chains(candidates: int) -> Steps:
    windows = {"window_length": {"_range_": [5, 53, 2]}, "polyorder": 2, "deriv": {"_or_": [1, 2]}}
    return [
        {"_or_": [None, "SNV", "MSC", "EMSC"]},
        {"class": "Gaussian", "params": {"sigma": {"_log_range_": [0.5, 5, candidates // 4000]}}},
        {"class": "SavitzkyGolay", "params": windows},
        {"model": {"class": "PLSRegression", "params": {"n_components": {"_range_": [1, 20]}, "scale": False}}},
    ]


def many_ridges(candidates: int) -> Steps:
    return [{"model": {"class": "Ridge", "params": {"alpha": {"_log_range_": [1e-4, 1e4, candidates]}}}}]


def quickest(options: argparse.Namespace, *arguments: str | Path) -> Process:
    return min((launch([options.binary, *arguments]) for _ in range(options.repeats)), key=lambda one: one.seconds)


def plan(name: str, options: argparse.Namespace, scratch: Path) -> Line:
    candidates, pipeline = 8000 if options.tiny else 100_000, scratch / "pipeline.json"
    pipeline.write_text(json.dumps((many_chains if name == PLANS[0] else many_ridges)(candidates)))
    process = quickest(options, "plan", TECATOR, "--target=fat", "--pipeline", pipeline, "--shards=100")
    if f"Candidates: {candidates}," not in process.printed:
        raise RuntimeError(f"{name} has another number of candidates:\n{process.printed}")
    return Line(name, size_of(215, 100), "CLI", process.seconds, target=Target(seconds=1), megabytes=process.megabytes)


def example(name: str, options: argparse.Namespace, scratch: Path) -> Line:
    _, seconds, megabytes = quickest(options, "run", TECATOR, "--target=fat", "--out", scratch / "run", "--force")
    return Line(name, size_of(215, 100), "CLI", seconds, target=Target(seconds=0.3), megabytes=megabytes)


def predict(name: str, options: argparse.Namespace, scratch: Path) -> Line:
    """From CSV to CSV. outfold also flags the samples that are unlike the training data."""
    model, peer = fit_both(options, scratch)
    data = simulate(Shape(SINGLE_ROWS if options.tiny else MANY_ROWS, 1, peer[-1].n_features_in_), options.seed)
    file, ours, theirs = (scratch / name for name in ("new.csv", "ours.csv", "theirs.csv"))
    data.frame().drop("fold", "y").write_csv(file, float_precision=6)

    def by_peer() -> pl.Series:
        table = pl.read_csv(file)
        predicted = table.select("sample", y_pred=peer.predict(table.drop("sample").to_numpy()))
        predicted.write_csv(theirs)
        return predicted["y_pred"]

    _, seconds, megabytes = quickest(options, "predict", model, file, "--out", ours)
    expected = fastest([timed(by_peer) for _ in range(options.repeats)])
    gap, target = gap_between(pl.read_csv(ours)["y_pred"], expected.scores), Target(2, megabytes=256)
    timing = (seconds, "polars, sklearn", expected.seconds)
    return Line(name, size_of(*data.x.shape), "CLI", *timing, target, gap, megabytes=megabytes)


def measure(names: list[str], options: argparse.Namespace) -> Iterator[Line]:
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            yield {EXAMPLE: example, PREDICT: predict}.get(name, plan)(name, options, Path(scratch))
