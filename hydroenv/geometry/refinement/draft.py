"""A refined mesh while it is being made, and moving its boundary."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from hydroenv.geometry.refinement.loops import Loop
from hydroenv.geometry.triangulation import Triangulation

_STILL = 1e-9  # A point that would move by less than this share of its old edge stays put.
_REACH = 3  # The inner points within this many old edges of a moving wall make room for it.
_DIGITS = 12  # Of a moved point. Machines differ in the last bits, which decide the numbering.


class Ring(NamedTuple):
    """The new points on one loop of the old mesh's boundary.

    Attributes:
        points: The points' indices, in their order along the loop.
        positions: Each point's position along the loop, counted in the old edges.
    """

    loop: Loop
    points: np.ndarray
    positions: np.ndarray

    @property
    def old_edges(self) -> np.ndarray:
        """The index in the loop of the old edge at the middle of each new edge."""
        num_edges = len(self.loop.facets)
        steps = (np.roll(self.positions, -1) - self.positions) % num_edges
        return (self.positions + steps / 2).astype(int) % num_edges


class Draft(NamedTuple):
    """New cells, and their relation to the old mesh's boundary.

    Attributes:
        points: [point, 2] coordinates.
        triangles: [triangle, 3] points, counter-clockwise.
    """

    points: np.ndarray
    triangles: np.ndarray
    rings: Sequence[Ring]

    def with_boundary_at(self, polygons: Sequence[np.ndarray]) -> Self:
        """Return the draft with each ring's points moved, and with the inner points making room.

        A boundary layer's cells can be thinner than the wall's shift. So the shifts are continued
        into the mesh by Laplace's equation, in which small cells are the stiffest.

        Args:
            polygons: For each ring, [point, 2] the new coordinates of its points.
        """
        on_boundary = np.concatenate([ring.points for ring in self.rings])
        old_lengths = np.concatenate([ring.loop.lengths[ring.old_edges] for ring in self.rings])
        boundary_shifts = np.vstack(polygons) - self.points[on_boundary]
        moves = np.hypot(*boundary_shifts.T) > _STILL * old_lengths
        if not moves.any():
            return self
        shifts = np.zeros(self.points.shape)
        shifts[on_boundary[moves]] = boundary_shifts[moves]

        distances, nearest = KDTree(self.points[on_boundary[moves]]).query(self.points)
        is_free = distances < _REACH * old_lengths[moves][nearest]
        is_free[on_boundary] = False
        if is_free.any():
            rows = _stiffness(self.points, self.triangles)[is_free]
            factors = splu(rows[:, is_free].tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0)
            shifts[is_free] = factors.solve(-(rows @ shifts))
        decimals = _DIGITS - int(np.ceil(np.log10(np.ptp(self.points, axis=0).max())))
        moved = np.round(self.points + shifts, decimals)
        return self._replace(points=np.where(shifts == 0, self.points, moved))

    def finished(self, old_mesh: Triangulation) -> Triangulation:
        """Return the mesh, in which each edge belongs to the boundaries of its old edge."""
        starts = np.concatenate([ring.points for ring in self.rings])
        ends = np.concatenate([np.roll(ring.points, -1) for ring in self.rings])
        edges = np.column_stack([starts, ends])
        old_facets = np.concatenate([ring.loop.facets[ring.old_edges] for ring in self.rings])
        lines = {
            label: edges[np.isin(old_facets, facets)]
            for label, facets in old_mesh.boundaries.items()
        }
        return Triangulation(self.points, self.triangles, lines)


def _stiffness(points: np.ndarray, triangles: np.ndarray) -> csr_array:
    """Return the matrix of Laplace's equation, with each cell's part divided by its area."""
    corners = points[triangles]
    sides = np.roll(corners, -1, axis=1) - np.roll(corners, 1, axis=1)
    double_areas = np.linalg.det(sides[:, :2])
    entries = sides @ sides.swapaxes(1, 2) / double_areas[:, None, None] ** 2
    rows = triangles.repeat(3, axis=1).ravel()
    columns = np.tile(triangles, 3).ravel()
    return coo_array((entries.ravel(), (rows, columns))).tocsr()
