"""The task of Rabault et al. (2019), in the channel of Schaefer and Turek (1996)."""

from itertools import product

import numpy as np

from hydroenv.flows.flow import Flow
from hydroenv.flows.inputs import Actuator
from hydroenv.flows.levels import at_level, packaged_meshes
from hydroenv.flows.profiles import channel_inflow, cylinder_jet_pair


def channel_cylinder_jets(*, level: str = "easy") -> Flow:
    """Lower the drag of a cylinder in a channel with two jets, from 151 pressure probes."""
    wake = product([0.75, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5], [-1.5, -1, -0.5, 0, 0.5, 1, 1.5])
    flanks = product([-0.25, 0, 0.25, 0.5], [-1.5, -1, 1, 1.5])
    angles = np.radians(range(0, 360, 10))
    rings = [(r * np.cos(angle), r * np.sin(angle)) for r in (0.7, 1) for angle in angles]
    return Flow(
        meshes=packaged_meshes("channel", level),
        reynolds=at_level(level, 100, 250, 500),
        inflow={"inlet": channel_inflow(bottom=-2, top=2.1, peak=1.5)},
        walls=["walls", "cylinder"],
        outlets=["outlet"],
        actuators=[
            Actuator(boundary="cylinder", profile=cylinder_jet_pair(), flux=2, limit=0.1, lag=0.047)
        ],
        bodies=["cylinder"],
        shear="cylinder",
        probes=[*wake, *flanks, *rings],
        observation="pressure",
        lift_weight=0.2,
        action_interval=0.25,
        episode_steps=80,
        max_dt=0.025,
        settling_time=15,
    )
