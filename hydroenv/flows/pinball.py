"""The fluidic pinball (Deng et al. 2020): three cylinders, each of which spins."""

from dataclasses import replace
from functools import partial

import numpy as np

from hydroenv.flows.flow import Flow
from hydroenv.flows.inputs import Actuator
from hydroenv.flows.levels import at_level, packaged_meshes, released_start
from hydroenv.flows.profiles import RADIUS, Vector, rotation, uniform

CENTRES = {"front": (0, 0), "top": (1.299, 0.75), "bottom": (1.299, -0.75)}


def pinball(*, level: str = "easy") -> Flow:
    """Lower the total drag of three cylinders by spinning each."""
    return Flow(
        meshes=packaged_meshes("pinball", level),
        reynolds=at_level(level, 30, 100, 150),
        inflow={"inlet": uniform},
        walls=list(CENTRES),
        slip=["sides"],
        outlets=["outlet"],
        # HydroGym's.
        aliases={"sides": "Freestream", "front": "Cyl1", "top": "Cyl2", "bottom": "Cyl3"},
        actuators=[
            Actuator(boundary=name, profile=partial(spin, centre=centre), limit=10, lag=0.05)
            for name, centre in CENTRES.items()
        ],
        bodies=list(CENTRES),
        probes=[(x, y) for x in (3, 5, 7) for y in (-1.25, 0, 1.25)],
        observation="forces",
        action_interval=0.5,
        episode_steps=160,
        start=released_start(level),
        max_dt=0.025,
        settling_time=50,
    )


def paying_pinball(*, level: str = "easy") -> Flow:
    """Lower the three cylinders' drag by more than the power that spins them."""
    return replace(pinball(level=level), cost={"drag": 1, "power": 1}, start="attractor")


def spin(x: np.ndarray, y: np.ndarray, centre: tuple[float, float]) -> Vector:
    """About the centre of a cylinder's nodes: HydroGym has the rear two 0.1 further back."""
    x, y = np.broadcast_arrays(x, y)
    terms = np.column_stack([2 * x.ravel(), 2 * y.ravel(), np.ones(x.size)])
    (a, b, _), *_ = np.linalg.lstsq(terms, np.ravel(x**2 + y**2))
    is_cylinder = x.size > 3 and np.allclose(np.hypot(x - a, y - b), RADIUS, rtol=0.1)
    is_elsewhere = is_cylinder and np.hypot(a - centre[0], b - centre[1]) > 0.01
    return rotation(x, y, (a, b) if is_elsewhere else centre)
