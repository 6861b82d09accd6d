"""A triangle mesh with its quadratic nodes, in a numbering that depends on its geometry alone."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from hydroenv.geometry.mesh import Label
from hydroenv.runtime.cache import digest, rounded
from hydroenv.runtime.errors import InputError

_EDGE_ENDS = np.array([[1, 2], [2, 0], [0, 1]])  # Edge k is opposite vertex k.


class Triangulation:
    """Velocity lives on all nodes, and pressure on the first `num_vertices` of them.

    Attributes:
        nodes: [node, 2] coordinates: the vertices, sorted by x and y, then the edges' midpoints.
        cells: [cell, 6] nodes: the vertices counter-clockwise, then the midpoint opposite each.
        facets: [facet, 3] nodes of the boundary's edges: start, end and midpoint. The fluid is
            on the left.
        corners, facet_points: [cell or facet, 3, 2] where those lie, also across a periodic seam.
        periods: [period, 2] the shifts that take a periodic mesh onto itself.
        of_cut: The node that each of `cut`'s is.
        facet_cells: The cell of each facet.
        boundaries: The facets under each label.
    """

    def __init__(
        self, points: np.ndarray, triangles: np.ndarray, lines: Mapping[Label, np.ndarray]
    ) -> None:
        used = np.unique(triangles)
        order = used[np.lexsort(points[used].T[::-1])]
        number = np.full(len(points), -1)
        number[order] = np.arange(len(order))
        vertices = points[order] + 0.0  # Makes -0.0 and 0.0 the same bits.
        self.num_vertices = len(vertices)

        triangles = np.unique(np.sort(number[triangles]), axis=0)
        areas = _signed_areas(vertices[triangles])
        if not np.all(np.abs(areas) > 0):
            x, y = vertices[triangles[np.argmin(np.abs(areas)), 0]]
            raise InputError(f"the cell at ({x:g}, {y:g}) has no area")
        triangles[areas < 0] = triangles[areas < 0, ::-1]
        self.areas = np.abs(areas)

        ends = triangles[:, _EDGE_ENDS].reshape(-1, 2)
        keys, first, edges, uses = np.unique(
            self._edge_keys(ends), return_index=True, return_inverse=True, return_counts=True
        )
        self.nodes = np.vstack([vertices, vertices[ends[first]].mean(axis=1)])
        self.cells = np.hstack([triangles, self.num_vertices + edges.reshape(-1, 3)])

        outer = np.flatnonzero(uses == 1)
        self.facets = np.column_stack([ends[first[outer]], self.num_vertices + outer])
        self.facet_cells = first[outer] // 3
        self.corners, self.facet_points = vertices[triangles], self.nodes[self.facets]
        self.periods, self.of_cut = np.empty((0, 2)), np.arange(len(self.nodes))
        self._vertex_of_point, self._keys = number, keys
        self.boundaries = {
            label: np.flatnonzero(np.isin(self.facets[:, 2], self.midpoints(pairs)))
            for label, pairs in lines.items()
        }

    @property
    def cut(self) -> "Triangulation":
        """The mesh as it lies in the plane, with no sides joined."""
        return self

    def nodes_on(self, facets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nodes of some facets, and where on those they lie."""
        nodes, first = np.unique(self.facets[facets], return_index=True)
        return nodes, self.facet_points[facets].reshape(-1, 2)[first]

    def shortest(self, offsets: np.ndarray) -> np.ndarray:
        """[..., 2] offsets, less whole periods."""
        return offsets - np.round(offsets @ np.linalg.pinv(self.periods)) @ self.periods

    def midpoints(self, pairs: np.ndarray) -> np.ndarray:
        """The node between each pair of the points that were given, or -1 if that is no edge."""
        keys = self._edge_keys(self._vertex_of_point[pairs])
        edges = np.searchsorted(self._keys, keys) % len(self._keys)
        return np.where(self._keys[edges] == keys, self.num_vertices + edges, -1)

    def _edge_keys(self, ends: np.ndarray) -> np.ndarray:
        return ends.min(axis=1) * self.num_vertices + ends.max(axis=1)

    @cached_property
    def key(self) -> str:
        """Identifies the geometry and its numbering."""
        return digest(self.nodes, self.cells)

    @cached_property
    def rounded_key(self) -> str:
        """Identifies them whatever the last bits, in which machines' sines and cosines differ."""
        return digest(rounded(self.nodes), self.cells, rounded(self.periods))

    @cached_property
    def gradients(self) -> np.ndarray:
        """[cell, 3, 2] gradients of the barycentric coordinates."""
        ends = self.corners[:, _EDGE_ENDS]
        return -_turn_right(ends[:, :, 1] - ends[:, :, 0]) / (2 * self.areas[:, None, None])

    @property
    def quarters(self) -> np.ndarray:
        """[4 cells, 3] linear triangles on all the nodes, for drawing."""
        return self.cells[:, [[0, 5, 4], [1, 3, 5], [2, 4, 3], [3, 4, 5]]].reshape(-1, 3)

    @cached_property
    def normals(self) -> np.ndarray:
        """[facet, 2] normals that point out of the fluid, each as long as its facet."""
        return _turn_right(self.facet_points[:, 1] - self.facet_points[:, 0])

    def crossing_rate(self, velocity: np.ndarray) -> float:
        """The fastest change of a barycentric coordinate along a velocity; times dt, its CFL."""
        if velocity.ndim == 3:  # In any of a span's planes.
            return np.max([self.crossing_rate(plane) for plane in np.moveaxis(velocity, -1, 0)])
        return np.abs(np.einsum("cnd,ckd->cnk", velocity[self.cells], self.gradients)).max()


def _turn_right(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., ::-1] * (1, -1)


def _signed_areas(corners: np.ndarray) -> np.ndarray:
    a, b = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    return (a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2
