"""Searches on scikit-learn's own estimators, from outfold.run and OutfoldSearchCV, beside GridSearchCV."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .table import Line, Target, gap_between

PYTHON = Path(__file__).parents[1] / "bindings/python"
# How many times faster than GridSearchCV. The last is held to a time for each fit instead.
RATIOS = {"sklearn-prefix": 2, "sklearn-unshared": 1, "sklearn-overhead": None}
NAMES = list(RATIOS)


def measure(names: list[str], options: argparse.Namespace) -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as scratch:
        # joblib's workers import the package too, so it must lie somewhere with this build of its native module.
        package = Path(
            shutil.copytree(PYTHON / "outfold", Path(scratch, "outfold"), ignore=lambda *_: ["_native.abi3.so"])
        )
        (package / "_native.abi3.so").symlink_to(options.binary.resolve().with_name("liboutfold_python.so"))
        flags = [f"--seed={options.seed}", f"--repeats={options.repeats}", *["--tiny"] * options.tiny]
        command = [sys.executable, str(PYTHON / "bench/grid_search.py"), *flags, *names]
        timings = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": scratch}))
    for name in names:
        peer, fits = timings[name].pop("GridSearchCV"), timings[name].pop("fits")
        ratio = RATIOS[name]
        size, parts = (f"{fits} fits", 1) if ratio else (f"each of {fits} fits", fits)
        for interface, ours in timings[name].items():
            gap = gap_between(np.sort(ours["scores"]), np.sort(peer["scores"]))
            timing = (ours["seconds"] / parts, "GridSearchCV", peer["seconds"] / parts)
            yield Line(name, size, interface, *timing, Target(ratio) if ratio else Target(seconds=200e-6), gap)
