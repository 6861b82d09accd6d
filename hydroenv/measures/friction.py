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
    quantity = WallLoad(site, 2 * weights / _wetted_length(physics))
    if physics.flow_rate and physics.flow_rate.integral:
        # Friction is paid at the bulk speed, over all the walls.
        bulk_speed = abs(physics.flow_rate.integral) / physics.mesh.areas.sum()
        quantity.worth_of_power = 1 / (bulk_speed * _wetted_length(physics))
    return quantity


def _wetted_length(physics: Physics) -> float:
    return np.hypot(*physics.mesh.normals[np.concatenate(physics.boundary.walls)].T).sum()
