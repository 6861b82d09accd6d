"""Integrals along the boundary."""

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.sampling import barycentric, basis_gradients
from hydroenv.geometry.triangulation import Triangulation


class Edges:
    """The Gauss quadrature points of some facets, ordered facet by facet.

    Args:
        points: The number of points on each facet.

    Attributes:
        facets: [point] the facet of each point.
        points: [point, 2] the coordinates.
        weight: [point] the quadrature weight, which includes the facet's length.
        normal: [point, 2] the unit normal out of the fluid.
        tangent: [point, 2] the unit tangent, which has the fluid on its left.
        value: [point, node] the matrix that evaluates a quadratic function.
        across: [point, node] the matrix of a quadratic function's derivative along the normal.
        along: [point, node] the matrix of a quadratic function's derivative along the tangent.
        linear: [point, vertex] the matrix that evaluates a linear function.
    """

    def __init__(self, mesh: Triangulation, facets: np.ndarray, points: int = 3) -> None:
        roots, gauss_weights = np.polynomial.legendre.leggauss(points)
        self.facets = np.repeat(facets, points)
        # s goes from 0 at a facet's start to 1 at its end.
        s = np.tile((1 + roots) / 2, len(facets))[:, None]
        start, end = mesh.facet_points[self.facets, :2].transpose(1, 0, 2)
        chords = end - start
        lengths = np.hypot(*chords.T)[:, None]
        self.points = start + s * chords
        self.weight = np.tile(gauss_weights / 2, len(facets)) * lengths[:, 0]
        self.normal = mesh.normals[self.facets] / lengths
        self.tangent = chords / lengths

        nodes = mesh.facets[self.facets]
        num_nodes = len(mesh.nodes)
        linear_basis = np.hstack([1 - s, s])
        quadratic_basis = np.hstack([(1 - s) * (1 - 2 * s), s * (2 * s - 1), 4 * s * (1 - s)])
        tangential_derivatives = np.hstack([4 * s - 3, 4 * s - 1, 4 - 8 * s]) / lengths
        self.linear = _sparse_rows(linear_basis, nodes[:, :2], mesh.num_vertices)
        self.value = _sparse_rows(quadratic_basis, nodes, num_nodes)
        self.along = _sparse_rows(tangential_derivatives, nodes, num_nodes)

        cells = mesh.facet_cells[self.facets]
        gradients = basis_gradients(mesh, cells, barycentric(mesh, cells, self.points))
        normal_derivatives = (gradients @ self.normal[..., None])[..., 0]
        self.across = _sparse_rows(normal_derivatives, mesh.cells[cells], num_nodes)


def dotted(vectors: np.ndarray, scalar: csr_array) -> csr_array:
    """Return the matrix that applies an operator to u and v, and dots the result with vectors.

    Args:
        vectors: [point, 2] one vector for each point.
        scalar: [point, node] an operator on a scalar field, such as `Edges.value`.

    Returns:
        [point, value] a matrix on the velocity's values u0, v0, u1, v1, ...
    """
    num_points, num_nodes = scalar.shape
    entries = scalar.tocoo()
    rows = np.repeat(entries.row, 2)
    columns = (2 * entries.col[:, None] + np.arange(2)).ravel()
    values = entries.data[:, None] * vectors[entries.row]
    return csr_array((values.ravel(), (rows, columns)), shape=(num_points, 2 * num_nodes))


def _sparse_rows(values: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
    """Return the matrix whose row i holds `values[i]` in the columns `columns[i]`."""
    num_rows, entries_per_row = values.shape
    rows = np.repeat(np.arange(num_rows), entries_per_row)
    return csr_array((values.ravel(), (rows, columns.ravel())), shape=(num_rows, width))
