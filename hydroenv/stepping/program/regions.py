"""Parts of a mesh on which threads can work at once. They depend on the mesh alone, so the number
of threads changes no bit."""

from itertools import pairwise

import numpy as np

JOINING = -1
_REGIONS = 8  # None holds more than this share of the points.
_FEWEST_CELLS = 10_000  # In a smaller mesh, a step is over before a thread has woken.


def regions_of(cells: np.ndarray) -> np.ndarray:
    """[point] the region of each, or `JOINING`, from cells whose points are numbered in an order of
    nested dissection. No cell, and no row of a factor, has points of two regions unless its last
    point joins them."""
    count = cells.max() + 1
    if len(cells) < _FEWEST_CELLS:
        return np.full(count, JOINING)
    lowest = np.arange(count)
    np.minimum.at(lowest, cells, cells.min(axis=1, keepdims=True))
    # The points from first[i] to i are all that those before i connect it to.
    first = lowest.tolist()
    for i in range(count):
        start = i
        while start > first[i]:
            start = first[start - 1]
        first[i] = start
    is_small = np.arange(count) - first < count / _REGIONS
    starts = np.minimum.accumulate(np.where(is_small, first, count)[::-1])[::-1]
    return np.where(is_small, starts, JOINING)


def joining_last(regions: np.ndarray) -> np.ndarray:
    """An order of elimination that has the same factors."""
    return np.argsort(regions == JOINING, kind="stable")


def runs_of(regions: np.ndarray) -> list[slice]:
    """Those of one region each."""
    return [
        slice(*ends) for ends in pairwise([0, *np.flatnonzero(np.diff(regions)) + 1, len(regions)])
    ]
