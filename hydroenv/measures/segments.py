"""The division of a flow into segments, one for each actuator."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, kron

from hydroenv.fem.inputs import Control
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import repeat_at_each_z
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.spec.agents import Agents

# Points are shifted by this much, so that one midway between two centres goes to the centre ahead.
_TIE_BREAK = 1e-7


class Segments(ABC):
    """A division in which each point belongs to the actuator whose centre is nearest.

    Attributes:
        centres: [actuator, axis] the centroid of the square of each actuator's profile.
        windows: [agent, place] the segments that each agent sees, in order; -1 past an end.
    """

    centres: np.ndarray
    windows: np.ndarray

    @abstractmethod
    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return [point] each point's segment, and [point, axis] its offset from that centre."""

    @property
    @abstractmethod
    def seen(self) -> np.ndarray | csr_array:
        """[agent, segment] 1 where the segment is in the agent's window, and 0 elsewhere."""


class PlaneSegments(Segments):
    """The segments of a flow in two dimensions, or of one plane of a span."""

    def __init__(self, physics: Physics, agents: Agents) -> None:
        mesh = physics.mesh
        self._mesh = mesh
        self.centres = np.array([_centre_of(control, mesh) for control in physics.controls])
        self.windows = _windows(len(self.centres), agents.sizes[0], wraps=bool(len(mesh.periods)))

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        segments = np.zeros(len(points), dtype=int)
        nearest_offsets = np.full(points.shape, np.inf)
        for number, centre in enumerate(self.centres):
            offsets = self._mesh.shortest(points + _TIE_BREAK - centre)
            is_nearer = np.hypot(*offsets.T) < np.hypot(*nearest_offsets.T)
            segments[is_nearer] = number
            nearest_offsets[is_nearer] = offsets[is_nearer]
        return segments, nearest_offsets

    @cached_property
    def of_cells(self) -> np.ndarray:
        """[cell] the segment in which each cell's centroid lies."""
        segments, _ = self.locate(self._mesh.corners.mean(axis=1))
        return segments

    @cached_property
    def seen(self) -> np.ndarray:
        return _membership(self.windows)


class SpanSegments(Segments):
    """The segments of a span: a grid that repeats a plane's segments in each segment along z.

    Attributes:
        seen_along: [agent along z, segment along z] 1 where the segment is in the agent's window.
    """

    def __init__(self, physics: Physics, agents: Agents) -> None:
        self._span = physics.span
        self._plane = PlaneSegments(physics.plane, agents)
        self.centres = repeat_at_each_z(self._span.centres, self._plane.centres)

        z_windows = _windows(len(self._span.centres), agents.sizes[1], wraps=True)
        self.seen_along = _membership(z_windows)
        # These broadcast to [agent along z, agent in the plane, place along z, place in the plane].
        along_z = z_windows[:, None, :, None]
        in_plane = self._plane.windows[:, None]
        grid = np.where(in_plane < 0, -1, len(self._plane.centres) * along_z + in_plane)
        self.windows = grid.reshape(len(self.centres), -1)

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        span = self._span
        segments, offsets = self._plane.locate(points[:, :2])
        z = (points[:, 2] + _TIE_BREAK) % span.length
        z_segments, z_in_segment = np.divmod(z, span.length / span.segments)
        segments += len(self._plane.centres) * (z_segments.astype(int) % span.segments)
        return segments, np.column_stack([offsets, z_in_segment - span.centres[0]])

    @cached_property
    def seen(self) -> csr_array:
        return kron(csr_array(self.seen_along), self._plane.seen, format="csr")


def segments_of(physics: Physics, agents: Agents) -> Segments:
    """Return the segments of a flow in two or in three dimensions."""
    return SpanSegments(physics, agents) if physics.span else PlaneSegments(physics, agents)


def _centre_of(control: Control, mesh: Triangulation) -> np.ndarray:
    """Return the centroid of the square of a control's profile, which may cross periodic sides."""
    profile = (control.prescribed + control.source).reshape(len(mesh.nodes), -1)
    weights = np.square(profile).sum(axis=1)
    peak = mesh.nodes[weights.argmax()]
    return peak + np.average(mesh.shortest(mesh.nodes - peak), axis=0, weights=weights)


def _windows(count: int, size: int | None, wraps: bool) -> np.ndarray:
    """Return [agent, place] the window around each of `count` segments in a row.

    Args:
        size: The number of segments in a window, or None for enough to see all of them.
        wraps: Whether the row is periodic. If it is not, a place past an end holds -1.
    """
    max_size = count if wraps else 2 * count - 1
    size = min(size or max_size, max_size)
    places = np.arange(count)[:, None] + np.arange(size) - (size - 1) // 2
    if wraps:
        return places % count
    return np.where(places < count, places.clip(min=-1), -1)


def _membership(windows: np.ndarray) -> np.ndarray:
    """Return [agent, segment] 1 where `windows[agent]` holds the segment, and 0 elsewhere."""
    return 1.0 * (windows[:, :, None] == np.arange(len(windows))).any(axis=1)
