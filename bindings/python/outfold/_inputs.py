"""A caller's data and roles, as the tables and the `data_spec` of a job."""

import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from . import _frames, _native
from ._frames import Array, is_pandas
from ._handle import Closable
from ._native import Batch
from ._table import Table
from .errors import refused
from .hosts import DataProvider

#: The roles that may be arrays, and what each one's column is then called.
ROLES = {
    "target": "y",
    "sample": "sample",
    "group": "group",
    "target_id": "target_id",
    "origin": "origin",
    "folds": "fold",
    "time": "time",
    "weight": "weight",
    "tags": "tags",
}


class Source(Closable):
    """Data that outfold has read or copied, for several runs to share. Every function also takes the data itself.

    `data` is a path, a data frame, an Arrow table, a dict of columns or an array. An array's columns may have `names`.
    """

    _is_bare = False

    def __init__(self, data: Any, names: Sequence[str] | None = None, *, threads: int | None = None) -> None:
        content = _content(data, "")
        if names is not None and not isinstance(content, np.ndarray):
            raise refused("invalid_option", "`names` is for an array", "Rename the table's columns instead.")
        self._handle = _copy_in(content, threads, None if names is None else [str(name) for name in names])
        self._is_bare = names is None and isinstance(content, np.ndarray)

    @classmethod
    def from_provider(cls, provider: DataProvider, description: Mapping[str, Any]) -> Self:
        """All the sources and targets of a provider, as a `provided_data` document describes them."""
        return cls._own(_native.table_from_provider(provider, description))

    def to_table(self) -> Table:
        """Its columns, as outfold read them."""
        return Table(_native.table_to_batch(self._handle))


Content = str | Source | Batch | Array


def is_named(data: object) -> bool:
    """Whether it is anything but a bare array."""
    return isinstance(data, str | os.PathLike | Source) or _frames.is_table(data)


def _content(data: Any, mentioned: str) -> Content:
    if isinstance(data, str | os.PathLike):
        return os.path.expanduser(os.fsdecode(data))
    if isinstance(data, Source):
        return data
    return _frames.to_batch(data, mentioned, borrow=True) if _frames.is_table(data) else _frames.to_matrix(data)


def _copy_in(content: Content, threads: int | None, names: list[str] | None = None) -> _native.Handle:
    if isinstance(content, str):
        return _native.table_read(content, threads if isinstance(threads, int) and threads > 0 else None)
    if isinstance(content, Batch):
        return _native.table_from_batch(content)
    if isinstance(content, Source):
        return _native.table_from_batch(content.to_table()._batch)
    return _native.table_from_matrix(content, names)


def _sources(data: Any, trained: Sequence[Mapping[str, Any]]) -> list[tuple[str | None, Any]]:
    if isinstance(data, Mapping):
        has_their_names = len(trained) > 1 and data.keys() == {source["name"] for source in trained}
        if has_their_names or not any(map(_frames.is_column, data.values())):
            return [(str(name), source) for name, source in data.items()]
    if isinstance(data, list | tuple) and data and len(getattr(data[0], "shape", ())) == 2:
        hint = 'Give several sources as a dict, such as {"nir": a, "mir": b}, and the target as `target`.'
        raise _frames.unusable(f"a {type(data).__name__} of tables is no table", hint)
    if isinstance(data, list | tuple) and data and all(isinstance(item, os.PathLike | str) for item in data):
        return [(None, path) for path in data]
    return [(None, data)]


def _feature_names(source: Mapping[str, Any]) -> list[str] | None:
    """The training columns of a model's source, in the order in which an array gives them."""
    if source.get("array_width") or len(source["blocks"]) != 1:
        return None
    block = source["blocks"][0]["columns"]
    if block["kind"] == "spectrum":
        return [f"{block['prefix']}{value}" for value in block["axis"]]
    is_numeric = block["kind"] == "table" and not any("categories" in column for column in block["columns"])
    return [column["name"] for column in block["columns"]] if is_numeric else None


def _with_columns(content: Content, columns: Mapping[str, Array], trained: Mapping[str, Any] | None) -> Content:
    if not columns:
        return content
    added = [_frames.to_column(name, values) for name, values in columns.items()]
    if isinstance(content, np.ndarray):
        matrix, names = np.atleast_2d(content), trained and _feature_names(trained)
        if not names:
            return Batch([_frames.to_column("x", matrix), *added], True)
        if len(names) != matrix.shape[1]:
            message = f"the array has {matrix.shape[1]} feature columns, but the training data had {len(names)}"
            raise refused(
                "wrong_width", message, "Give the training data's feature columns, in the same order.", "data"
            )
        return Batch([*map(_frames.to_column, names, matrix.T), *added], True)
    if isinstance(content, Source):
        content = content.to_table()._batch
    if isinstance(content, str):
        message = f"`{next(iter(columns))}` is an array, and rows never join a file by position"
        raise refused("array_beside_file", message, "Name a column of the file, or give a `labels` table with ids.")
    return content.with_columns(added)


def _in_order_of(frame: Any, values: Any, role: str) -> Any:
    """Two pandas objects meet by their index, never by position."""
    if not (is_pandas(frame, "DataFrame") and is_pandas(values, "Series", "DataFrame")):
        return values
    own, other = frame.index, values.index
    if own.equals(other):
        return values
    if _frames.has_ids(own) and _frames.has_ids(other) and other.is_unique and own.isin(other).all():
        return values.loc[own]
    hint = f"Give both one index. To match them by position, pass `{role}.to_numpy()`."
    raise refused("index_mismatch", f"`{role}` has another index than the data", hint, "data")


def _check_same_order(roles: Mapping[str, Any]) -> None:
    """Beside data without an index, roles go by position, which cannot be right for two orders of the same rows."""
    indexes = [(role, value.index) for role, value in roles.items() if is_pandas(value, "Series", "DataFrame")]
    for (role, own), (later, other) in pairwise(indexes):
        if not own.equals(other) and own.isin(other).all():
            hint = f"Put both in the order of the data. If they are, pass `{later}.to_numpy()`."
            raise refused("index_mismatch", f"`{later}` has the index of `{role}` in another order", hint, "data")


def _is_name(role: str, value: Any, rows: int | None) -> bool:
    """A list of different texts names several targets, unless it has one for each row."""
    if value is None or isinstance(value, str):
        return True
    is_list = role == "target" and isinstance(value, list | tuple) and all(isinstance(item, str) for item in value)
    return is_list and len(value) != rows and len(set(value)) == len(value)


def _values(values: Any) -> Any:
    """An array, unless that would lose a categorical type."""
    return values if _frames.is_categorical(values) else _frames.to_array(values)


def _arrays(role: str, values: Any, defaults: Sequence[str]) -> dict[str, Array]:
    """The columns of a role that is given as values, under their own names where they have any."""
    if role == "target" and _frames.is_table(values):
        if is_pandas(values, "DataFrame"):
            values = dict(values.items())
        table = values if isinstance(values, Mapping) else Table(values)
        return {str(name): _values(table[name]) for name in table}
    array = _values(values)
    if array.ndim == 2 and (array.shape[1] == 1 or role == "target"):
        names = defaults if len(defaults) == array.shape[1] else [f"y{at + 1}" for at in range(array.shape[1])]
        return dict(zip(names, array.T, strict=True))
    if array.ndim != 1:
        message = f"`{role}` is neither a column's name nor a value for each row"
        raise refused("invalid_option", message, "Give a name as text, or a flat array.")
    name = getattr(values, "name", None)
    return {name if name and isinstance(name, str) else defaults[0]: array}


class Inputs:
    """The tables of one call. `spec` is the roles with a column's name in place of each array.

    For a model's call, `trained` describes its sources.
    """

    def __init__(self, mentioned: str, threads: int | None, trained: Sequence[Mapping[str, Any]] = ()) -> None:
        self._trained = trained
        self.spec: dict[str, Any] = {}
        self._mentioned, self._threads = mentioned, threads
        self._tables: list[tuple[str, str | None, Content]] = []
        self._arrays: dict[str, Array] = {}

    def add(self, data: Any, roles: Mapping[str, Any], labels: Any = None, *, role: str = "training") -> None:
        """Adds `training` data, or a `test` or new `source`, whose arrays take the names that `spec` has."""
        is_training = role == "training"
        sources = _sources(data, self._trained)
        if not sources:
            raise refused("no_source", "there is no table of features", "Give at least one.")
        contents = [_content(source, self._mentioned) for _, source in sources]
        columns = self._columns(roles, sources[0][1], contents[0], is_training)
        sample = self.spec.get("sample")
        ids = {sample: columns[sample]} if sample in columns else {}
        self._arrays = columns | self._arrays
        are_arrays = all(isinstance(one, np.ndarray) or (isinstance(one, Source) and one._is_bare) for one in contents)
        is_lone_table = len(sources) == 1 and not isinstance(contents[0], str)
        if is_training and columns and labels is None and (are_arrays or is_lone_table):
            # Beside the sources, so an array stays bare and is not copied again.
            labels, columns, ids = columns, {}, {}
        for at, ((name, source), content) in enumerate(zip(sources, contents, strict=True)):
            trained = next((one for one in self._trained if one["name"] == name or len(self._trained) == 1), None)
            content, added = self._later(sources[0][1], name, source, content, ids) if at else (content, columns)
            self._tables.append(("source" if is_training else role, name, _with_columns(content, added, trained)))
        if labels is not None:
            self._tables.append(("labels", None, _content(labels, self._mentioned)))

    def _later(
        self, first: Any, name: str | None, source: Any, content: Content, ids: dict[str, Array]
    ) -> tuple[Content, dict[str, Array]]:
        """A source after the first, and its ids. It goes by position only if nothing in it tells its rows apart."""
        if isinstance(content, Batch) and ids.keys() <= set(content.names):
            return content, {}
        if is_pandas(source, "DataFrame") and is_pandas(first, "DataFrame"):
            return _content(_in_order_of(first, source, str(name)), self._mentioned), ids
        if is_pandas(source, "DataFrame") and _frames.has_ids(source.index):
            return content, dict.fromkeys(ids, _frames.to_array(source.index))
        return content, ids

    def _columns(self, roles: Mapping[str, Any], source: Any, first: Content, is_training: bool) -> dict[str, Array]:
        columns: dict[str, Array] = {}
        own = first.names if isinstance(first, Batch) else []
        taken = {name.casefold() for name in own}
        if not is_pandas(source, "DataFrame"):
            _check_same_order(roles)
        for role, value in roles.items():
            if role not in ROLES or _is_name(role, value, _rows(first)):
                if value is not None:
                    self.spec[role] = value
                continue
            known = self.spec.get(role) or ROLES[role]
            known = [known] if isinstance(known, str) else list(known)
            arrays = _arrays(role, _in_order_of(source, value, role), known)
            if not is_training and not arrays.keys() <= set(known) and len(arrays) == len(known):
                arrays = dict(zip(known, arrays.values(), strict=True))
            names = []
            for name, array in arrays.items():
                if (rows := _rows(first)) not in (None, len(array)):
                    message = f"`{role}` has {len(array)} values, and the data has {rows} rows"
                    hint = "Give one value for each row."
                    hint += " A flat array is one row, and `x.reshape(-1, 1)` one feature." * (rows == 1)
                    raise refused("wrong_length", message, hint, "data")
                if not (isinstance(first, Batch) and name in own and _is_same(first, name, array)):
                    while is_training and name.casefold() in taken:
                        name = f"{name}_{role}"
                    taken.add(name.casefold())
                    columns[name] = array
                names.append(name)
            self.spec[role] = names if role == "target" else names[0]
        return columns

    def handles(self) -> list[tuple[str, str | None, _native.Handle]]:
        """Copies each table into the library."""
        return [
            (role, name, content._handle if isinstance(content, Source) else _copy_in(content, self._threads))
            for role, name, content in self._tables
        ]

    def column(self, name: str) -> Array | None:
        """The caller's own values of a column, unless they came from a file."""
        if name in self._arrays:
            return _frames.to_array(self._arrays[name])
        batches = (content for _, _, content in self._tables if isinstance(content, Batch))
        return next(
            (_frames.from_batch(batch, batch.names.index(name)) for batch in batches if name in batch.names), None
        )


def _rows(content: Content) -> int | None:
    if isinstance(content, np.ndarray):
        return len(np.atleast_2d(content))
    return content.rows if isinstance(content, Batch) else None


def _is_same(batch: Batch, name: str, array: Array) -> bool:
    """Whether a role's values are simply that column of the data, as in `target=frame["fat"]`."""
    pair = Table(batch)[name], Table({name: array})[name]
    return np.array_equal(*pair, equal_nan=all(side.dtype.kind == "f" for side in pair))
