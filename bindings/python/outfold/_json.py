import json
import os
from collections.abc import Mapping

from .errors import refused


def plain(value: object) -> object:
    """The JSON form of a path, a range, another mapping, or a NumPy value."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if not isinstance(value, type) and hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} is no list, dict, text or number")


_ENCODER = json.JSONEncoder(default=plain, allow_nan=False, ensure_ascii=False)


def dumps(document: object) -> str:
    try:
        return _ENCODER.encode(document)
    except (TypeError, ValueError) as cause:
        hint = "Use lists, dicts, text and finite numbers."
        raise refused("serialization_error", f"cannot write the document as JSON: {cause}", hint) from None
