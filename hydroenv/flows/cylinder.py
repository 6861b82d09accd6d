"""A cylinder of diameter 1 in a uniform stream, in the domain of Noack et al. (2003)."""

import numpy as np

from hydroenv.flows.flow import Flow
from hydroenv.flows.inputs import Actuator
from hydroenv.flows.levels import at_level, packaged_meshes
from hydroenv.flows.profiles import SPINNING_CYLINDER, cylinder_jet_pair, uniform
from hydroenv.runtime.checks import flag

LAG = 0.0556  # As in HydroGym 1.0.


def cylinder_rotary(*, level: str = "easy") -> Flow:
    """Lower a cylinder's drag by spinning it; the control is its counter-clockwise rate."""
    return _cylinder(
        level, Actuator(boundary="cylinder", profile=SPINNING_CYLINDER, limit=np.pi / 2, lag=LAG)
    )


def cylinder_jets(*, same_sign: bool = False, level: str = "easy") -> Flow:
    """Lower a cylinder's drag with two jets; the control is the flux that the upper one blows.

    Args:
        same_sign: Whether the lower jet blows too, as in HydroGym. Otherwise it sucks as much.
    """
    profile = cylinder_jet_pair(lower=1 if flag("same_sign", same_sign) else -1)
    return _cylinder(
        level, Actuator(boundary="cylinder", profile=profile, flux=2, limit=0.1, lag=LAG)
    )


def _cylinder(level: str, actuator: Actuator) -> Flow:
    return Flow(
        meshes=packaged_meshes("cylinder", level),
        reynolds=at_level(level, 100, 250, 500),
        inflow={"inlet": uniform},
        walls=["cylinder"],
        slip=["sides"],
        outlets=["outlet"],
        aliases={"sides": "Freestream"},  # HydroGym's.
        actuators=[actuator],
        bodies=["cylinder"],
        shear="cylinder",
        probes=[(x, y) for x in (1, 2, 3) for y in (-0.5, 0, 0.5)],
        observation="forces",
        lift_weight=0.2,
        action_interval=0.25,
        episode_steps=160,
        max_dt=0.025,
        settling_time=25,
    )
