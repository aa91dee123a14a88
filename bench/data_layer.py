"""Fusion and the reading of CSV, beside polars. The scores compared are a checksum of each row."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from .harness import TINY, Timed, fastest, launch
from .spectra import Array, Shape, simulate
from .table import Line, Target, gap_between, size_of

IDS = ["observation_id", "sample_id"]


class Contest(NamedTuple):
    files: list[Path]
    """What outfold is given."""
    peer: Callable[[], Array]


def summed(work: Callable[[], Array]) -> Timed:
    start = time.perf_counter()
    matrix = work()
    return Timed(time.perf_counter() - start, matrix @ np.arange(1.0, matrix.shape[1] + 1))


def source(name: str, shape: Shape, seed: int) -> pl.DataFrame:
    data = simulate(shape, seed)
    ids = {
        "observation_id": [f"{name}{row}" for row in range(len(data.x))],
        "sample_id": [f"s{i}" for i in data.sample],
    }
    return pl.DataFrame(ids | {f"{name}{channel}": column for channel, column in enumerate(data.x.T)})


def fusion(shape: Shape, seed: int, folder: Path) -> Contest:
    first = source("a", shape, seed)
    second = source("b", Shape(shape.samples, 1, shape.channels // 5), seed + 1).sample(
        fraction=1, shuffle=True, seed=seed
    )
    files = [folder / "first.parquet", folder / "second.parquet"]
    first.write_parquet(files[0])
    second.write_parquet(files[1])
    left, right = first.drop("observation_id").rechunk(), second.drop("observation_id").rechunk()
    return Contest(files, lambda: left.join(right, on="sample_id").drop("sample_id").to_numpy(order="c"))


def reading(shape: Shape, seed: int, folder: Path) -> Contest:
    path = folder / "spectra.csv"
    source("a", shape, seed).write_csv(path, float_precision=6)
    return Contest([path], lambda: pl.read_csv(path).drop(IDS).to_numpy())


# Each has its shape, and how many times faster than polars it should be.
ROWS = {
    "fusion": (fusion, Shape(samples=5_000, scans=4, channels=1_000), 2),
    "read-csv": (reading, Shape(samples=20_000, scans=1, channels=1_000), 1),
}
NAMES = list(ROWS)


def measure(names: list[str], options: argparse.Namespace) -> Iterator[Line]:
    for name in names:
        prepare, shape, ratio = ROWS[name]
        shape = TINY._replace(scans=shape.scans) if options.tiny else shape
        with tempfile.TemporaryDirectory() as scratch:
            files, work = prepare(shape, options.seed, Path(scratch))
            process = launch([options.binary.parent / "examples/data_layer", str(options.repeats), *files])
            ours, peer = json.loads(process.printed), fastest([summed(work) for _ in range(options.repeats)])
        gap = gap_between(np.sort(ours["checksums"]), np.sort(peer.scores))
        size, timing = size_of(shape.samples * shape.scans, shape.channels), (ours["seconds"], "polars", peer.seconds)
        yield Line(name, size, "Rust", *timing, Target(ratio), gap, 1e-6, process.megabytes)
