"""Train Stable-Baselines3's PPO on the native batch, as a start for a training of your own."""

import argparse

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import hydroenv


def main(steps: int) -> np.ndarray:
    """The return of each episode, in which no control would earn zero."""
    torch.set_num_threads(1)
    batch = hydroenv.sb3.make_vec_env(
        "hydroenv/CylinderRotary-v0",
        n_envs=16,
        observation=["control", "velocity"],
        precision="single",
    )
    model = PPO(
        "MlpPolicy",
        VecNormalize(batch, gamma=0.97),
        n_steps=80,
        batch_size=128,
        gamma=0.97,
        learning_rate=5e-4,
        policy_kwargs={"log_std_init": -1.2},
        seed=0,
    )
    model.learn(steps)
    returns = np.array([episode["r"] for episode in model.ep_info_buffer])
    print(f"mean return of the last 16 episodes: {returns[-16:].mean():.1f}")
    return returns


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20_480)
    main(parser.parse_args().steps)
