"""Integrals along the boundary."""

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.sampling import barycentric, basis_gradients
from hydroenv.geometry.triangulation import Triangulation


class Edges:
    """Some facets at the points of Gauss's rule, facet after facet.

    Attributes:
        weight: [point]
        normal, tangent: [point, 2] out of the fluid, and along the boundary with it on the left.
        value, across, along: [point, node] a quadratic function, and its slopes in those ways.
        linear: [point, vertex] a linear function.
    """

    def __init__(self, mesh: Triangulation, facets: np.ndarray, points: int = 3) -> None:
        roots, weights = np.polynomial.legendre.leggauss(points)
        self.facets = np.repeat(facets, points)
        s = np.tile((1 + roots) / 2, len(facets))[:, None]
        nodes, cells = mesh.facets[self.facets], mesh.facet_cells[self.facets]
        start, end = mesh.facet_points[self.facets, :2].transpose(1, 0, 2)
        lengths = np.hypot(*(end - start).T)[:, None]
        self.points, self.weight = start + s * (end - start), np.tile(weights / 2, len(facets))
        self.weight = self.weight * lengths[:, 0]
        self.normal, self.tangent = mesh.normals[self.facets] / lengths, (end - start) / lengths

        def rows(values: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
            where = np.repeat(np.arange(len(s)), values.shape[1]), columns.ravel()
            return csr_array((values.ravel(), where), shape=(len(s), width))

        count = len(mesh.nodes)
        self.linear = rows(np.hstack([1 - s, s]), nodes[:, :2], mesh.num_vertices)
        shapes = (1 - s) * (1 - 2 * s), s * (2 * s - 1), 4 * s * (1 - s)
        self.value = rows(np.hstack(shapes), nodes, count)
        self.along = rows(np.hstack([4 * s - 3, 4 * s - 1, 4 - 8 * s]) / lengths, nodes, count)
        gradients = basis_gradients(mesh, cells, barycentric(mesh, cells, self.points))
        self.across = rows((gradients @ self.normal[..., None])[..., 0], mesh.cells[cells], count)


def dotted(vectors: np.ndarray, scalar: csr_array) -> csr_array:
    """[point, value] rows that dot `vectors[point, 2]` with an operator on u and on v."""
    entries = scalar.tocoo()
    where = np.repeat(entries.row, 2), (2 * entries.col[:, None] + np.arange(2)).ravel()
    values = entries.data[:, None] * vectors[entries.row]
    return csr_array((values.ravel(), where), shape=(scalar.shape[0], 2 * scalar.shape[1]))
