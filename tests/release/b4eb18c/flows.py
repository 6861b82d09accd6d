"""A user's flows, on tiny meshes, with the physics that release b4eb18c added."""

import dataclasses
from functools import partial

import meshio
import numpy as np

import hydroenv

from ..own_flows import MESH

SWAYING = "release/Swaying-v0"
HEATED = "release/Heated-v0"
HEATED_SPAN = "release/HeatedSpan-v0"
LITTLE_CHANNEL = "tests/Own-v0"  # The id that two older files hold.


def channel_mesh(length):
    """Return a rectangle of height 1, with 8 by 3 cells that are cut along alternate diagonals."""
    columns = np.linspace(0, length, 9)
    rows = np.linspace(0, 1, 4)
    points = [(x, y) for x in columns for y in rows]
    number = np.arange(len(points)).reshape(len(columns), len(rows))
    triangles = []
    for i, j in np.ndindex(8, 3):
        corners = [number[i, j], number[i + 1, j], number[i + 1, j + 1], number[i, j + 1]]
        a, b, c, d = np.roll(corners, (i + j) % 2)
        triangles += [(a, b, c), (a, c, d)]
    sides = {
        "left": lambda x, y: np.isclose(x, 0),
        "right": lambda x, y: np.isclose(x, length),
        "bottom": lambda x, y: np.isclose(y, 0),
        "top": lambda x, y: np.isclose(y, 1),
    }
    return hydroenv.Mesh(meshio.Mesh(points, [("triangle", triangles)]), boundaries=sides)


def bump(x, y, centre):
    return np.maximum(0, 1 - 4 * (x - centre) ** 2)


def updraft(x, y, centre):
    return 0, np.exp(-4 * ((x - centre) ** 2 + (y - 0.5) ** 2))


def spin(x, y):
    return 1 - y, x - 1.25


def random_wave(time, rng):
    return rng.uniform(0.2, 0.6) * np.sin(rng.uniform(2, 4) * time)


def swaying_block():
    """A block on a spring, in gusts. Its two agents' windows reach past the ends of the flow."""
    spring = hydroenv.Spring(mass_ratio=3.0, damping=0.02, reduced_velocity=2.0)
    gust = partial(updraft, centre=0.5)
    return hydroenv.Flow(
        meshes={"only": MESH},
        reynolds=10,
        inflow={"inlet": lambda x, y: (1, 0)},
        walls=["block"],
        slip=["floor", "jet", "top"],
        outlets=["outlet"],
        actuators=[
            hydroenv.Actuator(boundary="block", profile=spin, limit=1.0, lag=0.2),
            hydroenv.Actuator(boundary=None, profile=partial(updraft, centre=2.5), limit=0.5),
        ],
        agents=hydroenv.Agents(window=3),
        disturbances=[hydroenv.Disturbance(boundary=None, profile=gust, signal=random_wave)],
        bodies=[hydroenv.Body(boundary="block", spring=spring)],
        probes=[(1.75, 0.6), (2.6, 0.7)],
        observation=["displacement", "body_velocity", "forces", "velocity"],
        cost={"displacement": 10, "drag": 0.1},
        action_interval=0.1,
        episode_steps=5,
        max_dt=0.05,
    )


def heated_channel(top_temperature=0.0):
    """A periodic channel at a fixed flow rate, in gusts, whose four heaters are agents."""
    centres = [0.5, 1.5, 2.5, 3.5]
    heaters = [
        hydroenv.Actuator(
            boundary="bottom",
            profile=partial(bump, centre=centre),
            limit=0.5,
            lag=0.2,
            acts_on="temperature",
        )
        for centre in centres
    ]
    gust = partial(updraft, centre=2.0)
    return hydroenv.Flow(
        meshes={"only": channel_mesh(length=4)},
        reynolds=20,
        walls=["bottom", "top"],
        periodic=[("left", "right")],
        flow_rate=0.5,
        heat=hydroenv.Heat(
            prandtl=0.7, temperatures={"bottom": 1.0, "top": top_temperature}, buoyancy=(0, 1)
        ),
        actuators=heaters,
        balanced=True,
        agents=hydroenv.Agents(window=3, local_weight=0.2),
        disturbances=[hydroenv.Disturbance(boundary=None, profile=gust, signal=random_wave)],
        probes=[(centre, 0.3) for centre in centres],
        observation=["temperature", "velocity"],
        action_interval=0.2,
        episode_steps=5,
        max_dt=0.1,
    )


def heated_span():
    """The heated channel in three dimensions. Its checkpoints hold every field but a spring's."""
    span = hydroenv.Span(length=2.0, planes=4, segments=2)
    return dataclasses.replace(heated_channel(), span=span)


def little_channel():
    """The flow of `checkpoint-format-3.h5` and of `recording-format-2.h5`."""
    return dataclasses.replace(
        hydroenv.get_flow("TurbulentChannel", box=(2.67, 0.8), power_weight=0),
        meshes={"own": channel_mesh(length=2.67)},
        reynolds=15,
        span=hydroenv.Span(length=0.8, planes=2, segments=2),
        max_dt=0.0125,
    )


def register():
    hydroenv.register(SWAYING, swaying_block)
    hydroenv.register(HEATED, heated_channel)
    hydroenv.register(HEATED_SPAN, heated_span)
    hydroenv.register(LITTLE_CHANNEL, little_channel)
