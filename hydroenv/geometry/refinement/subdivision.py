"""Refining by a whole factor n: each triangle becomes n^2 triangles of its own shape."""

from collections.abc import Sequence

import numpy as np

from hydroenv.geometry.refinement.draft import Draft, Ring
from hydroenv.geometry.refinement.loops import Loop
from hydroenv.geometry.triangulation import Triangulation


def subdivided(mesh: Triangulation, loops: Sequence[Loop], parts: int) -> Draft:
    """Return a mesh in which each edge is cut into equal parts, and the walls follow the curves."""
    on_facets = _points_on_edges(mesh, mesh.facets, parts)
    rings = []
    for loop in loops:
        points = on_facets[loop.facets, :-1].ravel()
        rings.append(Ring(loop, points, positions=np.arange(len(points)) / parts))
    draft = Draft(*_cut_cells(mesh, parts), rings)
    return draft.with_boundary_at([ring.loop.polygon(ring.positions) for ring in rings])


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
