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
