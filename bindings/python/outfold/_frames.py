"""Arrays, pandas frames and Arrow streams, as the native module takes them."""

import datetime
import numbers
import re
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import Batch
from .errors import OutfoldError, refused

#: A name, the kind of the cells, and the cells.
Column = tuple[str, str, Any]
Array = NDArray[Any]

_NAMED_LIKE_AN_ID = re.compile(r"(?i:(^|[\W_])(id|sample|specimen|subject|patient))$|[a-z](ID|Id)$")


def unusable(message: str, hint: str) -> OutfoldError:
    return refused("unsupported_data", message, hint, "data")


def is_pandas(value: object, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, kind) for kind in kinds))


def to_array(values: Any) -> Array:
    """Any array or sequence. A gap is NaN among floats, and otherwise None in an array of objects."""
    if is_pandas(values, "Categorical"):
        values = sys.modules["pandas"].Series(values)
    if is_pandas(values, "Series", "Index"):
        if getattr(values.dtype, "tz", None) is not None:
            values = sys.modules["pandas"].DatetimeIndex(values).tz_convert(None)
        if values.dtype.kind == "f":
            return np.asarray(values.to_numpy(dtype=getattr(values.dtype, "numpy_dtype", None), na_value=np.nan))
        if values.dtype.kind not in "mM" and values.hasnans:
            return np.where(np.asarray(values.isna()), np.array(None), np.asarray(values.astype(object)))
    elif hasattr(values, "mask") and isinstance(values, np.ma.MaskedArray):
        gap = np.nan if values.dtype.kind in "fiu" else np.array(None)
        return np.where(np.ma.getmaskarray(values), gap, np.asarray(values))
    elif isinstance(values, list | tuple):
        # NumPy would make text of NaN beside text, and refuses lists of several lengths.
        try:
            array = np.asarray(values)
        except ValueError:
            return np.fromiter(values, object, len(values))
        return np.array(values, object) if array.dtype.kind in "US" else array
    elif type(values).__module__.startswith("scipy.sparse"):
        raise unusable("sparse matrices are not supported", "Pass `matrix.toarray()`.")
    return np.asarray(values)


def to_matrix(values: Any) -> Array:
    """Floats that the library can read in place. Most arrays are so already, and are not copied."""
    array = to_array(values)
    if array.ndim not in (1, 2):
        what = f"an array of {array.ndim} dimensions" if array.ndim else f"a {type(values).__name__}"
        raise unusable(f"{what} is no table", "Give a path, a data frame, or an array with a row for each observation.")
    if array.dtype.kind in "cmMV":
        raise unusable(f"an array of {array.dtype} holds no real numbers", "Convert it to floats.")
    if array.dtype == np.float64 and array.flags.aligned and array.ndim == 2 and array.strides[0] == 8:
        return array
    try:
        return np.require(array, np.float32 if array.dtype == np.float32 else np.float64, ["C", "A"])
    except (TypeError, ValueError) as cause:
        raise unusable(f"the array is not all numbers: {cause}", "Give mixed columns as a data frame.") from None


def text_of(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, bytes):
        return cell.decode()
    text = cell.isoformat() if isinstance(cell, datetime.date) else str(cell)
    return None if text in ("nan", "NaT", "<NA>") else text


def is_categorical(values: Any) -> bool:
    return is_pandas(getattr(values, "dtype", None), "CategoricalDtype")


def to_column(name: str, values: Any) -> Column:
    array = to_array(values)
    if is_categorical(values):
        return _as_categories(to_column(name, array))
    kind = array.dtype.kind
    if array.ndim == 2 and array.shape[1] and kind in "fiub":
        return name, "vectors", (array.shape[1], _floats(array.reshape(-1)))
    if array.ndim != 1 or kind in "cV":
        what = f"`{name}` is an array of {array.dtype} with the shape {array.shape}"
        raise unusable(what, "Give a real number, a text or a list of numbers for each row.")
    if kind == "f":
        return name, "floats", _floats(array)
    if kind == "m":
        return name, "floats", array / np.timedelta64(1, "s")
    if kind == "M":
        return name, "text", [None if cell == "NaT" else cell for cell in np.datetime_as_string(array).tolist()]
    cells = array.tolist()
    if kind == "O":
        types = {type(cell) for cell in cells} - {type(None)}
        kind = "b" if types == {bool} else "i" if types == {int} else "f" if types == {float} else kind
    if kind == "f":
        return name, "floats", np.array(cells, np.float64)
    if kind == "b":
        return name, "flags", cells
    if kind in "iu" and (array.dtype.kind == "i" or max(map(abs, filter(None, cells)), default=0) < 2**63):
        return name, "integers", cells
    if isinstance(next((cell for cell in cells if cell is not None), None), list | tuple | np.ndarray):
        try:
            items = np.concatenate([np.asarray(cell, np.float64) for cell in cells if cell is not None])
        except (TypeError, ValueError) as cause:
            raise unusable(f"`{name}` is not all lists of numbers: {cause}", "Correct or drop the column.") from None
        return name, "lists", ([None if cell is None else len(cell) for cell in cells], items.reshape(-1))
    return name, "text", [text_of(cell) for cell in cells]


def _as_categories(column: Column) -> Column:
    name, kind, cells = column
    # pandas reads codes as floats when one is missing.
    if kind == "floats" and all(cell != cell or (abs(cell) < 2**53 and cell.is_integer()) for cell in cells.tolist()):
        kind, cells = "integers", [None if cell != cell else int(cell) for cell in cells.tolist()]
    return (name, "categories", (kind, cells)) if kind in ("integers", "text") else column


def _floats(array: Array) -> Array:
    return array if array.dtype == np.float64 and array.flags.aligned else array.astype(np.float64)


def has_ids(index: Any) -> bool:
    """Whether a pandas index says more than where the rows once were."""
    return any(name is not None for name in index.names) or (index.dtype.kind not in "iu" and len(index) > 0)


def _index_columns(frame: Any, names: list[str], mentioned: str) -> list[Column]:
    """A level is called `NAME_id`, so it is read as an id, unless it is `mentioned` or is named like an id."""
    columns = []
    for at, given in enumerate(frame.index.names if has_ids(frame.index) else []):
        level = frame.index.get_level_values(at)
        if str(given) in names or (given is None and level.dtype.kind in "iu" and at):
            continue
        is_time = level.dtype.kind == "M"
        name = str(given) if given is not None else f"level_{at}" if at else "date" if is_time else "id"
        is_mentioned = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", mentioned, re.IGNORECASE)
        if not (is_time or is_mentioned or _NAMED_LIKE_AN_ID.search(name)):
            name += "_id"
        columns.append(to_column(f"index_{name}" if name in names else name, level))
    return columns


def _pandas_columns(frame: Any, mentioned: str) -> list[Column]:
    if frame.columns.nlevels > 1:
        raise unusable("the frame has several levels of column names", "Give each column one name.")
    names = [str(name) for name in frame.columns]
    columns, first = _index_columns(frame, names, mentioned), 0
    is_float = [dtype is np.dtype(np.float64) or dtype is np.dtype(np.float32) for dtype in frame.dtypes]
    while first < len(names):
        # A run of floats is taken at once, since a Series for each channel of a spectrum is slow.
        end = next((at for at in range(first, len(names)) if not is_float[at]), len(names))
        if end == first:
            columns.append(to_column(names[first], frame.iloc[:, first]))
        else:
            block = _floats(frame.iloc[:, first:end].to_numpy())
            columns.extend((name, "floats", cells) for name, cells in zip(names[first:end], block.T, strict=True))
        first = max(end, first + 1)
    return columns


def is_column(value: object) -> bool:
    """Whether a dict's value is a column, rather than a whole source."""
    if isinstance(value, list | tuple):
        return not value or not isinstance(value[0], list | tuple | np.ndarray)
    is_arrow_array = hasattr(value, "null_count") and hasattr(value, "type")
    return is_arrow_array or isinstance(value, range) or len(getattr(value, "shape", ())) == 1


def record_as_table(data: Any) -> Any:
    """One row whose cells have names, as a dict of numbers or `frame.iloc[0]` has, is read by those names."""
    is_row = is_pandas(data, "Series") and not is_pandas(data.index, "RangeIndex")
    if is_row or (isinstance(data, Mapping) and any(isinstance(cell, numbers.Real) for cell in data.values())):
        return {name: [cell] for name, cell in data.items()}
    return data


def _is_records(data: object) -> bool:
    return isinstance(data, list) and bool(data) and all(isinstance(row, Mapping) for row in data)


def is_table(data: object) -> bool:
    """Whether its columns have names."""
    if is_pandas(data, "DataFrame"):
        frame: Any = data
        is_unnamed = is_pandas(frame.columns, "RangeIndex") and (frame.columns.start, frame.columns.step) == (0, 1)
        return not is_unnamed or has_ids(frame.index) or not _is_numeric(frame)
    if isinstance(data, np.ndarray):
        return data.dtype.names is not None
    return (
        isinstance(data, Mapping) or _is_records(data) or (hasattr(data, "__arrow_c_stream__") and not is_column(data))
    )


def _is_numeric(frame: Any) -> bool:
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in set(frame.dtypes))


def to_batch(data: Any, mentioned: str = "", borrow: bool = False) -> Batch:
    """A table with named columns. With `borrow`, it may share the caller's memory."""
    if is_pandas(data, "DataFrame"):
        return Batch(_pandas_columns(data, mentioned), borrow)
    if hasattr(data, "__arrow_c_stream__"):
        return Batch.from_stream(data.__arrow_c_stream__())
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    elif _is_records(data):
        data = {name: [row.get(name) for row in data] for name in dict.fromkeys(name for row in data for name in row)}
    if not isinstance(data, Mapping):
        raise unusable(
            f"a {type(data).__name__} is no table", "Give a data frame, an Arrow table or a dict of columns."
        )
    return Batch([to_column(str(name), values) for name, values in data.items()], borrow)


def from_batch(batch: Batch, at: int) -> Array:
    """One column. With gaps, integers become floats and flags become objects."""
    kind, cells = batch.column(at)
    dtypes: dict[str, type] = {"integers": np.int64, "flags": np.bool_, "floats": np.float64, "text": object}
    if kind in ("integers", "flags") and None in cells:
        kind = "floats" if kind == "integers" else "text"
    return np.asarray(cells, dtypes[kind])
