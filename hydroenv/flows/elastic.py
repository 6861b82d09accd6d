"""A cylinder on a spring, as in Ahn and Kallinderis (2006).

The task is to stop its vibration by rotating it, as in Ren et al. (2024).
"""

from functools import partial
from itertools import product

from hydroenv.control.classical import pd_family, pd_on
from hydroenv.flows.levels import at_level, meshes_by_reynolds
from hydroenv.flows.profiles import SPINNING_CYLINDER
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.spec.body import Body, Spring
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import Actuator, uniform

REYNOLDS = (150, 250, 500)  # At the three levels.
FINER_MESHES = {800: "medium", 2400: "fine"}  # By the Reynolds number for which each is coarse.


def elastic_cylinder(
    *,
    level: str = "easy",
    mass_ratio: float = 2.546,
    damping: float = 0.0,
    reduced_velocity: float = 4.0,
) -> Flow:
    """Stop the vibration of a cylinder on a spring by turning it.

    Args:
        mass_ratio, damping, reduced_velocity: The parameters of the cylinder's `Spring`.
    """
    spring = Spring(mass_ratio=mass_ratio, damping=damping, reduced_velocity=reduced_velocity)
    return Flow(
        meshes=meshes_by_reynolds("elastic", level, REYNOLDS, finer=FINER_MESHES),
        reynolds=at_level(level, *REYNOLDS),
        inflow={"inlet": uniform},
        walls=["cylinder"],
        slip=["sides"],
        outlets=["outlet"],
        actuators=[Actuator(boundary="cylinder", profile=SPINNING_CYLINDER, limit=4, lag=0.05)],
        bodies=[Body(boundary="cylinder", spring=spring)],
        shear="cylinder",
        probes=list(product([1, 2, 3], [-0.5, 0, 0.5])),
        observation=["displacement", "body_velocity", "lift"],
        cost={"displacement": 1, "power": 0.01},
        action_interval=0.25,
        episode_steps=200,
        max_dt=0.025,
        settling_time=25,
        window=(-3, 17, -4.5, 4.5),
    )


_pd_on_displacement = partial(pd_on, "PD on the displacement", "displacement", {})

ELASTIC_CYLINDER = TaskRecord(
    id="ElasticCylinder-v0",
    make_flow=elastic_cylinder,
    page="elastic",
    classical={"easy": _pd_on_displacement(kp=0.849, kd=1.389)},
    classical_family=pd_family(_pd_on_displacement, kp=3, kd=3),
    benchmarks={
        "easy": Benchmark(
            shown=["displacement_amplitude"],
            published="99.6 % of the amplitude (Ren et al.)",
        )
    },
)
