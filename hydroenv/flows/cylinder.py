"""A cylinder of diameter 1 in a uniform stream, in the domain of Noack et al. (2003)."""

from functools import partial
from itertools import product

import numpy as np

from hydroenv.control.classical import pd_family, pd_on_v
from hydroenv.flows.levels import at_level, meshes_by_reynolds, packaged_meshes, refinements
from hydroenv.flows.profiles import SPINNING_CYLINDER, cylinder_jet_pair
from hydroenv.flows.record import Benchmark, TaskRecord
from hydroenv.runtime.checks import flag
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import Actuator, uniform

REYNOLDS = (100, 250, 500)  # At the three levels.
LAG = 0.0556  # As in HydroGym 1.0.


def cylinder_rotary(*, level: str = "easy") -> Flow:
    """Lower a cylinder's drag by spinning it; the control is its counter-clockwise rate."""
    actuator = Actuator(boundary="cylinder", profile=SPINNING_CYLINDER, limit=np.pi / 2, lag=LAG)
    return _cylinder(level, actuator, searched_mesh="rotary")


def cylinder_jets(*, same_sign: bool = False, level: str = "easy") -> Flow:
    """Lower a cylinder's drag with two jets; the control is the flux that the upper one blows.

    Args:
        same_sign: Whether the lower jet blows too, as in HydroGym. Otherwise the lower jet sucks as
            much as the upper jet blows.
    """
    profile = cylinder_jet_pair(lower=1 if flag("same_sign", same_sign) else -1)
    actuator = Actuator(boundary="cylinder", profile=profile, flux=2, limit=0.1, lag=LAG)
    return _cylinder(level, actuator, searched_mesh="jets")


def _cylinder(level: str, actuator: Actuator, searched_mesh: str) -> Flow:
    easy_mesh = packaged_meshes("cylinder", searched=searched_mesh)["coarse"]
    return Flow(
        meshes={
            **meshes_by_reynolds("cylinder", level, REYNOLDS, searched_mesh),
            **refinements(easy_mesh, REYNOLDS[0], factors=(3, 4, 5)),
        },
        reynolds=at_level(level, *REYNOLDS),
        inflow={"inlet": uniform},
        walls=["cylinder"],
        slip=["sides"],
        outlets=["outlet"],
        aliases={"sides": "Freestream"},  # HydroGym's name.
        actuators=[actuator],
        bodies=["cylinder"],
        shear="cylinder",
        probes=list(product([1, 2, 3], [-0.5, 0, 0.5])),
        observation="forces",
        lift_weight=0.2,
        action_interval=0.25,
        episode_steps=160,
        max_dt=0.025,
        settling_time=25,
    )


CYLINDER_ROTARY = TaskRecord(
    id="CylinderRotary-v0",
    make_flow=cylinder_rotary,
    page="cylinder",
    shipped_meshes=("coarse", "medium"),
    classical={"easy": pd_on_v(2, 0, kp=-0.651, kd=-0.051)},
    classical_family=pd_family(partial(pd_on_v, 2, 0), kp=1.5, kd=1.5),
    benchmarks={"easy": Benchmark(shown=["drag"])},
)

CYLINDER_JETS = TaskRecord(
    id="CylinderJets-v0",
    make_flow=cylinder_jets,
    page="cylinder",
    classical={"easy": pd_on_v(2, 0, kp=-0.527, kd=0.127)},
    classical_family=pd_family(partial(pd_on_v, 2, 0), kp=1, kd=1),
    benchmarks={"easy": Benchmark(shown=["drag"])},
)
