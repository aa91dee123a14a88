"""Single steps of a search, for hosts that run their own loop."""

from collections.abc import Mapping, Sequence
from typing import Any

from . import _native
from ._frames import to_batch
from ._native import Tensor
from ._table import Table

Document = Mapping[str, Any]


def select(policy: Document, candidates: Sequence[Document]) -> list[dict[str, Any]]:
    """Ranks `scored_candidates` under a `selection_policy`. Gives a `selection_decision` for each group."""
    return _native.select(policy, candidates)


def join_oof(request: Document, predictions: Any, folds: Any = None) -> Tensor:
    """Joins rows of `producer`, `fold`, `sample` or `observation`, and values, into a row for each sample.

    `folds` is a table of `sample` and `fold`, unless the `oof_join_request` has a `fold_set`.
    """
    return _native.join_oof(request, None if folds is None else to_batch(folds), to_batch(predictions, borrow=True))


def prediction_tensor(predictions: Document, bundle: Document | None = None, *, by_column: bool = False) -> Tensor:
    """The blocks of a `predictions` document, checked alone or as a cache of a bundle. `by_column` transposes it."""
    return _native.prediction_tensor(predictions, bundle, by_column)


def prediction_table(predictions: Document, bundle: Document | None = None) -> Table:
    """As `prediction_tensor`, with the fold and the unit of each row as columns."""
    return Table(_native.prediction_table(predictions, bundle))
