"""Linear measurements of the flow, as the rows of sparse matrices.

A matrix for the velocity acts on its values in the order u0, v0, u1, v1, ... of the nodes.
"""

from itertools import chain, product

import numpy as np
from scipy.sparse import csr_array, eye_array, kron
from scipy.spatial import KDTree

from hydroenv.fem.operators import cell_unknowns
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError

_NEXT, _LAST = [1, 2, 0], [2, 0, 1]
_ON_EDGE = 1e-5  # A point this far outside a cell, as a share of its height, counts as on it.
_SHARPEST_BEND = 0.6  # In radians, from one facet to the next. Sharper ones are corners.


class Points:
    """Points in a mesh. At one that several cells share, a value is the mean of theirs.

    Attributes:
        in_fluid: Whether each point is. The rows of the others are zero.
    """

    def __init__(self, mesh: Triangulation, points: np.ndarray) -> None:
        self._mesh, self.count = mesh, len(points)
        rows, *_ = found = _located(mesh, points, (np.abs(points) < 1e100).all(axis=1))
        # A point on a seam lies in the cells on both of its sides.
        shifts = np.array([*product([0, -1, 1], repeat=len(mesh.periods))]) @ mesh.periods
        is_found = np.isin(np.arange(self.count), rows)
        images = [_located(mesh, points + shift, is_found) for shift in shifts[1:]]
        self._rows, self._cells, self._coordinates = map(
            np.concatenate, zip(found, *images, strict=True)
        )
        counts = np.bincount(self._rows, minlength=self.count)
        self.in_fluid, self._shares = counts > 0, 1 / counts[self._rows, None]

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
        gradients = basis_gradients(self._mesh, self._cells, self._coordinates)
        values = (gradients[..., ::-1] * (-1, 1)).reshape(-1, 12)
        return self._matrix(
            values, cell_unknowns(self._mesh, 12)[self._cells], self._mesh.nodes.size
        )

    def slope(self, axis: int) -> csr_array:
        """Rows for a scalar's derivative along x or y."""
        values = basis_gradients(self._mesh, self._cells, self._coordinates)[..., axis]
        return self._matrix(values, self._mesh.cells[self._cells], len(self._mesh.nodes))

    def _matrix(self, values: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
        rows = np.repeat(self._rows, values.shape[1])
        entries = (self._shares * values).ravel(), (rows, columns.ravel())
        return csr_array(entries, shape=(self.count, width))


def in_fluid(mesh: Triangulation, points: np.ndarray, noun: str) -> Points:
    """Points that must all be in the fluid. One that was meant to be on a wall is moved onto it."""
    found = Points(mesh, points)
    if found.in_fluid.all():
        return found
    moved = points.copy()
    for i in np.flatnonzero(~found.in_fluid):
        moved[i] = _on_boundary(mesh.cut, points[i], noun)
    return Points(mesh, moved)


def _located(mesh: Triangulation, points: np.ndarray, wanted: np.ndarray) -> list[np.ndarray]:
    """For each cell that a wanted point is in: the point, the cell, and the coordinates."""
    centres = mesh.corners.mean(axis=1)
    radii = np.linalg.norm(mesh.corners - centres[:, None], axis=2).max(axis=1) * (1 + 9 * _ON_EDGE)
    near = KDTree(points[wanted]).query_ball_point(centres, radii)
    cells = np.repeat(np.arange(len(near)), [len(some) for some in near])
    rows = np.flatnonzero(wanted)[np.fromiter(chain.from_iterable(near), dtype=int)]
    coordinates = barycentric(mesh, cells, points[rows])
    inside = coordinates.min(axis=1) >= -_ON_EDGE
    return [rows[inside], cells[inside], coordinates[inside]]


def _on_boundary(mesh: Triangulation, point: np.ndarray, noun: str) -> np.ndarray:
    """The nearest point of the boundary, if rounding to three digits explains the distance, or a
    curved wall that bulges out past its facets."""
    if (np.abs(point) < 1e100).all():
        start, end = mesh.facet_points[:, 0], mesh.facet_points[:, 1]
        sides = end - start
        shares = ((point - start) * sides).sum(axis=1) / np.square(sides).sum(axis=1)
        feet = start + shares.clip(0, 1)[:, None] * sides
        facet = np.hypot(*(feet - point).T).argmin()

        rounding = np.hypot(*0.005 * 10 ** np.floor(np.log10(np.maximum(np.abs(point), 0.1))))
        (x, y), before, after = sides[facet], *mesh.facets[facet, :2]
        earlier, later = sides[mesh.facets[:, 1] == before][0], sides[mesh.facets[:, 0] == after][0]
        # The lesser of its two turns, as the other may be a corner.
        turn = np.angle([complex(x, y) / complex(*earlier), complex(*later) / complex(x, y)]).min()
        bulge = np.hypot(x, y) * turn / 4 if 0 < turn < _SHARPEST_BEND else 0
        if np.hypot(*(feet[facet] - point)) <= rounding + bulge:
            return feet[facet]
    raise InputError(
        f"The {noun} at ({point[0]:g}, {point[1]:g}) is not in the fluid: it is inside a body or "
        "outside the domain."
    )


def barycentric(mesh: Triangulation, cells: np.ndarray, points: np.ndarray) -> np.ndarray:
    offsets = points - mesh.corners[cells, 0]
    return np.einsum("ckd,cd->ck", mesh.gradients[cells], offsets) + np.array([1, 0, 0])


def basis_gradients(mesh: Triangulation, cells: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """[point, 6, 2] gradients of the quadratic basis functions."""
    b, g = coordinates[..., None], mesh.gradients[cells]
    return np.hstack([(4 * b - 1) * g, 4 * (b[:, _NEXT] * g[:, _LAST] + b[:, _LAST] * g[:, _NEXT])])
