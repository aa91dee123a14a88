"""Prints one table of outfold beside its peers. Fails if any scores disagree."""

import argparse
import fnmatch
import importlib
import os
import pkgutil
import sys
from pathlib import Path

# These would hold the peers' BLAS to an older CPU. It reads them when NumPy is first imported.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

import numpy as np  # noqa: E402

from . import data_layer, host_tasks, interfaces, oof_join, planning, sklearn_operators, spark, topics  # noqa: E402
from .harness import Row, run_outfold  # noqa: E402
from .spectra import Shape, simulate  # noqa: E402

COLUMNS = {"Work": 15, "Rows × columns": 14, "Peer": 16, "Peer, s": 8, "outfold, s": 10, "Ratio": 7, "Target": 10}
COLUMNS |= {"Score gap": 16, "Peak MB": 7, "Limit MB": 8}
TINY = Shape(samples=100, scans=1, channels=64)


def all_rows() -> list[Row | data_layer.DataRow | oof_join.JoinRow]:
    modules = (importlib.import_module(f"{topics.__name__}.{m.name}") for m in pkgutil.iter_modules(topics.__path__))
    return [row for module in modules for row in module.ROWS] + data_layer.ROWS + oof_join.ROWS


def show(cells: list[str], columns: dict[str, int] = COLUMNS) -> None:
    print(
        "|", " | ".join(cell.ljust(width) for cell, width in zip(cells, columns.values(), strict=True)), "|", flush=True
    )


def show_head(columns: dict[str, int]) -> None:
    show(list(columns), columns)
    show(["-" * width for width in columns.values()], columns)


def compare(row: Row | data_layer.DataRow | oof_join.JoinRow, options: argparse.Namespace) -> bool:
    """Prints a row, and says whether the scores agree."""
    shape = TINY._replace(scans=row.shape.scans) if options.tiny else row.shape
    if isinstance(row, Row):
        data = row.prepare(simulate(shape, options.seed, row.folds))
        ours, peak = run_outfold(options.binary, row, data, options.repeats)
        peer, size = row.peer(data), data.x.shape
        memory = [f"{peak / 1e6:.0f}", f"{4 * data.x.nbytes / 1e6 + 200:.0f}"]
    else:
        ours, peer = row.measure(options.binary, shape, options.seed, options.repeats)
        size, memory = (shape.samples * shape.scans, shape.channels), ["", ""]
    same_count = len(ours.scores) == len(peer.scores)
    gap = np.abs(np.sort(ours.scores) - np.sort(peer.scores)).max() if same_count else np.inf
    ratio, agree = peer.seconds / ours.seconds, bool(gap <= row.tolerance)
    work = [row.name, "{} × {}".format(*size), row.peer_name]
    speed = [f"{peer.seconds:.3f}", f"{ours.seconds:.3f}", f"{ratio:.1f}x"]
    checks = [f"{row.target:g}x" + " MISSED" * (ratio < row.target), f"{gap:.0e}" + " DISAGREE" * (not agree)]
    show(work + speed + checks + memory)
    return agree


def compare_interfaces(options: argparse.Namespace) -> bool:
    """Prints the chosen rows for each language, and says whether all values agree."""
    chosen = [work for work in interfaces.NAMES if any(fnmatch.fnmatch(work, name) for name in options.names)]
    drivers, all_agree = interfaces.built_drivers(options) if chosen else {}, True
    if drivers:
        show_head(interfaces.COLUMNS)
        for name in chosen:
            for cells, agree in interfaces.measure(name, drivers, options, TINY if options.tiny else None):
                show(cells, interfaces.COLUMNS)
                all_agree &= agree
        print()
    return all_agree


def compare_spark(options: argparse.Namespace) -> bool:
    """Prints the chosen rows of Spark, and says whether all values agree."""
    chosen = [work for work in spark.NAMES if any(fnmatch.fnmatch(work, name) for name in options.names)]
    if chosen and (lacking := spark.missing(options)):
        print(f"Skipping Spark: {lacking} is missing.")
        return True
    tables = spark.measure(chosen, options) if chosen else []
    for columns, lines in tables:
        show_head(columns)
        for cells, _ in lines:
            show(cells, columns)
        print()
    return all(agree for _, lines in tables for _, agree in lines)


def compare_sklearn_operators(options: argparse.Namespace) -> bool:
    """Prints the chosen searches on scikit-learn's own estimators, and says whether all scores agree."""
    chosen = [work for work in sklearn_operators.NAMES if any(fnmatch.fnmatch(work, name) for name in options.names)]
    if not chosen:
        return True
    show_head(sklearn_operators.COLUMNS)
    rows = sklearn_operators.measure(chosen, options)
    for cells, _ in rows:
        show(cells, sklearn_operators.COLUMNS)
    print()
    return all(agree for _, agree in rows)


def main() -> int:
    rows = all_rows()
    names = [*(row.name for row in rows), host_tasks.NAME, planning.NAME, *interfaces.NAMES, *spark.NAMES]
    names += sklearn_operators.NAMES
    parser = argparse.ArgumentParser(description=__doc__, epilog="Rows: " + " ".join(names))
    parser.add_argument("names", nargs="*", default=["*"], help="the rows to run, such as ridge or 'pls-*'")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "target/release/outfold")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated data")
    parser.add_argument("--repeats", type=int, default=3, help="runs of outfold, of which the fastest counts")
    parser.add_argument("--tiny", action="store_true", help="use little data, to check the scores quickly")
    parser.add_argument(
        "--interface", action="append", choices=interfaces.DRIVERS, help="of the api-* rows; repeatable"
    )
    options = parser.parse_args()
    for name in options.names:
        if not fnmatch.filter(names, name):
            parser.error(f"no row matches {name}; --help lists them")
    if any(fnmatch.fnmatch(host_tasks.NAME, name) for name in options.names):
        show_head(host_tasks.COLUMNS)
        for cells in host_tasks.measure(options.binary.resolve().parent, candidates=20 if options.tiny else 1000):
            show(cells, host_tasks.COLUMNS)
        print()
    if any(fnmatch.fnmatch(planning.NAME, name) for name in options.names):
        show_head(planning.COLUMNS)
        for cells in planning.measure(options.binary, 8000 if options.tiny else 100_000, options.repeats):
            show(cells, planning.COLUMNS)
        print()
    others_agree = compare_interfaces(options) & compare_spark(options) & compare_sklearn_operators(options)
    chosen = [row for row in rows if any(fnmatch.fnmatch(row.name, name) for name in options.names)]
    if chosen:
        show_head(COLUMNS)
    return 0 if all([compare(row, options) for row in chosen]) and others_agree else 1


if __name__ == "__main__":
    sys.exit(main())
