"""A cost of your own: two stirrers mix a dye in a channel, and a `Measure` says how well.

Dyed and clear water enter side by side. This program compares a few ways to stir. To train a policy
instead, run `PYTHONPATH=examples hydroenv train dye_mixer:DyeMixer`.
"""

from functools import partial

import gymnasium as gym
import meshio
import numpy as np

import hydroenv

LENGTH = 4.0  # In units of the channel's height.


def channel_mesh(cells_across: int = 12) -> hydroenv.Mesh:
    x = np.linspace(0, LENGTH, round(LENGTH * cells_across) + 1)
    y = np.linspace(0, 1, cells_across + 1)
    points = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1).reshape(-1, 2)
    index = np.arange(len(points)).reshape(len(x), len(y))
    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1)
    boundaries = {
        "inlet": lambda x, y: np.isclose(x, 0),
        "outlet": lambda x, y: np.isclose(x, LENGTH),
        "walls": lambda x, y: np.isclose(y, 0) | np.isclose(y, 1),
    }
    return hydroenv.Mesh(meshio.Mesh(points, [("quad", quads.reshape(-1, 4))]), boundaries)


def poiseuille(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    return 6 * y * (1 - y), 0.0


def dye_in_upper_half(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (1 + np.tanh((y - 0.5) / 0.1)) / 2


def push_across(x: np.ndarray, y: np.ndarray, centre: float) -> tuple[float, np.ndarray]:
    """A force on a strip of the fluid, as a magnet gives. Unlike a jet, it adds no dye."""
    return 0.0, np.exp(-(((x - centre) / 0.15) ** 2))


def stirrer(centre: float) -> hydroenv.Actuator:
    profile = partial(push_across, centre=centre)
    return hydroenv.Actuator(boundary=None, profile=profile, limit=20, lag=0.05)


mixer = hydroenv.Flow(
    meshes={"default": channel_mesh()},
    reynolds=50,
    inflow={"inlet": poiseuille},
    walls=["walls"],
    outlets=["outlet"],
    # A dye is a temperature without buoyancy. The Prandtl number is then the Schmidt number.
    heat=hydroenv.Heat(prandtl=4, temperatures={"inlet": dye_in_upper_half}, buoyancy=(0, 0)),
    actuators=[stirrer(centre=0.8), stirrer(centre=1.8)],
    measures={"unmixed": hydroenv.Measure("temperature", over="outlet", target=0.5)},
    objective="unmixed",
    control_weight=2e-5,
    probes=[(x, y) for x in (1.2, 2.2, 3.2) for y in (0.3, 0.7)],
    observation=["temperature", "control", "unmixed"],
    action_interval=0.1,
    episode_steps=150,
    max_dt=0.02,
    settling_time=5,
)
hydroenv.register("example/DyeMixer-v0", mixer)


def main(frequencies: tuple[float, ...] = (0.5, 1, 2), duration: float = 30) -> np.ndarray:
    """Return the dye's variance at the outlet: unstirred, under a steady push, and at each rate."""
    ways = ["no control", "a steady push", *(f"frequency {value:g}" for value in frequencies)]
    envs = gym.make_vec("example/DyeMixer-v0", len(ways), precision="single", max_episode_steps=-1)
    _, info = envs.reset(seed=0)
    variances = []
    while info["time"][0] < duration:
        phases = 2 * np.pi * info["time"][0] * np.array(frequencies)
        waves = np.column_stack([np.sin(phases), np.cos(phases)])
        *_, info = envs.step(np.vstack([(0, 0), (1, -1), waves]))
        variances.append(info["mean"]["unmixed"])

    means = np.mean(variances[len(variances) // 2 :], axis=0)
    for way, mean in zip(ways, means, strict=True):
        print(f"{way}: variance {mean:.4f}, {1 - mean / means[0]:.0%} less")
    return means


if __name__ == "__main__":
    main()
