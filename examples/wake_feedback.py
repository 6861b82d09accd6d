"""Lower a cylinder's drag by spinning it with the cross-flow behind it, trying gains in a batch."""

import argparse

import gymnasium as gym
import numpy as np

import hydroenv  # noqa: F401

FILTER_TIME = 0.15


def main(gains: np.ndarray, duration: float) -> np.ndarray:
    """The mean drag with each gain, over the last half of the run."""
    envs = gym.make_vec(
        "hydroenv/CylinderRotary-v0",
        num_envs=len(gains),
        observation="velocity",
        probes=[(2, 0)],
        action_interval=0.1,
        max_episode_steps=-1,
        precision="single",
    )
    observations, _ = envs.reset(seed=[0] * len(gains))
    cross_flow, drags = np.zeros(len(gains)), []
    for _ in range(round(duration / envs.action_interval)):
        cross_flow += (observations[:, 1] - cross_flow) * -np.expm1(
            -envs.action_interval / FILTER_TIME
        )
        observations, *_, info = envs.step(gains * cross_flow / envs.actuator_limit)
        drags.append(info["mean"]["drag"])

    means = np.mean(drags[len(drags) // 2 :], axis=0)
    for gain, drag in zip(gains, means, strict=True):
        print(f"gain {gain:.2f}: drag {drag:.3f}, {1 - drag / envs.baseline['drag']:+.1%} saved")
    return means


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gains", type=float, nargs="+", default=np.linspace(0, 1.4, 8))
    parser.add_argument("--time", type=float, default=100)
    arguments = parser.parse_args()
    main(np.array(arguments.gains), arguments.time)
