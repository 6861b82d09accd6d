"""Converting values to the types that JSON can hold."""

import os
from collections.abc import Mapping

import numpy as np


def as_plain(value: object) -> object:
    """Convert NumPy values and paths to Python's lists, numbers and strings, at any depth.

    Values of other types are returned unchanged.
    """
    if isinstance(value, np.float16 | np.float32):
        return float(str(value))  # The number as it was written: 0.01, not 0.0099999998.
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {key: as_plain(entry) for key, entry in value.items()}
    if type(value) in (list, tuple, range):
        entries = [as_plain(entry) for entry in value]  # type: ignore[attr-defined]
        return tuple(entries) if isinstance(value, tuple) else entries
    return value


def as_json_value(value: object) -> object:
    """Return a result with dictionaries for named tuples, lists for arrays, and None for NaN."""
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return as_json_value(value._asdict())
    if isinstance(value, np.ndarray):
        return as_json_value(value.tolist())
    if isinstance(value, dict):
        return {key: as_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json_value(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return None
    return value
