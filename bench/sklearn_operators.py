"""Searches on scikit-learn's own estimators, from outfold.run and OutfoldSearchCV, beside GridSearchCV."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

PYTHON = Path(__file__).parents[1] / "bindings/python"
# How many times faster than GridSearchCV. The last is held to a time for each fit instead.
RATIOS = {"sklearn-prefix": 2, "sklearn-unshared": 1, "sklearn-overhead": None}
NAMES = list(RATIOS)
TARGET_MICROSECONDS = 200
TOLERANCE = 1e-8
COLUMNS = {"Work": 16, "From": 15, "Fits": 5, "GridSearchCV, s": 15, "outfold, s": 10, "Ratio": 7, "µs a fit": 8}
COLUMNS |= {"Target": 19, "Score gap": 14}


def measure(names: Sequence[str], options: argparse.Namespace) -> list[tuple[list[str], bool]]:
    """The cells of each row, and whether its scores agree."""
    with tempfile.TemporaryDirectory() as scratch:
        # joblib's workers import the package too, so it must lie somewhere with this build of its native module.
        package = Path(
            shutil.copytree(PYTHON / "outfold", Path(scratch, "outfold"), ignore=lambda *_: ["_native.abi3.so"])
        )
        (package / "_native.abi3.so").symlink_to(options.binary.resolve().with_name("liboutfold_python.so"))
        flags = [f"--seed={options.seed}", f"--repeats={options.repeats}", *["--tiny"] * options.tiny]
        command = [sys.executable, str(PYTHON / "bench/grid_search.py"), *flags, *names]
        timings = json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": scratch}))
    rows = []
    for name in names:
        peer, fits = timings[name].pop("GridSearchCV"), timings[name].pop("fits")
        for interface, ours in timings[name].items():
            ratio, each = peer["seconds"] / ours["seconds"], 1e6 * ours["seconds"] / fits
            if least := RATIOS[name]:
                target = f"{least}x" + " MISSED" * (ratio < least)
            else:
                target = f"under {TARGET_MICROSECONDS} µs" + " MISSED" * (each >= TARGET_MICROSECONDS)
            gap = np.abs(np.sort(ours["scores"]) - np.sort(peer["scores"])).max()
            speed = [f"{peer['seconds']:.3f}", f"{ours['seconds']:.3f}", f"{ratio:.1f}x", f"{each:.0f}"]
            agree = bool(gap <= TOLERANCE)
            rows.append(([name, interface, str(fits), *speed, target, f"{gap:.0e}" + " DISAGREE" * (not agree)], agree))
    return rows
