"""What a search to time is, and how processes are measured."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .spectra import Array, Shape, Spectra

Steps = list[Any]

TINY = Shape(samples=100, scans=1, channels=64)

# A process starts out charged with its parent's peak memory, so the parent of the one measured must be small.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:])
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - start, peak / 1e6)
sys.exit(status)
"""


class Process(NamedTuple):
    printed: str
    seconds: float
    megabytes: float


class Timed(NamedTuple):
    seconds: float
    scores: Array
    """One per candidate, in any order."""


@dataclass(frozen=True)
class Row:
    name: str
    shape: Shape
    pipeline: Steps
    peer_name: str
    peer: Callable[[Spectra], Timed]
    target: float
    """How many times faster than the peer outfold should be."""
    metric: str = "rmse"
    tolerance: float = 1e-8
    nested: bool = False
    folds: int = 10
    targets: int = 1
    prepare: Callable[[Spectra], Spectra] = lambda data: data
    flops: Callable[[int, int], float] = lambda rows, columns: 0
    """The least arithmetic that the work takes."""


def timed(work: Callable[[], Any]) -> Timed:
    start = time.perf_counter()
    scores = work()
    return Timed(time.perf_counter() - start, np.ravel(scores))


def fastest(runs: Sequence[Timed]) -> Timed:
    return min(runs, key=lambda run: run.seconds)


def call(command: Sequence[str | Path], environment: Mapping[str, str] = {}) -> str:
    process = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{process.stderr}")
    return process.stdout


def launch(command: Sequence[str | Path], environment: Mapping[str, str] = {}) -> Process:
    *printed, last = call([sys.executable, "-S", "-c", LAUNCHER, *command], environment).splitlines()
    return Process("\n".join(printed), *map(float, last.split()))


def memory_limit(data: Spectra) -> float:
    """In megabytes, for a whole search."""
    return 4 * data.x.nbytes / 1e6 + 200


def run_search(
    binary: Path, data: Spectra, steps: Steps, repeats: int, *flags: str, metric: str = "rmse"
) -> tuple[Timed, float]:
    """The fastest of some runs, without the reading and writing of files, and the most megabytes that any held."""
    with tempfile.TemporaryDirectory() as scratch:
        table, pipeline, out = (Path(scratch, name) for name in ("data.parquet", "pipeline.json", "run"))
        data.save(table)
        pipeline.write_text(json.dumps({"pipeline": steps}))
        command = [str(binary), "run", str(table), "--pipeline", str(pipeline), "--out", str(out), "--force", *flags]
        command += ["--sample", "sample", "--folds", "fold", *(f"--target={name}" for name in data.targets())]
        runs, peak = [], 0.0
        for _ in range(repeats):
            peak = max(peak, launch(command).megabytes)
            timing = json.loads((out / "timing.json").read_text())
            scores = pl.read_csv(out / "leaderboard.csv", infer_schema_length=None)[metric].to_numpy()
            runs.append(Timed(timing["load"] + timing["search"], np.sort(scores)))
    return fastest(runs), peak
