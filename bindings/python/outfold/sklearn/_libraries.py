"""Tells whether a search's results follow from the versions of libraries, so that it may resume."""

import contextlib
import importlib
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._names import is_allowed
from ._template import ATOMS

ALWAYS_USED = ("sklearn", "numpy", "scipy")
LIBRARIES = (*ALWAYS_USED, "xgboost", "lightgbm")
DEEPEST = 30


def version(packages: Iterable[str]) -> str:
    """scikit-learn's, with those of the other libraries that its steps may use."""
    used, found = {*ALWAYS_USED, *(package.partition(".")[0] for package in packages)}, []
    for name in filter(used.__contains__, LIBRARIES):
        # A package may be allowed without being installed.
        with contextlib.suppress(ImportError):
            found.append(f"{name} {importlib.import_module(name).__version__}")
    return f"{found[0].removeprefix('sklearn ')} ({', '.join(found[1:])})"


def are_libraries(packages: Iterable[str]) -> bool:
    return all(is_allowed(package, LIBRARIES) for package in packages)


def is_plain(thing: Any, depth: int = 0) -> bool:
    """Whether it holds only data and the libraries' code. A caller's code can change under the same name."""
    if type(thing) in (*ATOMS, slice, range) or _is_exported(thing):
        return True
    if isinstance(thing, np.ndarray | np.generic):
        return not thing.dtype.hasobject
    if type(thing) in (list, tuple, dict):
        parts = [*thing, *thing.values()] if isinstance(thing, dict) else thing
    elif _is_exported(type(thing)) and hasattr(thing, "__dict__") and not isinstance(thing, np.ufunc | np.vectorize):
        parts = vars(thing).values()
    else:
        return False
    return depth < DEEPEST and all(is_plain(part, depth + 1) for part in parts)


def _is_exported(thing: Any) -> bool:
    """A wrapper may borrow a library's name, so the name must lead back to it."""
    module, name = getattr(thing, "__module__", None) or "numpy", getattr(thing, "__name__", "")
    return is_allowed(module, LIBRARIES) and vars(sys.modules.get(module, sys)).get(name) is thing
