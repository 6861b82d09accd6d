"""Refining by a whole factor n: each triangle becomes n^2 triangles of its own shape."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.linalg import splu

from hydroenv.geometry.refinement.loops import Loop
from hydroenv.geometry.triangulation import Triangulation

_STILL = 1e-9  # A point that moves by less than this share of its edge's length stays put.
_DIGITS = 12  # Of a moved point. Machines differ in the last bits, which decide the numbering.


def subdivided(mesh: Triangulation, loops: Sequence[Loop], parts: int) -> Triangulation:
    """Return a mesh in which each edge is cut into equal parts, and the walls follow the curves."""
    points, triangles = _cut_cells(mesh, parts)
    on_facets = _points_on_edges(mesh, mesh.facets, parts)
    lines = {
        label: np.stack([on_facets[facets, :-1], on_facets[facets, 1:]], axis=-1).reshape(-1, 2)
        for label, facets in mesh.boundaries.items()
    }
    shifts = np.zeros(points.shape)
    for loop in loops:
        on_loop = on_facets[loop.facets, :-1].ravel()
        loop_shifts = loop.polygon(np.arange(len(on_loop)) / parts) - points[on_loop]
        moves = np.hypot(*loop_shifts.T) > _STILL * loop.lengths.repeat(parts)
        shifts[on_loop[moves]] = loop_shifts[moves]
    if shifts.any():
        points = _moved_with_boundary(points, triangles, np.unique(on_facets), shifts)
    return Triangulation(points, triangles, lines)


def _points_on_edges(mesh: Triangulation, edges: np.ndarray, parts: int) -> np.ndarray:
    """Return [edge, parts + 1] the numbers of the new points on some edges, from start to end.

    The old vertices keep their numbers. The points inside the edges follow, edge by edge.

    Args:
        edges: [edge, 3] the nodes at the start, at the end and in the middle.
    """
    starts, ends, midpoints = edges.T
    first_inside = mesh.num_vertices + (midpoints - mesh.num_vertices) * (parts - 1)
    inside = first_inside[:, None] + np.arange(parts - 1)
    inside = np.where((starts < ends)[:, None], inside, inside[:, ::-1])
    return np.column_stack([starts, inside, ends])


def _cut_cells(mesh: Triangulation, parts: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the [point, 2] coordinates and the [triangle, 3] points of the cut cells."""
    # The point [cell, i, j] lies i steps towards the cell's corner 1, and j towards its corner 2.
    i, j = np.indices((parts + 1, parts + 1))
    lattice = np.full((len(mesh.cells), parts + 1, parts + 1), -1)
    steps = np.arange(parts + 1)
    num_edges = len(mesh.nodes) - mesh.num_vertices
    num_shared = mesh.num_vertices + num_edges * (parts - 1)
    is_inside = (i > 0) & (j > 0) & (i + j < parts)
    inside = np.arange(len(mesh.cells) * is_inside.sum()).reshape(len(mesh.cells), -1)
    lattice[:, is_inside] = num_shared + inside

    points = np.empty((num_shared + inside.size, 2))
    weights = np.array([parts - i - j, i, j])[:, is_inside].T / parts
    points[lattice[:, is_inside]] = weights @ mesh.corners
    zeros = np.zeros_like(steps)
    sides = [([0, 1, 5], steps, zeros), ([0, 2, 4], zeros, steps), ([1, 2, 3], steps[::-1], steps)]
    for nodes, side_i, side_j in sides:
        edges = mesh.cells[:, nodes]
        on_edges = _points_on_edges(mesh, edges, parts)
        lattice[:, side_i, side_j] = on_edges
        starts, ends = mesh.nodes[edges[:, :2].T]
        points[on_edges] = np.linspace(starts, ends, parts + 1, axis=1)

    upright = np.stack([lattice[:, :-1, :-1], lattice[:, 1:, :-1], lattice[:, :-1, 1:]], axis=-1)
    inverted = np.stack([lattice[:, 1:, :-1], lattice[:, 1:, 1:], lattice[:, :-1, 1:]], axis=-1)
    triangles = np.vstack([upright.reshape(-1, 3), inverted.reshape(-1, 3)])
    return points, triangles[(triangles >= 0).all(axis=1)]


def _moved_with_boundary(
    points: np.ndarray, triangles: np.ndarray, on_boundary: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """Return the points after the boundary's have moved, and the inner ones have made room.

    A boundary layer's cells can be thinner than the wall's shift. So the shifts are continued into
    the mesh by Laplace's equation, in which small cells are the stiffest.

    Args:
        shifts: [point, 2] the shifts of the points on the boundary, and 0 for the others.
    """
    corners = points[triangles]
    sides = np.roll(corners, -1, axis=1) - np.roll(corners, 1, axis=1)
    double_areas = np.linalg.det(sides[:, :2])
    stiffnesses = sides @ sides.swapaxes(1, 2) / double_areas[:, None, None] ** 2
    rows = triangles.repeat(3, axis=1).ravel()
    columns = np.tile(triangles, 3).ravel()
    matrix = coo_array((stiffnesses.ravel(), (rows, columns))).tocsr()

    inner = np.setdiff1d(np.arange(len(points)), on_boundary)
    factors = splu(
        matrix[inner][:, inner].tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0
    )
    shifts = shifts.copy()
    shifts[inner] = factors.solve(-(matrix @ shifts)[inner])
    decimals = _DIGITS - int(np.ceil(np.log10(np.ptp(points, axis=0).max())))
    return np.where(shifts == 0, points, np.round(points + shifts, decimals))
