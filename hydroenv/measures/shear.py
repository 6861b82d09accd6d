"""The integral of d(u . t)/dn over the sensor's wall. n points into the fluid, left of t."""

import numpy as np

from hydroenv.measures.history import LOADS, SHEAR, walls_of
from hydroenv.measures.quantity import Site, WallLoad
from hydroenv.runtime.errors import InputError


def shear(site: Site) -> WallLoad:
    if site.flow.shear is None:
        raise InputError("This flow has no shear, as it names no wall for it.")
    walls = walls_of(site.physics, site.flow.shear)
    return WallLoad(site, np.outer(walls, np.eye(len(LOADS))[SHEAR])[None])
