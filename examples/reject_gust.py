"""A disturbance of your own: hold a cylinder's lift through a gust, trying gains in a batch."""

import argparse
import dataclasses

import gymnasium as gym
import numpy as np

import hydroenv


def upwards(x: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """It vanishes at the inlet's ends, where the sides let nothing through."""
    return 0.0, np.cos(np.pi * y / 10)


def gust(time: float, rng: np.random.Generator) -> float:
    """The generator gives the same numbers all through an episode, and others in the next."""
    strength, peak = rng.choice([-1, 1]) * rng.uniform(0.3, 0.6), rng.uniform(3, 5)
    return strength * np.exp(-((time - peak) ** 2))


hydroenv.register(
    "example/Gust-v0",
    dataclasses.replace(
        hydroenv.get_flow("CylinderRotary"),
        reynolds=40,  # The wake does not shed, so all of the lift is the gust's.
        disturbances=[hydroenv.Disturbance(boundary="inlet", profile=upwards, signal=gust)],
        cost=lambda q: q["lift"] ** 2,
        action_interval=0.1,
    ),
)


def main(gains: np.ndarray, duration: float, seed: int) -> np.ndarray:
    """The RMS lift with each gain, all in the same gust."""
    envs = gym.make_vec("example/Gust-v0", len(gains), spin_up=False, max_episode_steps=-1)
    observations, _ = envs.reset(seed=[seed] * len(gains))
    costs = []
    for _ in range(round(duration / envs.action_interval)):
        observations, *_, info = envs.step(gains * observations[:, 1])  # A spin lifts downwards.
        costs.append(info["cost"])
    lifts = np.sqrt(np.mean(costs, axis=0))
    for gain, lift in zip(gains, lifts, strict=True):
        print(f"gain {gain:g}: RMS lift {lift:.4f}")
    return lifts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gains", type=float, nargs="+", default=[0, 2, 4, 8])
    parser.add_argument("--time", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    main(np.array(arguments.gains), arguments.time, arguments.seed)
