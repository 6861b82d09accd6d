"""The mean stress on the walls along the first period, as a coefficient: twice the stress."""

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.measures.quantity import Site, WallLoad
from hydroenv.runtime.errors import InputError


def friction(site: Site) -> WallLoad:
    physics = site.physics
    if not len(physics.mesh.periods) or not physics.boundary.walls:
        raise InputError("This flow has no friction, which needs walls and periodic sides.")
    along = physics.mesh.periods[0] / np.hypot(*physics.mesh.periods[0])
    weights = np.tile([*along, 0, 0], (1, len(physics.boundary.walls), 1))
    return WallLoad(site, 2 * weights / _wetted_length(physics))


def worth_of_power(physics: Physics, spent: str) -> float:
    """How much of a quantity a power of 1 is worth. Friction is paid at the bulk speed, over all
    the walls."""
    if spent != "friction" or not (rate := physics.flow_rate):
        return 1.0
    return physics.mesh.areas.sum() / abs(rate.integral) / _wetted_length(physics)


def _wetted_length(physics: Physics) -> float:
    return np.hypot(*physics.mesh.normals[np.concatenate(physics.boundary.walls)].T).sum()
