"""The data layer, stage by stage: plans, providers, views, fusion, collation and fitted adapters.

Documents are dicts. `outfold.contract.schema` gives the JSON Schema of each one that is named here.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _frames, _native
from ._handle import Closable
from ._inputs import Source, is_named
from ._native import Tensor
from ._table import Table
from .errors import refused

Document = Mapping[str, Any]


def plan(request: Document) -> dict[str, Any]:
    """Solves a `plan_request`. Gives its `envelope`, the `request` that materializes it, and its `adapters`."""
    return _native.data_plan(request)


def fuse(fusion: Document) -> Table:
    """Fuses the blocks of a `fusion` document."""
    return Table(_native.fuse(fusion))


def collate(features: Document, policy: Document | None = None, *, dtype: DTypeLike = np.float64) -> Tensor:
    """Collates `{"feature_block": ...}` or `{"fusion": ...}` under a `collation_policy`."""
    return _native.collate(features, policy or {}, _is_single(dtype))


def reduce(relations: Any, reduction: Document, values: ArrayLike) -> Tensor:
    """Applies a `reduction` to a row of values for each of its observations."""
    matrix = _frames.to_matrix(values)
    return _native.reduce(relations, reduction, matrix[:, None] if matrix.ndim == 1 else matrix)


def _is_single(dtype: DTypeLike) -> bool:
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise refused("invalid_option", f"a tensor cannot hold {np.dtype(dtype)}", "Ask for float64 or float32.")
    return bool(np.dtype(dtype) == np.float32)


class View(Closable):
    """Some rows and columns of `Data`."""

    #: Data that is released ends its views, so each keeps its own from being collected.
    _data: "Data"

    def identity(self) -> Table:
        """A row for each observation."""
        return Table(_native.view_identity(self._handle))

    def target(self, target_id: str) -> Table:
        """A row for each sample, which must have this target."""
        return Table(_native.view_target(self._handle, target_id))

    def targets(self, target_ids: Sequence[str]) -> Table:
        """A row for each sample, with a gap where it lacks a target."""
        return Table(_native.view_targets(self._handle, target_ids))

    def features(self, selector: str | Document) -> Table:
        """A row for each observation, of the feature set or the fusion that a `feature_selector` names."""
        return Table(_native.view_features(self._handle, selector))

    def collate(
        self, selector: str | Document, policy: Document | None = None, *, dtype: DTypeLike = np.float64
    ) -> Tensor:
        """The same features as a tensor, under a `collation_policy`."""
        return _native.view_collate(self._handle, selector, policy or {}, _is_single(dtype))


class Data(Closable):
    """The rows of the requested sources. Once it is closed, its views give errors."""

    def bindings(self) -> list[dict[str, Any]]:
        """The buffers that cover these rows."""
        return _native.data_bindings(self._handle)

    def view(self, selector: Document | None = None) -> View:
        """Applies a `data_view` document. No features are copied."""
        view = View._own(_native.data_view(self._handle, selector or {}))
        view._data = self
        return view


class Provider(Closable):
    """Features and targets in outfold's memory. It lives until its last data and view are released.

    It takes an `envelope`, a `target_table` for each target, and its buffers. A buffer is a `buffer_header` and an
    array, in which only a mask (`numpy.ma`) marks gaps, or a `table_buffer` and a table.
    """

    def __init__(
        self, envelope: Document, targets: Sequence[Document] = (), buffers: Sequence[tuple[Document, Any]] = ()
    ) -> None:
        self._handle = _native.provider_new(envelope, targets, [(header, _cells(cells)) for header, cells in buffers])

    def manifests(self) -> list[dict[str, Any]]:
        """Each buffer's ids, shape and fingerprint."""
        return _native.provider_manifests(self._handle)

    def materialize(self, request: Document) -> Data:
        """Checks a `materialization_request` against the envelope."""
        return Data._own(_native.provider_materialize(self._handle, request))


def _cells(cells: Any) -> object:
    if is_named(cells):
        return (cells if isinstance(cells, Source) else Source(cells))._handle
    if isinstance(cells, np.ma.MaskedArray):
        return np.ascontiguousarray(_frames.to_matrix(cells.data)), (~np.ma.getmaskarray(cells)).tobytes()
    return _frames.to_matrix(cells)


def _matrices(sources: Mapping[str, ArrayLike]) -> list[tuple[str, _frames.Array]]:
    return [(name, _frames.to_matrix(values)) for name, values in sources.items()]


class Adapters(Closable):
    """Imputation, one-hot encoding and series collation: an `adapter_plan`, fitted on each source's training rows."""

    def __init__(self, plan: Document, training: Mapping[str, ArrayLike]) -> None:
        self._handle = _native.adapters_fit(plan, _matrices(training))

    def apply(self, sources: Mapping[str, ArrayLike]) -> Tensor:
        """The adapted sources side by side. The labels give their `widths`."""
        return _native.adapters_apply(self._handle, _matrices(sources))

    def save(self) -> dict[str, Any]:
        """The `plan`, its portable `manifest`, and the `payloads` by URI."""
        return _native.adapters_save(self._handle)

    @classmethod
    def load(cls, saved: Document) -> Self:
        """Reads what `save` gave."""
        return cls._own(_native.adapters_load(saved))


class AdapterStore(Closable):
    """References to fitted adapters, by adapter id. The host keeps the adapters themselves."""

    def __init__(self) -> None:
        self._handle = _native.adapter_store_new()

    def register(self, reference: Document) -> int:
        """Adds a `fitted_adapter_ref`, and gives its number in this store."""
        return _native.adapter_store_register(self._handle, reference)

    def materialize(self, adapter_id: str, params_fingerprint: str) -> int:
        """The number of a registered adapter, if it was fitted with the given parameters."""
        return _native.adapter_store_materialize(self._handle, adapter_id, params_fingerprint)

    def release(self, adapter_id: str) -> None:
        """Forgets an adapter."""
        _native.adapter_store_release(self._handle, adapter_id)
