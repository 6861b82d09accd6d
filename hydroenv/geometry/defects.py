"""Finding cracks and overlaps in a mesh's cells."""

import numpy as np
from scipy.spatial import KDTree

from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError

_TOUCHING = 1e-6  # A point touches an edge if the gap is below this fraction of the edge's length.


def check_conforming(mesh: Triangulation) -> None:
    """Raise an `InputError` if a mesh has a crack, or cells that overlap."""
    cracks = _find_cracks(mesh)
    if len(cracks):
        raise InputError(
            f"it has a crack at {place(cracks[0])}, where cells touch without sharing their "
            "nodes; merge those (in Gmsh, with Coherence or BooleanFragments), or give a thin "
            "wall a thickness"
        )
    overlaps = _find_folds(mesh)
    if not len(overlaps):
        overlaps = _find_covered_pieces(mesh)
    if len(overlaps):
        raise InputError(
            f"its cells overlap at {place(overlaps[0])}; cut each body out of the fluid's surface, "
            "and mesh it again"
        )


def place(point: np.ndarray) -> str:
    """Format a point as "(x, y)" or "(x, y, z)" for an error message."""
    coordinates = point.round(10) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
    return f"({', '.join(f'{value:g}' for value in coordinates)})"


def count_layers(mesh: Triangulation, points: np.ndarray) -> np.ndarray:
    """Return how many times the mesh covers each of some [point, 2] points.

    The count is the boundary's winding number about the point. It is 0 on the boundary itself.
    """
    starts, ends = (mesh.nodes[mesh.facets[:, :2]] @ [1, 1j]).T  # As complex numbers x + iy.
    counts = np.zeros(len(points), dtype=int)
    for index, point in enumerate(points @ [1, 1j]):
        subtended_angles = np.angle((starts - point).conj() * (ends - point))
        is_off_boundary = np.abs(subtended_angles).max() < np.pi - _TOUCHING
        if is_off_boundary:
            counts[index] = round(subtended_angles.sum() / (2 * np.pi))
    return counts


def _find_cracks(mesh: Triangulation) -> np.ndarray:
    """Return the positions of boundary vertices that lie on a facet without being an end of it."""
    boundary_vertices = np.unique(mesh.facets[:, :2])
    lengths = np.hypot(*mesh.normals.T)
    midpoints = mesh.nodes[mesh.facets[:, 2]]

    # List the pairs of a facet and a vertex within half of the facet's length from its midpoint.
    tree = KDTree(mesh.nodes[boundary_vertices])
    neighbours = tree.query_ball_point(midpoints, (0.5 + _TOUCHING) * lengths)
    facets = np.repeat(np.arange(len(neighbours)), [len(of_facet) for of_facet in neighbours])
    vertices = boundary_vertices[np.concatenate(neighbours).astype(int)]

    # A normal is as long as its facet, so each product is the gap times the facet's length.
    offsets = mesh.nodes[vertices] - midpoints[facets]
    scaled_gaps = np.abs(np.sum(offsets * mesh.normals[facets], axis=1))
    is_touching = scaled_gaps < _TOUCHING * lengths[facets] ** 2
    is_end = (mesh.facets[facets, :2] == vertices[:, None]).any(axis=1)
    return mesh.nodes[vertices[~is_end & is_touching]]


def _find_folds(mesh: Triangulation) -> np.ndarray:
    """Return the midpoints of the edges that have two cells on the same side."""
    # Cells are counter-clockwise, so two on the same side run along the edge in the same direction.
    is_ascending = mesh.cells[:, [1, 2, 0]] < mesh.cells[:, [2, 0, 1]]
    directed_edges = 2 * mesh.cells[:, 3:] + is_ascending
    uses = np.bincount(directed_edges.ravel())
    return mesh.nodes[np.flatnonzero(uses > 1) // 2]


def _find_covered_pieces(mesh: Triangulation) -> np.ndarray:
    """Return a point in each separate piece of a mesh that lies on top of another piece.

    A body that was meshed but not cut out of the fluid is such a piece.
    """
    corners = np.sort(mesh.cells[:, :3])
    # Vertices are sorted by x. Each piece has a vertex with no neighbour to its left, and so none
    # with a lower index. Testing the cells at those vertices tests every piece.
    is_leftmost = ~np.isin(corners[:, 0], corners[:, 1:])
    centres = mesh.nodes[corners[is_leftmost]].mean(axis=1)
    return centres[count_layers(mesh, centres) > 1]
