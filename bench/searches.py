"""Whole searches through the command, beside their peers. The rows are in `topics`."""

import argparse
import importlib
import pkgutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from . import peak, topics
from .harness import TINY, Row, memory_limit, run_search
from .spectra import simulate
from .table import Line, Target, gap_between, size_of
from .without_avx512 import copy_without_avx512

MODULES = [importlib.import_module(f"{topics.__name__}.{one.name}") for one in pkgutil.iter_modules(topics.__path__)]
ROWS: dict[str, Row] = {row.name: row for module in MODULES for row in module.ROWS}
ON_AVX2 = {name.replace("pls-", "avx2-"): row for name, row in ROWS.items() if name.startswith("pls-")}
NAMES = [*ROWS, *ON_AVX2]


def compare(name: str, row: Row, binary: Path, options: argparse.Namespace) -> Line:
    shape = TINY._replace(scans=row.shape.scans) if options.tiny else row.shape
    data = row.prepare(simulate(shape, options.seed, row.folds, row.targets))
    flags = [] if row.nested else ["--nested=off"]
    ours, megabytes = run_search(binary, data, row.pipeline, options.repeats, *flags, metric=row.metric)
    peer = row.peer(data)
    target = Target(row.target, megabytes=memory_limit(data) if name.startswith("pls-") else 0)
    gap, share = gap_between(ours.scores, np.sort(peer.scores)), row.flops(*data.x.shape) / ours.seconds / peak.flops()
    timing = (ours.seconds, row.peer_name, peer.seconds)
    return Line(name, size_of(*data.x.shape), "CLI", *timing, target, gap, row.tolerance, megabytes, share)


def measure(names: list[str], options: argparse.Namespace) -> Iterator[Line]:
    """In the `avx2` rows the peer keeps all of this processor's instructions."""
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            binary = options.binary if name in ROWS else copy_without_avx512(options.binary, Path(scratch))
            yield compare(name, (ROWS | ON_AVX2)[name], binary, options)
