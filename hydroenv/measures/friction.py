"""The mean stress on the walls along the first period, as a coefficient: twice the stress."""

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.measures.quantity import Site, WallLoad
from hydroenv.runtime.errors import InputError


def friction(site: Site) -> WallLoad:
    """Return the skin friction coefficient, averaged over all the walls."""
    physics = site.physics
    if not len(physics.mesh.periods) or not physics.boundary.walls:
        raise InputError("This flow has no friction, which needs walls and periodic sides.")
    direction = physics.mesh.periods[0] / np.hypot(*physics.mesh.periods[0])
    weights = np.tile([*direction, 0, 0], (1, len(physics.boundary.walls), 1))
    quantity = WallLoad(site, 2 * weights / _wetted_length(physics))
    if physics.flow_rate and physics.flow_rate.integral:
        # The power lost to friction is the stress times the bulk speed and the walls' length.
        bulk_speed = abs(physics.flow_rate.integral) / physics.mesh.areas.sum()
        quantity.worth_of_power = 1 / (bulk_speed * _wetted_length(physics))
    return quantity


def _wetted_length(physics: Physics) -> float:
    """Return the total length of the walls. A facet's normal is as long as the facet."""
    normals = physics.mesh.normals[np.concatenate(physics.boundary.walls)]
    return np.hypot(*normals.T).sum()
