"""Refining a mesh of rectangles that are cut in two, by drawing its grid lines anew."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hydroenv.geometry.refinement.spacing import edge_count, respaced
from hydroenv.geometry.triangulation import Triangulation

_SAME_LINE = 1e-9  # Coordinates that differ by less than this share of the extent are the same.


class Grid(NamedTuple):
    """A mesh whose cells are the halves of the rectangles between lines of constant x and y.

    Attributes:
        lines: The rising x of the upright lines, and the rising y of the level ones.
        line_of_vertex: [vertex, 2] the indices of the two lines through each vertex.
        is_fluid: [column, row] whether a rectangle belongs to the mesh.
        is_flipped: [column, row] whether a rectangle's diagonal falls, instead of rising.
    """

    lines: list[np.ndarray]
    line_of_vertex: np.ndarray
    is_fluid: np.ndarray
    is_flipped: np.ndarray


def grid_of(mesh: Triangulation) -> Grid | None:
    """Return the grid on which a mesh lies, or None if the mesh is of another kind."""
    x_lines, columns = _distinct(mesh.nodes[: mesh.num_vertices, 0])
    y_lines, rows = _distinct(mesh.nodes[: mesh.num_vertices, 1])
    line_of_vertex = np.column_stack([columns, rows])
    corners = line_of_vertex[mesh.cells[:, :3]]
    if (np.ptp(corners, axis=1) != 1).any():
        return None
    lower_left = corners.min(axis=1)
    rectangles = tuple(lower_left.T)
    halves = np.zeros((len(x_lines) - 1, len(y_lines) - 1), dtype=np.int8)
    np.add.at(halves, rectangles, 1)
    if (halves == 1).any():
        return None
    # A half with a falling diagonal has both the upper left and the lower right corner.
    steps_from_lower_left = (corners - lower_left[:, None]).sum(axis=2)
    is_flipped = np.zeros(halves.shape, dtype=bool)
    is_flipped[rectangles] = (steps_from_lower_left == 1).sum(axis=1) == 2
    return Grid([x_lines, y_lines], line_of_vertex, halves == 2, is_flipped)


def regridded(mesh: Triangulation, grid: Grid, is_kept: np.ndarray, factor: float) -> Triangulation:
    """Return a mesh with `factor` times as many grid lines, graded and cut like the old ones.

    Args:
        is_kept: [vertex] whether a vertex of the boundary must stay.
    """
    new_lines = []
    parents = []  # For each axis, the old column or row in which each new one lies.
    for axis, lines in enumerate(grid.lines):
        kept = np.unique(grid.line_of_vertex[is_kept, axis])
        pieces = [
            respaced(lines[first : last + 1], edge_count(last - first, factor))[1:]
            for first, last in pairwise(kept)
        ]
        new = np.concatenate([lines[:1], *pieces])
        new_lines.append(new)
        parents.append(np.searchsorted(lines, (new[:-1] + new[1:]) / 2) - 1)

    points = np.stack(np.meshgrid(*new_lines, indexing="ij"), axis=-1)
    index = np.arange(points.size // 2).reshape(points.shape[:2])
    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1)
    is_flipped = _new_diagonals(grid, parents)
    quads[is_flipped] = np.roll(quads[is_flipped], 1, axis=-1)
    triangles = quads[grid.is_fluid[np.ix_(*parents)]][:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    new_mesh = Triangulation(points.reshape(-1, 2), triangles, {})

    old_facets = _parent_facets(mesh, grid, new_mesh)
    new_mesh.boundaries = {
        label: np.flatnonzero(np.isin(old_facets, facets))
        for label, facets in mesh.boundaries.items()
    }
    return new_mesh


def _distinct(coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct coordinates, rising, and the index of each coordinate among them."""
    values, indices = np.unique(coordinates, return_inverse=True)
    is_new = np.diff(values, prepend=-np.inf) > _SAME_LINE * np.ptp(values)
    return values[is_new], (is_new.cumsum() - 1)[indices]


def _new_diagonals(grid: Grid, parents: list[np.ndarray]) -> np.ndarray:
    """Return [column, row] `is_flipped` for the new grid.

    Diagonals that alternate along an axis go on alternating. Any others are inherited.
    """
    is_flipped = grid.is_flipped[np.ix_(*parents)]
    for axis, parent in enumerate(parents):
        are_neighbours = np.delete(grid.is_fluid, 0, axis) & np.delete(grid.is_fluid, -1, axis)
        differ = np.diff(grid.is_flipped, axis=axis)[are_neighbours]
        if differ.size and differ.all():
            has_other_parity = (np.arange(len(parent)) - parent) % 2 == 1
            is_flipped ^= np.expand_dims(has_other_parity, 1 - axis)
    return is_flipped


def _parent_facets(mesh: Triangulation, grid: Grid, new_mesh: Triangulation) -> np.ndarray:
    """Return the old facet on which the middle of each new facet lies."""

    def in_grid_steps(triangulation: Triangulation) -> np.ndarray:
        middles = triangulation.facet_points[:, 2]
        steps = [
            np.interp(middles[:, axis], lines, np.arange(len(lines)))
            for axis, lines in enumerate(grid.lines)
        ]
        return np.column_stack(steps)

    # In these units every old facet has the length 1, so the nearest middle is the right one.
    _, facets = KDTree(in_grid_steps(mesh)).query(in_grid_steps(new_mesh))
    return facets
