"""Taking points out of a mesh evenly, so that its cells grow but keep their shapes.

Three local operations alternate: removing a point, flipping an edge, and moving a point. Each is
judged in the metric of the first mesh, and is applied at once wherever no two would interfere.

Gmsh's anisotropic mesher would do this job too. But it gives another mesh in each run, and it
thickens the cells of a boundary layer on a curved wall.
"""

import numpy as np

from hydroenv.geometry.refinement.metric import (
    MetricField,
    qualities,
    squared_lengths,
    twin_corners,
)
from hydroenv.runtime.errors import InputError

_MAX_ROUNDS = 200
_FINAL_ROUNDS = 20  # Of flips and moves, once the mesh has its cells.
_LEAST_QUALITY = 0.02  # Of the cells that fill the place of a removed point.
_FAIR_QUALITY = 0.5  # A move may not make a cell worse, unless the cell stays better than this.
_MOVE_SHARE = 0.25  # Of the sum of the edges' pulls on a point.
_FIRST_ROW_BONUS = 1.2  # Without it, a thin first row of cells at a wall is the first to go.
_DECIMALS = 6  # Of the scores that are compared, so that their last bits decide nothing.


def thinned(
    points: np.ndarray, triangles: np.ndarray, doomed: np.ndarray, num_cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the points and the triangles of a mesh with fewer cells. Points keep their indices.

    Args:
        points: [point, 2] coordinates.
        triangles: [triangle, 3] points, counter-clockwise.
        doomed: The points of the boundary that must go. The boundary's other points stay put.
        num_cells: The number of cells to reach.

    Raises:
        InputError: If a doomed point cannot be removed.
    """
    mesh = _Thinning(points @ [1, 1j], triangles.copy())
    for _ in range(_MAX_ROUNDS):
        doomed = doomed[np.isin(doomed, mesh.triangles)]
        # With a point of the boundary one cell goes, and with an inner point two.
        surplus = (len(mesh.triangles) - len(doomed) - num_cells) // 2
        if not mesh.remove_points(doomed, surplus):
            break
        mesh.flip_edges()
        mesh.move_points()
        mesh.flip_edges()
    if len(doomed):
        raise InputError("its cells at a wall cannot be made larger; use a whole factor")
    for _ in range(_FINAL_ROUNDS):
        mesh.move_points()
        mesh.flip_edges()
    return np.column_stack([mesh.points.real, mesh.points.imag]), mesh.triangles


class _Thinning:
    """A mesh that changes in place. Points are complex numbers x + iy."""

    def __init__(self, points: np.ndarray, triangles: np.ndarray) -> None:
        self.points = points
        self.triangles = triangles
        self._field = MetricField(points, triangles.copy())
        self._logs = self._field.logs.copy()
        self._field_cells = self._field.cell_of_point.copy()
        starts, _, is_facet = self._edges()
        self._is_inner = ~np.isin(np.arange(len(points)), starts[is_facet])

    def remove_points(self, doomed: np.ndarray, surplus: int) -> bool:
        """Remove some doomed points, and at most `surplus` of the most crowded inner points.

        Each point merges into the neighbour that leaves the best cells. An inner point that keeps a
        doomed one from merging goes too.

        Returns:
            Whether any point was removed.
        """
        starts, ends, is_facet = self._edges()
        spacings = self._spacings(starts, ends)
        is_doomed = np.isin(np.arange(len(self.points)), doomed)
        # A point of the boundary merges along the boundary, in either direction.
        sources = np.concatenate([starts[is_facet], ends[is_facet]])
        targets = np.concatenate([ends[is_facet], starts[is_facet]])
        target_of = self._best_targets(sources[is_doomed[sources]], targets[is_doomed[sources]])

        is_stuck = is_doomed & (target_of < 0)
        is_urgent = is_doomed.copy()
        is_urgent[starts[is_stuck[ends] & self._is_inner[starts]]] = True
        is_crowded = (spacings <= np.median(spacings[starts])) & (surplus > 0)
        is_option = (self._is_inner & (is_crowded | is_urgent))[starts]
        target_of = np.maximum(target_of, self._best_targets(starts[is_option], ends[is_option]))

        ranks = _ranks(np.where(is_urgent, 0, spacings))
        is_chosen = _first_among_neighbours(ranks, target_of >= 0, starts, ends)
        optional = np.flatnonzero(is_chosen & ~is_urgent)
        is_chosen[optional[np.argsort(ranks[optional])[max(surplus, 0) :]]] = False
        merged = np.where(is_chosen, target_of, np.arange(len(self.points)))[self.triangles]
        self.triangles = merged[(merged != np.roll(merged, 1, axis=1)).all(axis=1)]
        return bool(is_chosen.any())

    def flip_edges(self) -> None:
        """Give pairs of cells their other diagonal, where that improves the worse of the two."""
        twins = twin_corners(self.triangles)
        corners = np.flatnonzero(twins > np.arange(len(twins)))
        cells = np.array([corners, twins[corners]]) // 3
        tips = self.triangles.ravel()[corners]
        other_tips = self.triangles.ravel()[twins[corners]]
        starts = np.roll(self.triangles, -1, axis=1).ravel()[corners]
        ends = np.roll(self.triangles, 1, axis=1).ravel()[corners]
        flipped = np.array([[tips, starts, other_tips], [tips, other_tips, ends]]).swapaxes(1, 2)

        before = self._qualities(self.triangles)[cells].min(axis=0)
        after = np.minimum(*map(self._qualities, flipped))
        improving = np.flatnonzero(after > 1.01 * before)
        ranks = _ranks(before[improving] - after[improving])
        best_rank = np.full(len(self.triangles), len(ranks))
        np.minimum.at(best_rank, cells[:, improving].ravel(), np.tile(ranks, 2))
        chosen = improving[(best_rank[cells[:, improving]] == ranks).all(axis=0)]
        self.triangles[cells[:, chosen]] = flipped[:, chosen]

    def move_points(self) -> None:
        """Move the inner points as if the edges were springs, all of one length in the metric."""
        starts, ends, _ = self._edges()
        lengths = self._lengths(starts, ends)
        pulls = (1 - lengths.mean() / lengths) * (self.points[ends] - self.points[starts])
        moves = np.zeros_like(self.points)
        np.add.at(moves, starts, _MOVE_SHARE * pulls)
        moves[~self._is_inner] = 0

        allowed = np.minimum(self._qualities(self.triangles), _FAIR_QUALITY)
        old_points = self.points
        suspects = np.arange(len(self.triangles))
        while len(suspects):
            self.points = old_points + moves
            is_spoilt = self._qualities(self.triangles[suspects]) < allowed[suspects]
            is_undone = np.zeros(len(moves), dtype=bool)
            is_undone[self.triangles[suspects[is_spoilt]]] = True
            is_undone &= moves != 0
            moves[is_undone] = 0
            suspects = np.flatnonzero(is_undone[self.triangles].any(axis=1))
        moved = np.flatnonzero(moves)
        found = self._field.at(self.points[moved], self._field_cells[moved])
        self._logs[moved], self._field_cells[moved] = found

    def _edges(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the starts and ends of all cells' edges, and whether each is on the boundary."""
        starts = np.roll(self.triangles, -1, axis=1).ravel()
        ends = np.roll(self.triangles, 1, axis=1).ravel()
        return starts, ends, twin_corners(self.triangles) < 0

    def _lengths(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        logs = (self._logs[starts] + self._logs[ends]) / 2
        return np.sqrt(squared_lengths(self.points[ends] - self.points[starts], logs))

    def _qualities(self, triangles: np.ndarray) -> np.ndarray:
        return qualities(self.points[triangles], self._logs[triangles])

    def _spacings(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return the mean length of the edges at each point, with a bonus next to the boundary."""
        sums = np.bincount(starts, self._lengths(starts, ends), minlength=len(self.points))
        counts = np.bincount(starts, minlength=len(self.points))
        sums[starts[~self._is_inner[ends]]] *= _FIRST_ROW_BONUS
        return np.round(sums / counts.clip(min=1), _DECIMALS)

    def _best_targets(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return for each point the best of its targets to merge into, or -1 if none will do."""
        # Each pair of a source and a target gets a row for every corner at the source.
        corners_by_point = np.argsort(self.triangles.ravel(), kind="stable")
        num_corners = np.bincount(self.triangles.ravel(), minlength=len(self.points))
        counts = num_corners[sources]
        pairs = np.arange(len(sources)).repeat(counts)
        offsets = num_corners.cumsum()[sources] - counts.cumsum()
        corners = corners_by_point[offsets[pairs] + np.arange(len(pairs))]

        cells = self.triangles[corners // 3]
        remains = (cells != targets[pairs, None]).all(axis=1)
        cells[np.arange(len(cells)), corners % 3] = targets[pairs]
        worst = np.ones(len(sources))
        np.minimum.at(worst, pairs[remains], self._qualities(cells[remains]))

        best_first = np.lexsort([-np.round(worst, _DECIMALS), sources])
        _, firsts = np.unique(sources[best_first], return_index=True)
        best = best_first[firsts]
        best = best[worst[best] > _LEAST_QUALITY]
        target_of = np.full(len(self.points), -1)
        target_of[sources[best]] = targets[best]
        return target_of


def _ranks(scores: np.ndarray) -> np.ndarray:
    """Return each score's place, from the lowest. Ties are broken in a fixed, scattered order."""
    scattered = np.arange(len(scores)) * 2_654_435_761 % 2**32
    return np.argsort(np.lexsort([scattered, np.round(scores, _DECIMALS)]))


def _first_among_neighbours(
    ranks: np.ndarray, is_candidate: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """Return whether each point is a candidate that ranks before the candidates next to it."""
    are_rivals = is_candidate[starts] & is_candidate[ends]
    later = np.where(ranks[starts] > ranks[ends], starts, ends)
    is_first = is_candidate.copy()
    is_first[later[are_rivals]] = False
    return is_first
