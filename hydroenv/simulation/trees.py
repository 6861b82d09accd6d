"""Nested tuples and dictionaries, whose leaves have an entry for each environment."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from hydroenv.runtime.arrays import array_module
from hydroenv.stepping.state import State

Tree = TypeVar("Tree")
"""An array, a tensor or a `State`, or a tuple or a dictionary of trees."""


def gather(parts: Sequence[Tree], numbers: Sequence[np.ndarray]) -> Tree:
    """Join trees of one structure into a tree whose environments are in the order of their numbers.

    Args:
        numbers: For each part, the numbers of its environments. If several parts have the same
            environment, the last of them counts.
    """
    all_numbers = np.concatenate(numbers)
    _, positions_from_end = np.unique(all_numbers[::-1], return_index=True)
    last_positions = len(all_numbers) - 1 - positions_from_end
    return _concatenate_and_select(parts, last_positions)


def _concatenate_and_select(parts: Sequence[Any], positions: np.ndarray) -> Any:
    """Concatenate the matching leaves of some trees, and keep the entries at these positions."""
    first = parts[0]
    if isinstance(first, dict):
        joined = {}
        for key in first:
            joined[key] = _concatenate_and_select([part[key] for part in parts], positions)
        return joined
    if isinstance(first, tuple):
        branches = [
            _concatenate_and_select(branch, positions) for branch in zip(*parts, strict=True)
        ]
        make_tuple = getattr(type(first), "_make", tuple)  # A named tuple keeps its class.
        return make_tuple(branches)
    if isinstance(first, State):
        return State.join(parts)[positions]
    return array_module(first).concatenate(parts)[positions]
