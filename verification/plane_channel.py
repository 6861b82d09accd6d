"""Plane Poiseuille flow, on which the waves and the transient growth are checked."""

import numpy as np

import hydroenv
from hydroenv.geometry.rectangle import rectangle
from verification.steady import Steady


def plane_channel(
    reynolds: float, length: float, columns: int, rows: int, stretching: float
) -> Steady:
    """Return U = 1 - y^2 in a periodic box, under a held flow rate.

    Args:
        stretching: The greater this is, the closer the rows crowd towards the walls.
    """
    x = np.linspace(0, length, columns + 1)
    y = np.tanh(stretching * np.linspace(-1, 1, rows + 1)) / np.tanh(stretching)
    flow = hydroenv.Flow(
        meshes={"channel": rectangle(x, y)},
        reynolds=reynolds,
        walls=["bottom", "top"],
        periodic=[("left", "right")],
        flow_rate=4 / 3,
        actuators=[hydroenv.Actuator(boundary=None, profile=lambda x, y: (y, 0), limit=1)],
        observation="control",
        action_interval=1,
    )
    return Steady(flow, "channel")
