"""The commands `outfold` and `outfold-sklearn`."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's own handler would wait for the command to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["outfold", *sys.argv[1:]])


def sklearn_adapter() -> None:
    """The command is installed even where its extra is not."""
    try:
        from .sklearn import adapter
    except ModuleNotFoundError as cause:
        sys.exit(f"outfold-sklearn needs the package `{cause.name}`. Run: pip install 'outfold[adapter]'")
    adapter.main()


if __name__ == "__main__":
    sys.exit(main())
