import os
from collections.abc import Iterator, Sequence
from typing import Any, Self

from . import _display, _frames
from ._frames import Array
from ._native import Batch


class Table:
    """A result: named columns of one length. Any Arrow library reads it without a copy.

    `table["fat_pred"]` is a NumPy array, and `len(table)` the number of rows.
    """

    def __init__(self, data: Any, notes: Sequence[str] = ()) -> None:
        self._batch = data if isinstance(data, Batch) else _frames.to_batch(data)
        #: What there is to know about it, such as the gaps that were filled for a prediction.
        self.notes = list(notes)

    @property
    def columns(self) -> list[str]:
        """The names of its columns."""
        return self._batch.names

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, then columns."""
        return self._batch.rows, len(self.columns)

    def __len__(self) -> int:
        return self._batch.rows

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __getitem__(self, name: str) -> Array:
        names = self.columns
        if name not in names:
            raise KeyError(f"there is no column {name!r}, only {names[:20]}")
        return _frames.from_batch(self._batch, names.index(name))

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        return self._batch.to_stream()

    def to_dict(self) -> dict[str, list[Any]]:
        """Each column as a list, with None for a gap."""
        return {name: self._cells(at) for at, name in enumerate(self.columns)}

    def to_pandas(self) -> Any:
        """A pandas DataFrame. It does not need pyarrow."""
        import pandas

        return pandas.DataFrame({name: _frames.from_batch(self._batch, at) for at, name in enumerate(self.columns)})

    def to_polars(self) -> Any:
        """A polars DataFrame."""
        import polars

        return polars.DataFrame(self)

    def to_arrow(self) -> Any:
        """A pyarrow Table."""
        import pyarrow

        return pyarrow.table(self)

    def to_csv(self) -> str:
        """CSV with every digit of its floats, and no cell that a spreadsheet would run."""
        return self._batch.to_csv().decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes `to_csv` to a file, which is replaced whole or not at all."""
        self._batch.save_csv(os.path.expanduser(path))

    def _cells(self, at: int) -> list[Any]:
        kind, cells = self._batch.column(at)
        return [None if cell != cell else cell for cell in cells.tolist()] if kind == "floats" else list(cells)

    def _head(self, rows: int = 10, columns: int = 12) -> list[list[str]]:
        shown = [[name, *self._cells(at)[:rows]] for at, name in enumerate(self.columns[:columns])]
        return [[_display.cell(value) for value in row] for row in zip(*shown, strict=True)]

    def _caption(self) -> list[str]:
        return [f"{len(self)} rows, {len(self.columns)} columns", *_display.notes(self.notes)]

    def __repr__(self) -> str:
        return _display.text(_display.aligned(self._head()) + self._caption())

    def _repr_html_(self) -> str:
        return _display.grid(self._head()) + _display.paragraphs(self._caption())

    def __reduce__(self) -> tuple[Any, ...]:
        columns = [(name, *self._batch.column(at)) for at, name in enumerate(self.columns)]
        return self._of_columns, (columns, self.notes)

    @classmethod
    def _of_columns(cls, columns: list[_frames.Column], notes: list[str]) -> Self:
        return cls(Batch(columns, False), notes)
