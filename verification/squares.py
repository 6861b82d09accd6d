"""Two flows in a square, declared as a user would: an exact solution, and the lid-driven cavity."""

from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np

import hydroenv
from meshes.gmsh_files import build
from verification.check import Check
from verification.steady import Steady

SQUARE = Path(__file__).with_name("square.geo")
REYNOLDS = 40
DECAY = REYNOLDS / 2 - np.sqrt(REYNOLDS**2 / 4 + 4 * np.pi**2)


def kovasznay(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    wave = np.exp(DECAY * x + 2j * np.pi * y)
    return 1 - wave.real, DECAY / (2 * np.pi) * wave.imag


def sliding(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """The lid, whose ends belong to the walls."""
    return 1.0 * ((x > 0) & (x < 1)), 0.0


LID = hydroenv.Actuator(boundary="lid", profile=sliding, limit=0.1, lag=0.1)


def orders_in_space(cells: str) -> list[Check]:
    """Kovasznay's flow, Re 40: orders in space, from n to 2n cells a side"""
    errors = np.array([_kovasznay_errors(n) for n in (int(cells), 2 * int(cells))])
    velocity, pressure = np.log2(errors[0] / errors[1])
    return [
        Check("velocity", velocity, 3, 0.15, absolute=True),
        Check("pressure", pressure, 2, 0.15, absolute=True),
    ]


def _kovasznay_errors(cells: int) -> tuple[float, float]:
    """Root mean square errors at points all over the square: at nodes they would flatter."""
    with TemporaryDirectory() as folder:
        build(SQUARE, {"cells": cells, "grading": 1}, path := Path(folder) / "square.msh")
        flow = hydroenv.Flow(
            meshes={"square": path},
            reynolds=REYNOLDS,
            inflow={"lid": kovasznay, "walls": kovasznay},
            actuators=[LID],
            observation="control",
            action_interval=1,
        )
        steady = Steady(flow, "square")
    x, y = np.random.default_rng(0).random((2, 10_000))
    points = steady.at(x, y)
    velocity = points.velocity() @ steady.velocity.ravel() - np.ravel(kovasznay(x, y), "F")
    pressure = points.pressure() @ steady.fields["pressure"] + np.exp(2 * DECAY * x) / 2
    return np.sqrt(np.mean(velocity**2)), np.std(pressure)


def lid_driven_cavity(cells: str) -> list[Check]:
    """Lid-driven cavity, Re 1000, on n cells a side (Botella and Peyret 1998)"""
    line = np.linspace(0, 1, 1001)
    with TemporaryDirectory() as folder:
        build(SQUARE, {"cells": int(cells), "grading": 0.03}, path := Path(folder) / "square.msh")
        flow = hydroenv.Flow(
            meshes={"square": path},
            reynolds=1000,
            inflow={"lid": sliding},
            walls=["walls"],
            actuators=[LID],
            probes=[(0.5, y) for y in line] + [(x, 0.5) for x in line],
            observation="velocity",
            action_interval=0.25,
        )
        hydroenv.register("verification/LidDriven-v0", flow)
        env = gym.make("verification/LidDriven-v0", start="steady")
        del gym.registry["verification/LidDriven-v0"]
    env.reset()
    upright, level = env.step([0.0])[0].reshape(2, -1, 2)
    return [
        Check("least u on x = 0.5", upright[:, 0].min(), -0.3885698, 0.005),
        Check("greatest v on y = 0.5", level[:, 1].max(), 0.3769447, 0.005),
        Check("least v on y = 0.5", level[:, 1].min(), -0.5270771, 0.005),
    ]
