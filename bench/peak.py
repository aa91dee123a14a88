"""The machine's peak rates on all its cores, as NumPy's BLAS reaches them."""

from collections.abc import Callable
from functools import cache

import numpy as np

from .harness import timed


def least_seconds(work: Callable[[], object]) -> float:
    return min(timed(work).seconds for _ in range(5))


@cache
def flops() -> float:
    """Of a large product of matrices of f64."""
    a, b, out = np.random.default_rng(0).random((3, 2000, 2000))
    return 2 * len(a) ** 3 / least_seconds(lambda: np.matmul(a, b, out=out))


@cache
def bytes_read() -> float:
    """Of one pass over more memory than any cache holds."""
    x, weights = np.ones((64_000, 1000)), np.ones(1000)
    return x.nbytes / least_seconds(lambda: x @ weights)
