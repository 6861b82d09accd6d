"""The sizes and shapes of a mesh's cells as a field, in which another mesh can be measured.

A metric is the tensor M for which a cell's edges e have the length sqrt(e.M.e) = 1. It is held as
its logarithm [[s + a, b], [b, s - a]], since a mean of logarithms keeps the stretching of cells
that follow a curved wall. Here a "log" is an array [..., 3] of s, a and b, and a point or an edge
is a complex number x + iy.
"""

import numpy as np

_MAX_WALK = 30  # The cells through which a point is followed after one move.


class MetricField:
    """The metric of a mesh, whose logarithm is linear in each cell.

    Args:
        points: The mesh's points.
        triangles: [triangle, 3] the mesh's cells, counter-clockwise.

    Attributes:
        logs: [point, 3] the mean over the cells around each point.
        cell_of_point: One of the cells around each point.
    """

    def __init__(self, points: np.ndarray, triangles: np.ndarray) -> None:
        self._corners = points[triangles]
        self._triangles = triangles
        twins = twin_corners(triangles).reshape(-1, 3)
        self._neighbours = np.where(twins < 0, np.arange(len(twins))[:, None], twins // 3)
        self.logs = np.zeros((len(points), 3))
        np.add.at(self.logs, triangles, _logs_of_cells(self._corners)[:, None])
        self.logs /= np.bincount(triangles.ravel())[:, None]
        self.cell_of_point = np.empty(len(points), dtype=int)
        self.cell_of_point[triangles] = np.arange(len(triangles))[:, None]

    def at(self, points: np.ndarray, near_cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return [point, 3] the logs at some points, and the cells in which the points lie.

        Args:
            near_cells: For each point, the cell from which the search walks towards it.
        """
        cells = near_cells.copy()
        weights = np.empty((len(points), 3))
        walking = np.arange(len(points))
        for _ in range(_MAX_WALK):
            offsets = self._corners[cells[walking]] - points[walking, None]
            weights[walking] = cross(np.roll(offsets, -1, axis=1), np.roll(offsets, 1, axis=1))
            beyond = self._neighbours[cells[walking], weights[walking].argmin(axis=1)]
            goes_on = (weights[walking].min(axis=1) < 0) & (beyond != cells[walking])
            walking = walking[goes_on]
            if not len(walking):
                break
            cells[walking] = beyond[goes_on]
        weights = weights.clip(min=0)
        weights /= weights.sum(axis=1, keepdims=True)
        return np.einsum("pk,pkl->pl", weights, self.logs[self._triangles[cells]]), cells


def squared_lengths(edges: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """Return the squared length of each edge in its own metric."""
    stretching = logs[..., 1] + 1j * logs[..., 2]
    size = np.maximum(np.abs(stretching), 1e-12)
    along = (stretching.conj() * edges**2).real / size
    return np.exp(logs[..., 0]) * (np.cosh(size) * np.abs(edges) ** 2 + np.sinh(size) * along)


def qualities(corners: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """Return 1 for a triangle that is equilateral in its metric, 0 if flat, and less if inverted.

    Args:
        corners: [triangle, 3] points.
        logs: [triangle, 3, 3] the logs at the corners.
    """
    mean_logs = (logs[:, 0] + logs[:, 1] + logs[:, 2]) / 3
    sides = corners - np.roll(corners, 1, axis=1)
    double_areas = np.exp(mean_logs[:, 0]) * cross(sides[:, 0], sides[:, 1])
    return 2 * np.sqrt(3) * double_areas / squared_lengths(sides, mean_logs[:, None]).sum(axis=1)


def cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the cross products of vectors."""
    return first.real * second.imag - first.imag * second.real


def twin_corners(triangles: np.ndarray) -> np.ndarray:
    """Return, for each corner, the corner across its opposite edge, or -1 at the boundary.

    The corner k of the triangle t has the index 3 t + k.
    """
    starts = np.roll(triangles, -1, axis=1).ravel()
    ends = np.roll(triangles, 1, axis=1).ravel()
    edges = np.minimum(starts, ends) * (triangles.max() + 1) + np.maximum(starts, ends)
    order = np.argsort(edges)
    pairs = np.flatnonzero(np.diff(edges[order]) == 0)
    twins = np.full(len(edges), -1)
    twins[order[pairs]] = order[pairs + 1]
    twins[order[pairs + 1]] = order[pairs]
    return twins


def _logs_of_cells(corners: np.ndarray) -> np.ndarray:
    """Return [cell, 3] the log of the metric in which each cell is equilateral, with sides of 1."""
    sides = corners - np.roll(corners, 1, axis=1)
    # The inverse metric is 2/3 of the sum of e e^T. Its eigenvalues are `mean` +- |`deviation`|.
    mean = (np.abs(sides) ** 2).sum(axis=1) / 3
    deviation = (sides**2).sum(axis=1) / 3
    root_of_determinant = 2 / np.sqrt(3) * np.abs(cross(sides[:, 0], sides[:, 1]))
    size = np.log((mean + np.abs(deviation)) / root_of_determinant)
    stretching = -size * np.exp(1j * np.angle(deviation))
    return np.column_stack([-np.log(root_of_determinant), stretching.real, stretching.imag])
