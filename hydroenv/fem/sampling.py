"""Linear measurements of the flow at points, as the rows of sparse matrices.

A matrix for the velocity acts on its nodal values in the order u0, v0, u1, v1, ...
"""

from itertools import chain, product
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, kron
from scipy.spatial import KDTree

from hydroenv.fem.operators import cell_unknowns
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError

# The vertices at which the edge opposite each of a cell's vertices starts and ends.
_EDGE_STARTS = [1, 2, 0]
_EDGE_ENDS = [2, 0, 1]
# A point counts as in a cell if it is outside by at most this fraction of the cell's height.
_CELL_TOLERANCE = 1e-5
_SHARPEST_BEND = 0.6  # In radians, from one facet to the next. A sharper turn is a corner.
_MAX_COORDINATE = 1e100  # A point with a larger coordinate, or a NaN, is not searched for.


class Points:
    """Points located in a mesh. Where several cells share a point, its value is their mean.

    Attributes:
        count: The number of points.
        in_fluid: [point] whether each point is in the fluid. The other points' rows are zero.
    """

    def __init__(self, mesh: Triangulation, points: np.ndarray) -> None:
        self._mesh = mesh
        self.count = len(points)
        is_searchable = (np.abs(points) < _MAX_COORDINATE).all(axis=1)
        direct_hits = _locate(mesh, points, is_searchable)
        is_in_mesh = np.isin(np.arange(self.count), direct_hits.points)

        # A point on a periodic seam lies in the cells on both sides of the seam.
        multiples = np.array(list(product([0, -1, 1], repeat=len(mesh.periods))))
        shifts = multiples @ mesh.periods
        all_hits = [direct_hits]
        for shift in shifts[1:]:
            all_hits.append(_locate(mesh, points + shift, is_in_mesh))
        self._rows = np.concatenate([hits.points for hits in all_hits])
        self._cells = np.concatenate([hits.cells for hits in all_hits])
        self._coordinates = np.concatenate([hits.coordinates for hits in all_hits])

        cells_per_point = np.bincount(self._rows, minlength=self.count)
        self.in_fluid = cells_per_point > 0
        self._weights = 1 / cells_per_point[self._rows, None]

    def velocity(self) -> csr_array:
        """Return the matrix that gives u and v at one point after another."""
        return csr_array(kron(self.quadratic(), eye_array(2), format="csr"))

    def quadratic(self) -> csr_array:
        """Return the [point, node] matrix that evaluates a quadratic scalar field."""
        b = self._coordinates
        vertex_basis = b * (2 * b - 1)
        midpoint_basis = 4 * b[:, _EDGE_STARTS] * b[:, _EDGE_ENDS]
        values = np.hstack([vertex_basis, midpoint_basis])
        return self._matrix(values, self._mesh.cells[self._cells], len(self._mesh.nodes))

    def pressure(self) -> csr_array:
        """Return the [point, vertex] matrix that evaluates the pressure."""
        vertices = self._mesh.cells[self._cells, :3]
        return self._matrix(self._coordinates, vertices, self._mesh.num_vertices)

    def vorticity(self) -> csr_array:
        """Return the [point, velocity value] matrix of the vorticity dv/dx - du/dy."""
        gradients = basis_gradients(self._mesh, self._cells, self._coordinates)
        values = (gradients[..., ::-1] * (-1, 1)).reshape(-1, 12)
        columns = cell_unknowns(self._mesh, 12)[self._cells]
        return self._matrix(values, columns, self._mesh.nodes.size)

    def slope(self, axis: int) -> csr_array:
        """Return the [point, node] matrix of a scalar's derivative along x (0) or y (1)."""
        values = basis_gradients(self._mesh, self._cells, self._coordinates)[..., axis]
        return self._matrix(values, self._mesh.cells[self._cells], len(self._mesh.nodes))

    def _matrix(self, values: np.ndarray, columns: np.ndarray, width: int) -> csr_array:
        """Return the matrix whose row for a point is the mean of the rows from its cells."""
        rows = np.repeat(self._rows, values.shape[1])
        entries = (self._weights * values).ravel()
        return csr_array((entries, (rows, columns.ravel())), shape=(self.count, width))


def in_fluid(mesh: Triangulation, points: np.ndarray, noun: str, length: float = 1) -> Points:
    """Locate points that must all be in the fluid. A point just inside a wall is moved onto it.

    Args:
        noun: The word for a point in the error message.
        length: The reference length in the user's units, in which the user wrote the points.

    Raises:
        InputError: If a point is clearly outside the fluid.
    """
    located = Points(mesh, points)
    if located.in_fluid.all():
        return located
    moved = points.copy()
    for i in np.flatnonzero(~located.in_fluid):
        moved[i] = _snap_to_boundary(mesh.cut, points[i], noun, length)
    return Points(mesh, moved)


class _Hits(NamedTuple):
    """Pairs of a point and a cell that contains it.

    Attributes:
        points: [hit] the index of the point.
        cells: [hit] the index of the cell.
        coordinates: [hit, 3] the point's barycentric coordinates in the cell.
    """

    points: np.ndarray
    cells: np.ndarray
    coordinates: np.ndarray


def _locate(mesh: Triangulation, points: np.ndarray, is_wanted: np.ndarray) -> _Hits:
    """Find all the cells that contain each of the wanted points."""
    centres = mesh.corners.mean(axis=1)
    corner_distances = np.linalg.norm(mesh.corners - centres[:, None], axis=2)
    radii = corner_distances.max(axis=1) * (1 + 9 * _CELL_TOLERANCE)
    candidates_by_cell = KDTree(points[is_wanted]).query_ball_point(centres, radii)

    counts = [len(candidates) for candidates in candidates_by_cell]
    cells = np.repeat(np.arange(len(counts)), counts)
    among_wanted = np.fromiter(chain.from_iterable(candidates_by_cell), dtype=int)
    indices = np.flatnonzero(is_wanted)[among_wanted]
    coordinates = barycentric(mesh, cells, points[indices])
    is_inside = coordinates.min(axis=1) >= -_CELL_TOLERANCE
    return _Hits(indices[is_inside], cells[is_inside], coordinates[is_inside])


def _snap_to_boundary(
    mesh: Triangulation, point: np.ndarray, noun: str, length: float
) -> np.ndarray:
    """Return the boundary's nearest point to a point that was meant to be on the boundary.

    Two things may explain the distance: coordinates that were rounded to three digits, and a
    curved wall that bulges past its straight facets.

    Raises:
        InputError: If the distance is larger than these explain.
    """
    if (np.abs(point) < _MAX_COORDINATE).all():
        starts = mesh.facet_points[:, 0]
        chords = mesh.facet_points[:, 1] - starts
        fractions = ((point - starts) * chords).sum(axis=1) / np.square(chords).sum(axis=1)
        nearest_points = starts + fractions.clip(0, 1)[:, None] * chords
        distances = np.hypot(*(nearest_points - point).T)
        facet = distances.argmin()

        exponents = np.floor(np.log10(length * np.maximum(np.abs(point), 0.1)))
        rounding_error = np.hypot(*(0.005 * 10**exponents)) / length
        if distances[facet] <= rounding_error + _bulge(mesh, chords, facet):
            return nearest_points[facet]
    x, y = length * point
    raise InputError(
        f"The {noun} at ({x:g}, {y:g}) is not in the fluid: it is inside a body or "
        "outside the domain."
    )


def _bulge(mesh: Triangulation, chords: np.ndarray, facet: int) -> float:
    """Return how far outside the mesh a curved wall may lie, at one of its straight facets.

    A wall around the fluid bulges past its facets. A body's wall passes behind the vertices if they
    are placed so that the polygon has the body's area.

    Args:
        chords: [facet, 2] the vector from each facet's start to its end.
    """
    start, end = mesh.facets[facet, :2]
    previous = complex(*chords[mesh.facets[:, 1] == start][0])
    current = complex(*chords[facet])
    following = complex(*chords[mesh.facets[:, 0] == end][0])
    turns = np.angle([current / previous, following / current])
    # Take the lesser of the facet's two turns, as the other may be a corner.
    turn = np.abs(turns).min()
    if turns.prod() <= 0 or turn >= _SHARPEST_BEND:
        return 0
    is_on_body = turns[0] < 0
    return abs(current) * turn / (8 if is_on_body else 4)


def barycentric(mesh: Triangulation, cells: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return [point, 3] each point's barycentric coordinates in its entry of `cells`."""
    offsets = points - mesh.corners[cells, 0]
    return np.einsum("ckd,cd->ck", mesh.gradients[cells], offsets) + np.array([1, 0, 0])


def basis_gradients(mesh: Triangulation, cells: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """Return [point, 6, 2] the quadratic basis functions' gradients at barycentric coordinates."""
    b = coordinates[..., None]
    grad_b = mesh.gradients[cells]
    of_vertices = (4 * b - 1) * grad_b
    of_midpoints = 4 * (
        b[:, _EDGE_STARTS] * grad_b[:, _EDGE_ENDS] + b[:, _EDGE_ENDS] * grad_b[:, _EDGE_STARTS]
    )
    return np.hstack([of_vertices, of_midpoints])
