"""Which parts of a flow belong to which actuator."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, kron

from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import at_each
from hydroenv.spec.agents import Agents

_TIE = 1e-7  # A point this near the middle between two goes to the one that lies ahead of it.


class Segments:
    """Each point belongs to the actuator whose centre is nearest.

    Attributes:
        centres: [actuator, 2] the centroid of the square of what each does.
        windows: [agent, place] the segments that each sees, in order; -1 past an end.
    """

    def __init__(self, physics: Physics, agents: Agents) -> None:
        self._mesh = mesh = physics.mesh
        centres = []
        for control in physics.controls:
            effect = (control.prescribed + control.source).reshape(len(mesh.nodes), -1)
            weights = np.square(effect).sum(axis=1)
            near = mesh.nodes[weights.argmax()]
            centres.append(near + np.average(mesh.shortest(mesh.nodes - near), 0, weights))
        self.centres = np.array(centres)
        self.windows = _windows(len(centres), agents.sizes[0], wraps=bool(len(mesh.periods)))

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's segment, and its offset from that one's centre."""
        owners, nearest = np.zeros(len(points), dtype=int), np.full(points.shape, np.inf)
        for number, centre in enumerate(self.centres):
            offsets = self._mesh.shortest(points + _TIE - centre)
            is_nearer = np.hypot(*offsets.T) < np.hypot(*nearest.T)
            owners[is_nearer], nearest[is_nearer] = number, offsets[is_nearer]
        return owners, nearest

    @cached_property
    def of_cells(self) -> np.ndarray:
        return self.locate(self._mesh.corners.mean(axis=1))[0]

    @cached_property
    def seen(self) -> Any:
        """[agent, segment] 1 for each that is in its window."""
        return _seen(self.windows)


class SpanSegments:
    """The same on a grid: those of a plane, in each of a span's segments in turn."""

    def __init__(self, physics: Physics, agents: Agents) -> None:
        self._span, self._flat = physics.span, Segments(physics.plane, agents)
        flat, z = self._flat.centres, self._span.centres
        self.centres = at_each(z, flat)
        along, across = _windows(len(z), agents.sizes[1], wraps=True), self._flat.windows[:, None]
        grid = np.where(across < 0, -1, len(flat) * along[:, None, :, None] + across)
        self.windows, self.seen_along = grid.reshape(len(self.centres), -1), _seen(along)

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (owners, offsets), span = self._flat.locate(points[:, :2]), self._span
        segments, into = np.divmod((points[:, 2] + _TIE) % span.length, span.length / span.segments)
        owners += len(self._flat.centres) * (segments.astype(int) % span.segments)
        return owners, np.column_stack([offsets, into - span.centres[0]])

    @cached_property
    def seen(self) -> Any:
        return kron(csr_array(self.seen_along), self._flat.seen, format="csr")


def segments_of(physics: Physics, agents: Agents) -> Any:
    return (SpanSegments if physics.span else Segments)(physics, agents)


def _windows(count: int, size: int | None, wraps: bool) -> np.ndarray:
    size = min(size or 2 * count, count if wraps else 2 * count - 1)
    places = np.arange(count)[:, None] + np.arange(size) - (size - 1) // 2
    return places % count if wraps else np.where(places < count, places.clip(-1), -1)


def _seen(windows: np.ndarray) -> np.ndarray:
    return 1.0 * (windows[:, :, None] == np.arange(len(windows))).any(axis=1)
