"""Classes are text in the library. Here they regain the type that the caller gave them."""

import contextlib
from collections.abc import Sequence

import numpy as np

from . import _frames
from ._frames import Array
from ._native import Batch


def _key(text: str) -> str:
    """The library trims a class, and reads `1.0` as `1`."""
    text = text.strip()
    with contextlib.suppress(ValueError):
        return str(int(text))
    with contextlib.suppress(ValueError):
        return str(int(number)) if (number := float(text)).is_integer() else repr(number)
    return text


def as_given(classes: Sequence[str], given: Array) -> Array | None:
    """The value of the target's column for each class."""
    cells = given.tolist()
    places = dict(zip(reversed(cells), range(len(cells) - 1, -1, -1), strict=True))
    texts = {text: at for cell, at in places.items() if (text := _frames.text_of(cell)) is not None}
    keys = {_key(text): at for text, at in texts.items()}
    found = [texts.get(name, keys.get(_key(name))) for name in classes]
    return None if None in found else given[np.array(found)]


def as_written(classes: Sequence[str]) -> Array:
    """Flags, integers or floats if that is how all the classes are written, and otherwise text."""
    if set(classes) == {"false", "true"}:
        return np.array([name == "true" for name in classes])
    with contextlib.suppress(ValueError, OverflowError):
        if all(str(int(name)) == name for name in classes):
            return np.array([int(name) for name in classes], np.int64)
    with contextlib.suppress(ValueError):
        if all(name in (repr(float(name)), f"{float(name):.0f}") and np.isfinite(float(name)) for name in classes):
            return np.array([float(name) for name in classes])
    return np.array(classes, object)


def restore(batch: Batch, target: str, classes: Sequence[str], labels: Array) -> Batch:
    """A result whose columns of classes hold the labels."""
    _, kind, cells = _frames.to_column(target, np.array(labels.tolist()))
    label_of = dict(zip(classes, cells, strict=True))
    columns = []
    for name in {target, f"{target}_pred"}.intersection(batch.names) if kind != "text" else ():
        was, texts = batch.column(batch.names.index(name))
        if was == "text":
            restored = [label_of.get(text) for text in texts]
            columns.append((name, kind, np.array(restored, np.float64) if kind == "floats" else restored))
    return batch.with_columns(columns)
