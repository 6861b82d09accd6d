"""Linear measurements of the flow, as the rows of sparse matrices.

A matrix for the velocity acts on its values in the order u0, v0, u1, v1, ... of the nodes.
"""

from itertools import chain
from typing import Self

import numpy as np
from scipy.sparse import csr_array, eye_array, kron, vstack
from scipy.spatial import KDTree

from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError

_NEXT, _LAST = [1, 2, 0], [2, 0, 1]
_ON_EDGE = 1e-5  # A point this far outside a cell, as a share of its height, counts as on it.


class Points:
    """Points in a mesh. At one that several cells share, a value is the mean of theirs.

    Attributes:
        in_fluid: Whether each point is. The rows of the others are zero.
    """

    def __init__(self, mesh: Triangulation, points: np.ndarray) -> None:
        self._mesh, self._points, self.count = mesh, points, len(points)
        corners = mesh.nodes[mesh.cells[:, :3]]
        centres, finite = corners.mean(axis=1), np.flatnonzero((np.abs(points) < 1e100).all(axis=1))
        radii = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1) * (1 + 9 * _ON_EDGE)
        near = KDTree(points[finite]).query_ball_point(centres, radii)
        cells = np.repeat(np.arange(len(near)), [len(some) for some in near])
        rows = finite[np.fromiter(chain.from_iterable(near), dtype=int)]
        coordinates = _barycentric(mesh, cells, points[rows])
        inside = coordinates.min(axis=1) >= -_ON_EDGE
        self._rows, self._cells, self._coordinates = (
            rows[inside],
            cells[inside],
            coordinates[inside],
        )
        counts = np.bincount(self._rows, minlength=self.count)
        self.in_fluid, self._shares = counts > 0, 1 / counts[self._rows, None]

    def require_fluid(self, noun: str) -> Self:
        if not self.in_fluid.all():
            x, y = self._points[self.in_fluid.argmin()]
            raise InputError(
                f"The {noun} at ({x:g}, {y:g}) is not in the fluid: it is inside a body or outside "
                "the domain."
            )
        return self

    def velocity(self) -> csr_array:
        """Rows for u and v at each point in turn."""
        return csr_array(kron(self.quadratic(), eye_array(2), format="csr"))

    def quadratic(self) -> csr_array:
        """Rows for any scalar that is given at the nodes."""
        b = self._coordinates
        values = np.hstack([b * (2 * b - 1), 4 * b[:, _NEXT] * b[:, _LAST]])
        return self._matrix(values, self._mesh.cells[self._cells], len(self._mesh.nodes))

    def pressure(self) -> csr_array:
        vertices = self._mesh.cells[self._cells, :3]
        return self._matrix(self._coordinates, vertices, self._mesh.num_vertices)

    def vorticity(self) -> csr_array:
        """Rows for dv/dx - du/dy."""
        gradients = _basis_gradients(self._mesh, self._cells, self._coordinates)
        values = (gradients[..., ::-1] * (-1, 1)).reshape(-1, 12)
        return self._matrix(values, _unknowns(self._mesh, self._cells), self._mesh.nodes.size)

    def _matrix(self, values: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
        rows = np.repeat(self._rows, values.shape[1])
        entries = (self._shares * values).ravel(), (rows, columns.ravel())
        return csr_array(entries, shape=(self.count, width))


def force_rows(bodies: np.ndarray) -> csr_array:
    """Each body's drag and then each one's lift, as coefficients, from the forces at its nodes."""
    return csr_array(vstack([kron(csr_array(2.0 * bodies), axis[None]) for axis in np.eye(2)]))


def shear_row(mesh: Triangulation, facets: np.ndarray) -> csr_array:
    """The integral over facets of d(u.t)/dn: n points into the fluid, which is left of t."""
    cells, inward = mesh.facet_cells[facets], -mesh.normals[facets]
    tangents = inward[:, ::-1] * (1, -1) / np.hypot(*inward.T)[:, None]
    # The integrand is linear along a facet, so its midpoint gives the integral.
    midpoints = _barycentric(mesh, cells, mesh.nodes[mesh.facets[facets, 2]])
    values = np.einsum("fnd,fd,fc->fnc", _basis_gradients(mesh, cells, midpoints), inward, tangents)
    columns = _unknowns(mesh, cells).ravel()
    return csr_array((values.ravel(), (0 * columns, columns)), shape=(1, mesh.nodes.size))


def _barycentric(mesh: Triangulation, cells: np.ndarray, points: np.ndarray) -> np.ndarray:
    offsets = points - mesh.nodes[mesh.cells[cells, 0]]
    return np.einsum("ckd,cd->ck", mesh.gradients[cells], offsets) + np.array([1, 0, 0])


def _basis_gradients(mesh: Triangulation, cells: np.ndarray, barycentric: np.ndarray) -> np.ndarray:
    """[point, 6, 2] gradients of the quadratic basis functions."""
    b, g = barycentric[..., None], mesh.gradients[cells]
    return np.hstack([(4 * b - 1) * g, 4 * (b[:, _NEXT] * g[:, _LAST] + b[:, _LAST] * g[:, _NEXT])])


def _unknowns(mesh: Triangulation, cells: np.ndarray) -> np.ndarray:
    return (2 * mesh.cells[cells, :, None] + np.arange(2)).reshape(-1, 12)
