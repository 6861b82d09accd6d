"""The wall shear sensor."""

import numpy as np

from hydroenv.measures.history import LOADS, SHEAR, wall_mask
from hydroenv.measures.quantity import Site, WallLoad
from hydroenv.runtime.errors import InputError
from hydroenv.spec.scales import SPEED


def shear(site: Site) -> WallLoad:
    """Return the integral of d(u . t)/dn over the sensor's wall.

    The normal n points into the fluid, to the left of the tangent t.
    """
    if site.flow.shear is None:
        raise InputError("This flow has no shear, as it names no wall for it.")
    walls = wall_mask(site.physics, site.flow.shear)
    shear_only = np.eye(len(LOADS))[SHEAR]
    quantity = WallLoad(site, np.outer(walls, shear_only)[None])
    quantity.dimension = SPEED
    return quantity
