"""A user's flows, small enough to cost nothing: past a block in [0, 4] x [0, 2]."""

import numpy as np

import hydroenv

from .driving import RELEASE

MESH = RELEASE / "block.msh"
BLOCK, PLAIN = "release/Block-v0", "release/Plain-v0"


def stream(x, y):
    return y * (4 - y) / 4, 0


def jet(x, y):
    return 0, (x - 2) * (3 - x)


def tilt(x, y):
    return 0, y * (2 - y)


def blob(x, y):
    return 0, np.exp(-4 * ((x - 0.5) ** 2 + (y - 1) ** 2))


def block(jet_limit=0.2):
    """Every argument is given, and none has its default."""
    return hydroenv.Flow(
        meshes={"only": MESH},
        reynolds=5,
        reynolds_length=0.5,
        inflow={"inlet": stream},
        walls=["floor", "jet", "block"],
        slip=["top"],
        outlets=["outlet"],
        noise=hydroenv.Noise(profile=blob, deviation=0.3, correlation_time=0.4),
        actuators=[
            hydroenv.Actuator(boundary="jet", profile=jet, limit=jet_limit, lag=0.15, flux=0.5),
            hydroenv.Actuator(boundary="inlet", profile=tilt, limit=0.1, lag=0.3),
        ],
        bodies=["block"],
        shear="floor",
        probes=[(2.5, 0.4), (3.1, 1.2)],
        observation=["forces", "control"],
        lift_weight=0.3,
        control_weight=2.0,
        action_interval=0.1,
        episode_steps=5,
        max_dt=0.05,
        settling_time=1.0,
    )


def plain():
    """Every argument that can be is left out."""
    return hydroenv.Flow(
        meshes={"only": str(MESH)},
        reynolds=10,
        inflow={"inlet": lambda x, y: (y * (2 - y), 0)},
        walls=["floor", "jet", "block", "top"],
        outlets=["outlet"],
        actuators=[hydroenv.Actuator(boundary="jet", profile=jet, limit=1.0, lag=0.1)],
        observation="control",
        action_interval=0.1,
    )


def register():
    hydroenv.register(BLOCK, block)
    hydroenv.register(id=PLAIN, flow=plain())
