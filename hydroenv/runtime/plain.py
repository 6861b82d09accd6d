"""Values as JSON can hold them."""

import os
from collections.abc import Mapping

import numpy as np


def as_plain(value: object) -> object:
    """Return a value with Python's own lists, numbers and text for NumPy's, and for paths.

    Anything else stays as it is.
    """
    if isinstance(value, np.float16 | np.float32):
        return float(str(value))  # What was written: 0.01, not the 0.0099999998 that holds it.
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
