"""Nested tuples and dictionaries, whose leaves have an entry for each environment."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from hydroenv.runtime.arrays import library_of
from hydroenv.stepping.state import State

Tree = TypeVar("Tree", bound=Any)


def gather(parts: Sequence[Tree], numbers: Sequence[np.ndarray]) -> Tree:
    """One tree from several, whose environments have those numbers. The last to have one wins."""
    places = np.concatenate(numbers)
    _, from_end = np.unique(places[::-1], return_index=True)
    return _joined(parts, len(places) - 1 - from_end)


def _joined(parts: Sequence[Any], picks: np.ndarray) -> Any:
    first = parts[0]
    if isinstance(first, dict):
        return {key: _joined([part[key] for part in parts], picks) for key in first}
    if isinstance(first, tuple):
        branches = (_joined(branch, picks) for branch in zip(*parts, strict=True))
        return getattr(type(first), "_make", tuple)(branches)
    join = State.join if isinstance(first, State) else library_of(first).concatenate
    return join(parts)[picks]
