"""A flow of your own: a square cylinder with two jets, from a Gmsh file."""

from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

import hydroenv


def stream(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    return 1.0, 0.0


def slot(x: np.ndarray, y: np.ndarray, side: int) -> tuple[float, np.ndarray]:
    """A parabolic jet out of one side, from x = 0.2 to 0.4."""
    return 0.0, side * (side * y > 0) * np.maximum((x - 0.2) * (0.4 - x), 0)


def jet(side: int) -> hydroenv.Actuator:
    profile = partial(slot, side=side)
    return hydroenv.Actuator(boundary="square", profile=profile, flux=1, limit=0.1, lag=0.05)


square = hydroenv.Flow(
    meshes={"coarse": Path(__file__).with_suffix(".msh")},
    reynolds=100,
    inflow={"inlet": stream},
    walls=["square"],
    slip=["sides"],
    outlets=["outlet"],
    actuators=[jet(side=1), jet(side=-1)],
    bodies=["square"],
    probes=[(x, y) for x in (1, 2, 3) for y in (-0.5, 0, 0.5)],
    observation=["forces", "velocity"],
    action_interval=0.25,
)
hydroenv.register("example/SquareJets-v0", square)

if __name__ == "__main__":
    actions = np.array([[0, 0], [1, 1], [-1, -1], [1, -1]])
    envs = gym.make_vec("example/SquareJets-v0", num_envs=len(actions), precision="single")
    envs.reset(seed=0)
    means = [envs.step(actions)[4]["mean"] for _ in range(160)][80:]
    for i, action in enumerate(actions):
        drag, lift = (np.mean([mean[key][i] for mean in means]) for key in ("drag", "lift"))
        print(f"jets at {action}: drag {drag:.3f}, lift {lift:.3f}")
