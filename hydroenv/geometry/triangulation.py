"""The solver's mesh: triangles with quadratic nodes, numbered by their geometry alone."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from hydroenv.geometry.mesh import Label
from hydroenv.runtime.cache import digest, rounded
from hydroenv.runtime.errors import InputError

_EDGE_ENDS = np.array([[1, 2], [2, 0], [0, 1]])  # Edge k is opposite vertex k.


class Triangulation:
    """A mesh of triangles, with a node at each vertex and at the midpoint of each edge.

    Velocity is stored at all nodes, and pressure at the vertices. A facet is an edge on the
    boundary. The numbering does not depend on the order of the points and triangles passed in.

    Args:
        points: [point, 2] coordinates. Points that no triangle uses are dropped.
        triangles: [triangle, 3] indices into `points`.
        lines: For each boundary, its edges as [edge, 2] indices into `points`.

    Attributes:
        nodes: [node, 2] coordinates: the vertices, sorted by x and y, then the edges' midpoints.
        num_vertices: The number of vertices.
        cells: [cell, 6] nodes: the vertices counter-clockwise, then the midpoint opposite each.
        areas: [cell] areas.
        corners: [cell, 3, 2] coordinates of each cell's vertices. Unlike `nodes[cells]`, these are
            also right for a cell at a periodic boundary.
        facets: [facet, 3] nodes: start, end and midpoint. The fluid is on the left.
        facet_points: [facet, 3, 2] coordinates of each facet's nodes, also right at a periodic
            boundary.
        facet_cells: [facet] the cell that each facet belongs to.
        boundaries: The indices of the facets of each boundary.
        periods: [period, 2] the shifts that map a periodic mesh onto itself.
        node_of_cut_node: [cut node] the index in this mesh of each node of `cut`.
    """

    def __init__(
        self, points: np.ndarray, triangles: np.ndarray, lines: Mapping[Label, np.ndarray]
    ) -> None:
        vertices, self._vertex_of_point = _sort_vertices(points, triangles)
        self.num_vertices = len(vertices)
        triangles, self.areas = _sort_and_orient(vertices, self._vertex_of_point[triangles])
        self.corners = vertices[triangles]

        # Row 3 * c + k holds the two vertices of edge k of cell c. An inner edge has two rows.
        ends = triangles[:, _EDGE_ENDS].reshape(-1, 2)
        self._sorted_edge_keys, first_row, edge_of_row, cells_per_edge = np.unique(
            self._edge_keys(ends), return_index=True, return_inverse=True, return_counts=True
        )
        midpoints = vertices[ends[first_row]].mean(axis=1)
        self.nodes = np.vstack([vertices, midpoints])
        self.cells = np.hstack([triangles, self.num_vertices + edge_of_row.reshape(-1, 3)])

        boundary_edges = np.flatnonzero(cells_per_edge == 1)
        boundary_rows = first_row[boundary_edges]
        self.facets = np.column_stack([ends[boundary_rows], self.num_vertices + boundary_edges])
        self.facet_cells = boundary_rows // 3
        self.facet_points = self.nodes[self.facets]
        self.boundaries = {
            label: np.flatnonzero(np.isin(self.facets[:, 2], self.midpoints(pairs)))
            for label, pairs in lines.items()
        }

        self.periods = np.empty((0, 2))
        self.node_of_cut_node = np.arange(len(self.nodes))

    @property
    def cut(self) -> "Triangulation":
        """The mesh as it lies in the plane, with no boundaries joined."""
        return self

    def nodes_on(self, facets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct nodes of some facets, and their [node, 2] positions on the facets."""
        nodes, first_use = np.unique(self.facets[facets], return_index=True)
        return nodes, self.facet_points[facets].reshape(-1, 2)[first_use]

    def shortest(self, offsets: np.ndarray) -> np.ndarray:
        """Return [..., 2] offsets minus the nearest whole number of each period."""
        num_periods = np.round(offsets @ np.linalg.pinv(self.periods))
        return offsets - num_periods @ self.periods

    def midpoints(self, pairs: np.ndarray) -> np.ndarray:
        """Return the midpoint node of each pair of points, or -1 if the pair is not an edge.

        Args:
            pairs: [pair, 2] indices into the `points` that the mesh was made from.
        """
        keys = self._edge_keys(self._vertex_of_point[pairs])
        edges = np.searchsorted(self._sorted_edge_keys, keys) % len(self._sorted_edge_keys)
        is_edge = self._sorted_edge_keys[edges] == keys
        return np.where(is_edge, self.num_vertices + edges, -1)

    def _edge_keys(self, ends: np.ndarray) -> np.ndarray:
        """Return one integer for each of [edge, 2] pairs of vertices, whatever its direction."""
        return ends.min(axis=1) * self.num_vertices + ends.max(axis=1)

    @cached_property
    def key(self) -> str:
        """A cache key for the geometry and its numbering."""
        return digest(self.nodes, self.cells)

    @cached_property
    def rounded_key(self) -> str:
        """A cache key for the geometry, numbering and periods that ignores the last bits.

        Machines' sines and cosines differ in those bits.
        """
        return digest(rounded(self.nodes), self.cells, rounded(self.periods))

    @cached_property
    def gradients(self) -> np.ndarray:
        """The [cell, 3, 2] gradients of each cell's barycentric coordinates."""
        ends = self.corners[:, _EDGE_ENDS]
        outward_normals = _turn_right(ends[:, :, 1] - ends[:, :, 0])
        return -outward_normals / (2 * self.areas[:, None, None])

    @property
    def quarters(self) -> np.ndarray:
        """The [4 * cells, 3] nodes of linear triangles that quarter each cell, for drawing."""
        return self.cells[:, [[0, 5, 4], [1, 3, 5], [2, 4, 3], [3, 4, 5]]].reshape(-1, 3)

    @cached_property
    def normals(self) -> np.ndarray:
        """The [facet, 2] normals that point out of the fluid, each as long as its facet."""
        return _turn_right(self.facet_points[:, 1] - self.facet_points[:, 0])

    def crossing_rate(self, velocity: np.ndarray) -> float:
        """Return the largest rate at which a velocity crosses a cell.

        The rate is max |u . grad(lambda)| over each cell's nodes and barycentric coordinates
        lambda. Multiplied by dt, this is the CFL number.

        Args:
            velocity: A [node, 2] array, or [node, 2, plane] for the planes of a span.
        """
        if velocity.ndim == 3:
            return np.max([self.crossing_rate(plane) for plane in np.moveaxis(velocity, -1, 0)])
        return np.abs(np.einsum("cnd,ckd->cnk", velocity[self.cells], self.gradients)).max()


def _sort_vertices(points: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sort the points that the triangles use by x, and then by y.

    Returns:
        The [vertex, 2] coordinates, and the vertex of each point, which is -1 if it is unused.
    """
    used_points = np.unique(triangles)
    order = used_points[np.lexsort(points[used_points].T[::-1])]
    vertex_of_point = np.full(len(points), -1)
    vertex_of_point[order] = np.arange(len(order))
    vertices = points[order] + 0.0  # Adding 0.0 turns -0.0 into 0.0.
    return vertices, vertex_of_point


def _sort_and_orient(vertices: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the triangles sorted, counter-clockwise and without duplicates, and their areas."""
    triangles = np.unique(np.sort(triangles), axis=0)
    signed_areas = _signed_areas(vertices[triangles])
    areas = np.abs(signed_areas)
    if not np.all(areas > 0):
        x, y = vertices[triangles[np.argmin(areas), 0]]
        raise InputError(f"the cell at ({x:g}, {y:g}) has no area")
    is_clockwise = signed_areas < 0
    triangles[is_clockwise] = triangles[is_clockwise, ::-1]
    return triangles, areas


def _turn_right(vectors: np.ndarray) -> np.ndarray:
    """Rotate [..., 2] vectors clockwise by a right angle."""
    return vectors[..., ::-1] * (1, -1)


def _signed_areas(corners: np.ndarray) -> np.ndarray:
    """Return the areas of [triangle, 3, 2] corners, negative where the corners run clockwise."""
    a = corners[:, 1] - corners[:, 0]
    b = corners[:, 2] - corners[:, 0]
    return (a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2
