"""Faults of a mesh that its cells alone show: cracks and overlaps."""

import numpy as np
from scipy.spatial import KDTree

from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError

_TOUCHING = 1e-6  # A gap, as a part of an edge's length.


def check_conforming(mesh: Triangulation) -> None:
    if len(points := _cracks(mesh)):
        raise InputError(
            f"it has a crack at {place(points[0])}, where cells touch without sharing their "
            "nodes; merge those (in Gmsh, with Coherence or BooleanFragments), or give a thin "
            "wall a thickness"
        )
    if len(points := _folds(mesh)) or len(points := _covered_pieces(mesh)):
        raise InputError(
            f"its cells overlap at {place(points[0])}; cut each body out of the fluid's surface, "
            "and mesh it again"
        )


def place(point: np.ndarray) -> str:
    x, y = point.round(10) + 0.0
    return f"({x:g}, {y:g})"


def layers(mesh: Triangulation, points: np.ndarray) -> np.ndarray:
    """How many times the fluid covers each point: the boundary's winding number, or 0 on it."""
    starts, ends = (mesh.nodes[mesh.facets[:, :2]] @ [1, 1j]).T
    counts = np.zeros(len(points), dtype=int)
    for k, point in enumerate(points @ [1, 1j]):
        angles = np.angle((starts - point).conj() * (ends - point))
        if np.abs(angles).max() < np.pi - _TOUCHING:
            counts[k] = round(angles.sum() / (2 * np.pi))
    return counts


def _cracks(mesh: Triangulation) -> np.ndarray:
    """The vertices of the boundary that lie on one of its edges, and are not an end of it."""
    vertices, lengths = np.unique(mesh.facets[:, :2]), np.hypot(*mesh.normals.T)
    middles = mesh.nodes[mesh.facets[:, 2]]
    near = KDTree(mesh.nodes[vertices]).query_ball_point(middles, (0.5 + _TOUCHING) * lengths)
    facets = np.repeat(np.arange(len(near)), [len(some) for some in near])
    vertices = vertices[np.concatenate(near).astype(int)]
    gaps = np.abs(np.sum((mesh.nodes[vertices] - middles[facets]) * mesh.normals[facets], axis=1))
    is_end = (mesh.facets[facets, :2] == vertices[:, None]).any(axis=1)
    return mesh.nodes[vertices[~is_end & (gaps < _TOUCHING * lengths[facets] ** 2)]]


def _folds(mesh: Triangulation) -> np.ndarray:
    """The midpoints of the edges that have two cells on one side."""
    is_rising = mesh.cells[:, [1, 2, 0]] < mesh.cells[:, [2, 0, 1]]
    sides = np.bincount((2 * mesh.cells[:, 3:] + is_rising).ravel())
    return mesh.nodes[np.flatnonzero(sides > 1) // 2]


def _covered_pieces(mesh: Triangulation) -> np.ndarray:
    """A point in each separate piece that lies on another, as a body that was not cut out does."""
    corners = np.sort(mesh.cells[:, :3])
    # Each piece has a vertex with no neighbour to its left, and so none with a lower number.
    is_leftmost = ~np.isin(corners[:, 0], corners[:, 1:])
    centres = mesh.nodes[corners[is_leftmost]].mean(axis=1)
    return centres[layers(mesh, centres) > 1]
