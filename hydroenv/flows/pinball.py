"""The fluidic pinball (Deng et al. 2020): three cylinders, each of which spins."""

from functools import partial
from itertools import product

import numpy as np

from hydroenv.control.classical import steady, steady_family
from hydroenv.flows.levels import at_level, meshes_by_reynolds
from hydroenv.flows.profiles import RADIUS, Vector, rotation
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import Actuator, uniform
from hydroenv.spec.placement import Placed, circle, fitted_circle

REYNOLDS = (30, 100, 150)  # At the three levels.
FINER_MESHES = {350: "medium", 1000: "fine"}  # By the Reynolds number for which each is coarse.
CENTRES = {"front": (0, 0), "top": (1.299, 0.75), "bottom": (1.299, -0.75)}


def pinball(*, level: str = "easy") -> Flow:
    """Lower the three cylinders' drag by more than the power that spins them."""
    return Flow(
        meshes=meshes_by_reynolds(
            "pinball", level, REYNOLDS, searched="pinball", finer=FINER_MESHES
        ),
        reynolds=at_level(level, *REYNOLDS),
        inflow={"inlet": uniform},
        walls=list(CENTRES),
        slip=["sides"],
        outlets=["outlet"],
        # HydroGym's names.
        aliases={"sides": "Freestream", "front": "Cyl1", "top": "Cyl2", "bottom": "Cyl3"},
        actuators=[
            Actuator(boundary=name, profile=_spinning(name), limit=10, lag=0.05) for name in CENTRES
        ],
        bodies=list(CENTRES),
        probes=list(product([3, 5, 7], [-1.25, 0, 1.25])),
        observation="forces",
        cost={"drag": 1, "power": 1},
        action_interval=0.5,
        episode_steps=160,
        max_dt=0.025,
        settling_time=50,
    )


def _spinning(name: str) -> Placed:
    """Return the profile that spins one cylinder.

    The front cylinder must be at the origin. The two rear cylinders may be anywhere.
    """
    centre = CENTRES[name]
    landmarks = circle(centre if name == "front" else None)
    return Placed(partial(spin, centre=centre), landmarks)


def spin(x: np.ndarray, y: np.ndarray, centre: tuple[float, float]) -> Vector:
    """Return the velocity of a cylinder's wall at an angular speed of 1.

    If the points lie on a cylinder that is not at `centre`, the rotation is about that cylinder's
    own centre. HydroGym's meshes need this, as their two rear cylinders are 0.1 further back.
    """
    x, y = np.broadcast_arrays(x, y)
    fitted_centre, _ = fitted_circle(np.column_stack([x.ravel(), y.ravel()]))
    fitted_x, fitted_y = fitted_centre
    radii = np.hypot(x - fitted_x, y - fitted_y)
    is_cylinder = x.size > 3 and np.allclose(radii, RADIUS, rtol=0.1)
    if is_cylinder and np.hypot(fitted_x - centre[0], fitted_y - centre[1]) > 0.01:
        return rotation(x, y, (fitted_x, fitted_y))
    return rotation(x, y, centre)


PINBALL = TaskRecord(
    id="Pinball-v1",
    make_flow=pinball,
    page="pinball",
    classical={"easy": steady([0, -0.12, 0.12])},
    classical_family=steady_family([0, -0.3, 0.3], [0.1, 0, 0]),
    benchmarks={"easy": Benchmark(shown=["drag", "power"])},
)
