"""Regions of a mesh on which threads can work at the same time.

The regions depend on the mesh alone, so the number of threads changes no bit of a result.
"""

from itertools import pairwise

import numpy as np

JOINING = -1
"""The label of the points that separate the regions, and so belong to none."""
_MIN_REGIONS = 8  # No region holds more than the number of points divided by this.
_MIN_CELLS = 10_000  # In a smaller mesh, a step is over before a thread has woken.


def regions_of(cells: np.ndarray) -> np.ndarray:
    """Return [point] each point's region, labelled by its first point, or `JOINING`.

    A region is a subtree of the elimination tree, and the joining points are the separators above
    those subtrees. So no cell has points of two regions. In a factor, only the row of a joining
    point can read from two regions.

    Args:
        cells: [cell, point] the cells' points, numbered in an order of nested dissection.
    """
    count = cells.max() + 1
    if len(cells) < _MIN_CELLS:
        return np.full(count, JOINING)
    lowest_neighbour = np.arange(count)
    np.minimum.at(lowest_neighbour, cells, cells.min(axis=1, keepdims=True))
    # Through earlier points, point i is connected to those from first[i] to i, and to no others.
    # That range is the subtree of point i.
    first = lowest_neighbour.tolist()
    for i in range(count):
        start = i
        while start > first[i]:
            start = first[start - 1]
        first[i] = start
    is_small = np.arange(count) - first < count / _MIN_REGIONS
    # A point's region is the largest of the small subtrees that contain it.
    small_starts = np.where(is_small, first, count)
    region_starts = np.minimum.accumulate(small_starts[::-1])[::-1]
    return np.where(is_small, region_starts, JOINING)


def order_with_joining_last(regions: np.ndarray) -> np.ndarray:
    """Return an order of elimination with the joining points last. The factors stay the same."""
    return np.argsort(regions == JOINING, kind="stable")


def region_runs(regions: np.ndarray) -> list[slice]:
    """Return a slice for each run of consecutive entries that have the same region."""
    changes = np.flatnonzero(np.diff(regions)) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *changes, len(regions)])]
