"""The fluidic pinball (Deng et al. 2020): three cylinders, each of which spins."""

from dataclasses import replace
from functools import partial

import numpy as np

from hydroenv.control.classical import (
    steady,
    steady_family,
)
from hydroenv.flows.levels import at_level, packaged_meshes
from hydroenv.flows.profiles import RADIUS, Vector, rotation, uniform
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.spec.flow import Flow
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.spec.inputs import Actuator
from hydroenv.spec.placement import Placed, circle, fitted_circle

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
            Actuator(boundary=name, profile=_spinning(name), limit=10, lag=0.05) for name in CENTRES
        ],
        bodies=list(CENTRES),
        probes=[(x, y) for x in (3, 5, 7) for y in (-1.25, 0, 1.25)],
        observation="forces",
        action_interval=0.5,
        episode_steps=160,
        max_dt=0.025,
        settling_time=50,
    )


def paying_pinball(*, level: str = "easy") -> Flow:
    """Lower the three cylinders' drag by more than the power that spins them."""
    return replace(pinball(level=level), cost={"drag": 1, "power": 1})


def _spinning(name: str) -> Placed:
    """The front cylinder fixes the origin. The rear two may be anywhere."""
    centre = CENTRES[name]
    return Placed(partial(spin, centre=centre), circle(centre if name == "front" else None))


def spin(x: np.ndarray, y: np.ndarray, centre: tuple[float, float]) -> Vector:
    """About the centre of a cylinder's nodes: HydroGym has the rear two 0.1 further back."""
    x, y = np.broadcast_arrays(x, y)
    (a, b), _ = fitted_circle(np.column_stack([x.ravel(), y.ravel()]))
    is_cylinder = x.size > 3 and np.allclose(np.hypot(x - a, y - b), RADIUS, rtol=0.1)
    is_elsewhere = is_cylinder and np.hypot(a - centre[0], b - centre[1]) > 0.01
    return rotation(x, y, (a, b) if is_elsewhere else centre)


PINBALL = TaskRecord(
    id="Pinball-v0",
    make_flow=pinball,
    page="pinball",
    classical={"easy": steady([-0.09, -1, 1])},
    classical_family=steady_family([0, -1, 1], [0.2, 0, 0]),
    # The drag answers within a few actions, and fast walls cost ten times the substeps.
    ppo=Hyperparameters(
        steps=15_360,
        episode_steps=64,
        rollout_steps=32,
        learning_rate=1e-3,
        discount=0.8,
        exploration=0.08,
    ),
    training_sensors=["control", "forces"],
    benchmarks={"easy": Benchmark(shown=["power"])},
)

PAYING_PINBALL = replace(
    PINBALL,
    id="Pinball-v1",
    make_flow=paying_pinball,
    classical={"easy": steady([0, -0.12, 0.12])},
    classical_family=steady_family([0, -0.3, 0.3], [0.1, 0, 0]),
    benchmarks={"easy": Benchmark(shown=["drag", "power"])},
)
