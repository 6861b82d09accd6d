"""A channel without a body, which a pulsing pressure drives."""

import numpy as np

from hydroenv import Disturbance, Flow, Heat, Measure
from hydroenv.geometry.rectangle import rectangle

FREQUENCY = 0.5
PULSE = Disturbance(
    boundary="left",
    acts_on="pressure",
    profile=lambda x, y: 1,
    signal=lambda time, rng: np.sin(2 * np.pi * FREQUENCY * time),
)
PIPE = Flow(
    meshes={"only": rectangle(np.linspace(0, 2, 5), np.linspace(0, 1, 7))},
    reynolds=4,
    walls=["bottom", "top"],
    outlets={"left": 4.0, "right": 0.0},
    disturbances=[PULSE],
    measures={"outflow": Measure("u", over="right")},
    action_interval=0.125,
)
DYE = Heat(prandtl=1, temperatures={"left": lambda x, y: y}, buoyancy=(0, 0))
