"""Prints one table of outfold beside its peers. Fails if any results disagree."""

import argparse
import fnmatch
import os
import sys
from pathlib import Path

# These would hold the peers' BLAS to an older CPU. It reads them when NumPy is first imported.
for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(variable, None)

from . import (  # noqa: E402
    commands,
    data_layer,
    growth,
    host_tasks,
    interfaces,
    oof_join,
    operators,
    searches,
    sklearn_operators,
    spark,
)
from .table import show, show_head  # noqa: E402

# Each has `NAMES`, and `measure`, which takes some of those and the options, and yields lines.
PARTS = [searches, operators, interfaces, sklearn_operators, commands, growth, data_layer, oof_join, host_tasks, spark]


def main() -> int:
    names = [name for part in PARTS for name in part.NAMES]
    parser = argparse.ArgumentParser(description=__doc__, epilog="Rows: " + " ".join(names))
    parser.add_argument("names", nargs="*", default=["*"], help="the rows to run, such as ridge or 'pls-*'")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parents[1] / "target/release/outfold")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated data")
    parser.add_argument("--repeats", type=int, default=3, help="runs of outfold, of which the fastest counts")
    parser.add_argument("--tiny", action="store_true", help="use little data, to check the results quickly")
    parser.add_argument(
        "--interface", action="append", choices=interfaces.DRIVERS, help="of the api-* rows; repeatable"
    )
    options = parser.parse_args()
    for pattern in options.names:
        if not fnmatch.filter(names, pattern):
            parser.error(f"no row matches {pattern}; --help lists them")
    show_head()
    all_agree = True
    for part in PARTS:
        chosen = [name for name in part.NAMES if any(fnmatch.fnmatch(name, pattern) for pattern in options.names)]
        for line in part.measure(chosen, options) if chosen else []:
            show(line.cells())
            all_agree &= line.agrees
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
