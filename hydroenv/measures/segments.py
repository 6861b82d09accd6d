"""Which parts of a flow belong to which actuator."""

from functools import cached_property

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.flows.agents import Agents

_TIE = 1e-7  # A point this near the middle between two goes to the one that lies ahead of it.


class Segments:
    """Each point belongs to the actuator whose centre is nearest.

    Attributes:
        centres: [actuator, 2] the centroid of the square of what each does.
        windows: [agent, place] the segments that each sees, in order; -1 past an end.
    """

    def __init__(self, physics: Physics, agents: Agents) -> None:
        self._mesh = mesh = physics.mesh
        centres, count = [], len(physics.controls)
        for control in physics.controls:
            effect = (control.prescribed + control.source).reshape(len(mesh.nodes), -1)
            weights = np.square(effect).sum(axis=1)
            near = mesh.nodes[weights.argmax()]
            centres.append(near + np.average(mesh.shortest(mesh.nodes - near), 0, weights))
        self.centres, wraps = np.array(centres), bool(len(mesh.periods))
        size = min(agents.window or 2 * count, count if wraps else 2 * count - 1)
        places = np.arange(count)[:, None] + np.arange(size) - (size - 1) // 2
        self.windows = places % count if wraps else np.where(places < count, places.clip(-1), -1)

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
    def seen(self) -> np.ndarray:
        """[agent, segment] 1 for each that is in its window."""
        return 1.0 * (self.windows[:, :, None] == np.arange(len(self.centres))).any(axis=1)
