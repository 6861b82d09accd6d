"""The part of a mesh in which a test of the position holds, as triangles.

The test is a black box. A cell that its edge crosses is quartered a few times, and the smallest
triangles are then cut along a straight line between the two points where the edge crosses them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Test = Callable[[np.ndarray], np.ndarray]
"""A function of [point, 2] coordinates that returns [point] whether each point is in a region."""

_QUARTERINGS = 4
_MAX_CUT_TRIANGLES = 50_000  # The quartering ends early for an edge so long that it needs more.
_LATTICE_STEPS = 8  # A triangle is searched for the edge on a lattice with this many steps a side.
_TRIANGLES_AT_ONCE = 20_000
_BISECTIONS = 45
# The lattice stays this far inside a triangle, so an edge that follows the mesh cuts no cell.
_LATTICE_MARGIN = 1e-10
# The corners of a triangle's quarters, among its corners and then the midpoints opposite them.
_QUARTERS = np.array([[0, 5, 4], [1, 3, 5], [2, 4, 3], [3, 4, 5]])


class Pieces(NamedTuple):
    """Triangles, each of which lies within one cell of a mesh.

    Attributes:
        corners: [piece, 3, 2] the coordinates of the corners.
        cells: [piece] the cell that holds each piece.
    """

    corners: np.ndarray
    cells: np.ndarray

    @property
    def areas(self) -> np.ndarray:
        """[piece] the areas."""
        a = self.corners[:, 1] - self.corners[:, 0]
        b = self.corners[:, 2] - self.corners[:, 0]
        return np.abs(a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2

    def where(self, is_selected: np.ndarray) -> "Pieces":
        """Return the pieces that a mask selects."""
        return Pieces(self.corners[is_selected], self.cells[is_selected])


def clipped(corners: np.ndarray, test: Test) -> Pieces:
    """Return the pieces of a mesh's cells that lie in a region.

    A part of the region that is narrower than an eighth of a cell may be missed.

    Args:
        corners: [cell, 3, 2] the coordinates of the cells' corners.
    """
    inside, cut = _inside_and_cut(Pieces(corners, np.arange(len(corners))), test)
    parts = [inside]
    for _ in range(_QUARTERINGS):
        if not 0 < 4 * len(cut.cells) <= _MAX_CUT_TRIANGLES:
            break
        inside, cut = _inside_and_cut(_quartered(cut), test)
        parts.append(inside)
    if len(cut.cells):
        parts += _cut_straight(cut, test)
    return Pieces(
        corners=np.concatenate([part.corners for part in parts]),
        cells=np.concatenate([part.cells for part in parts]),
    )


def _inside_and_cut(pieces: Pieces, test: Test) -> tuple[Pieces, Pieces]:
    """Return the pieces that lie wholly in the region, and those that its edge crosses."""
    steps = range(_LATTICE_STEPS + 1)
    whole_steps = [(i, j, _LATTICE_STEPS - i - j) for i in steps for j in steps[: len(steps) - i]]
    lattice = np.array(whole_steps) / _LATTICE_STEPS
    lattice += _LATTICE_MARGIN * (1 - 3 * lattice)

    hits = np.empty(len(pieces.cells), dtype=int)
    for first in range(0, len(hits), _TRIANGLES_AT_ONCE):
        some = slice(first, first + _TRIANGLES_AT_ONCE)
        points = lattice @ pieces.corners[some]
        hits[some] = test(points.reshape(-1, 2)).reshape(-1, len(lattice)).sum(axis=1)
    is_inside = hits == len(lattice)
    return pieces.where(is_inside), pieces.where((hits > 0) & ~is_inside)


def _quartered(pieces: Pieces) -> Pieces:
    corners = pieces.corners
    midpoints = (corners[:, [1, 2, 0]] + corners[:, [2, 0, 1]]) / 2
    nodes = np.concatenate([corners, midpoints], axis=1)
    return Pieces(nodes[:, _QUARTERS].reshape(-1, 3, 2), pieces.cells.repeat(4))


def _cut_straight(pieces: Pieces, test: Test) -> list[Pieces]:
    """Return the pieces' parts in the region, if its edge is taken as straight within each."""
    is_corner_inside = test(pieces.corners.reshape(-1, 2)).reshape(-1, 3)
    corners_inside = is_corner_inside.sum(axis=1)
    whole = pieces.where(corners_inside == 3)
    is_crossed = (corners_inside == 1) | (corners_inside == 2)
    if not is_crossed.any():
        return [whole]

    # The tip is the corner that is alone on its side of the edge. The base joins the other two.
    corners, cells = pieces.where(is_crossed)
    is_tip_inside = corners_inside[is_crossed] == 1
    tip_index = (is_corner_inside[is_crossed] == is_tip_inside[:, None]).argmax(axis=1)
    rows = np.arange(len(cells))
    tip, base_start, base_end = (corners[rows, (tip_index + k) % 3] for k in range(3))
    cut_start = _crossing(tip, base_start, is_tip_inside, test)
    cut_end = _crossing(tip, base_end, is_tip_inside, test)

    def triangles(*three_corners: np.ndarray) -> Pieces:
        return Pieces(np.stack(three_corners, axis=1), cells)

    return [
        whole,
        triangles(tip, cut_start, cut_end).where(is_tip_inside),
        triangles(cut_start, base_start, base_end).where(~is_tip_inside),
        triangles(cut_start, base_end, cut_end).where(~is_tip_inside),
    ]


def _crossing(
    start: np.ndarray, end: np.ndarray, is_start_inside: np.ndarray, test: Test
) -> np.ndarray:
    """Return [line, 2] where the region's edge crosses the lines between points on either side."""
    for _ in range(_BISECTIONS):
        middle = (start + end) / 2
        is_like_start = (test(middle) == is_start_inside)[:, None]
        start = np.where(is_like_start, middle, start)
        end = np.where(is_like_start, end, middle)
    return (start + end) / 2
