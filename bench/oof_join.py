"""Joins shuffled out-of-fold rows through the C ABI, and with polars."""

import argparse
import ctypes
import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from .harness import fastest, timed
from .spectra import Array
from .table import Line, Target, gap_between, size_of

LIBRARY = "liboutfold.dylib" if sys.platform == "darwin" else "liboutfold.so"
PRODUCERS = ["forest", "knn", "pls", "ridge"]


class Tensor(ctypes.Structure):
    _fields_ = [
        ("version", ctypes.c_uint32),
        ("element", ctypes.c_uint32),
        ("rows", ctypes.c_size_t),
        ("columns", ctypes.c_size_t),
        ("values", ctypes.POINTER(ctypes.c_double)),
        ("others", ctypes.c_void_p * 4),
    ]


def by_outfold(library: ctypes.CDLL, folds: pl.DataFrame, rows: pl.DataFrame) -> Array:
    address = ctypes.pythonapi.PyCapsule_GetPointer
    address.restype, address.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    capsules = [table.__arrow_c_stream__() for table in (folds, rows)]
    streams = [ctypes.c_void_p(address(capsule, b"arrow_array_stream")) for capsule in capsules]
    tensor, error = Tensor(), ctypes.c_char_p()
    if library.outfold_oof_join(None, *streams, ctypes.byref(tensor), ctypes.byref(error)):
        raise RuntimeError(error.value)
    values: Array = np.ctypeslib.as_array(tensor.values, (tensor.rows, tensor.columns)).copy()
    library.outfold_tensor_free(ctypes.byref(tensor))
    return values


def by_pivot(folds: pl.DataFrame, rows: pl.DataFrame) -> Array:
    """Like the next, it fails on a row in the wrong fold, a missing row or a repeated one."""
    joined = rows.join(folds.with_row_index("row"), on="sample")
    assert len(joined) == len(rows) and (joined["fold"] == joined["fold_right"]).all()
    wide = joined.pivot("producer", index="row", values="y").sort("row").select(PRODUCERS)
    assert len(wide) == len(folds) and not any(wide.null_count().row(0))
    return wide.to_numpy()


def by_joins(folds: pl.DataFrame, rows: pl.DataFrame) -> Array:
    parts = rows.partition_by("producer", as_dict=True, include_key=False)
    joins = [folds.lazy().join(parts[(name,)].lazy(), "sample", "left", maintain_order="left") for name in PRODUCERS]
    joined = pl.collect_all([join.select("y", same=pl.col("fold").eq_missing(pl.col("fold_right"))) for join in joins])
    assert len(rows) == len(folds) * len(PRODUCERS)
    assert all(len(part) == len(folds) and part["same"].all() for part in joined)
    return pl.DataFrame({name: part["y"] for name, part in zip(PRODUCERS, joined, strict=True)}).to_numpy()


IDS: dict[str, Callable[[int], str | int]] = {
    "oof-text": lambda number: f"s{number:07}",
    "oof-long-text": lambda number: f"site-north/specimen-{number:07}",
    "oof-integer": lambda number: number,
    "oof-sparse": lambda number: number * 1_000_003,
}
NAMES = list(IDS)


def measure(names: list[str], options: argparse.Namespace) -> Iterator[Line]:
    """The peer is the faster way with polars."""
    library = ctypes.CDLL(str(options.binary.resolve().with_name(LIBRARY)))
    count, repeats = 100 if options.tiny else 250_000, range(options.repeats)
    for name in names:
        rng = np.random.default_rng(options.seed)
        ids = [IDS[name](number) for number in rng.permutation(count).tolist()]
        folds = pl.DataFrame({"sample": ids, "fold": rng.integers(5, size=count)})
        parts = [folds.with_columns(producer=pl.lit(model), y=rng.normal(size=count)) for model in PRODUCERS]
        rows = pl.concat(parts).sample(fraction=1, shuffle=True, seed=options.seed).rechunk()

        ours = fastest([timed(partial(by_outfold, library, folds, rows)) for _ in repeats])
        peer = fastest([timed(partial(join, folds, rows)) for join in (by_pivot, by_joins) for _ in repeats])
        gap = gap_between(ours.scores, peer.scores)
        yield Line(name, size_of(len(rows), 1), "C", ours.seconds, "polars", peer.seconds, Target(2), gap, 0)
