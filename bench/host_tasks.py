"""What outfold spends on each task of a host written in C."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .harness import call
from .table import Line, Target

BATCH_SIZES = {"host-task": 1, "host-task-in-batches": 64}
NAMES = list(BATCH_SIZES)


def measure(names: list[str], options: argparse.Namespace) -> Iterator[Line]:
    """The time for each task is that of whole searches, with their planning and scoring."""
    source, library = Path(__file__).with_suffix(".c"), options.binary.resolve().parent
    with tempfile.TemporaryDirectory() as scratch:
        program, include = Path(scratch, "host"), source.parents[1] / "capi/include"
        link = [f"-L{library}", f"-Wl,-rpath,{library}", "-loutfold"]
        call(["cc", "-std=c11", "-O2", f"-I{include}", source, "-o", program, *link])
        for name in names:
            tasks, seconds = call([program, str(BATCH_SIZES[name]), str(20 if options.tiny else 1000)]).split()
            yield Line(name, f"{tasks} tasks", "C", float(seconds) / int(tasks), target=Target(seconds=20e-6))
