"""Train Stable-Baselines3's PPO or SAC on the native batch, as a start for your own training."""

import argparse

import numpy as np
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import VecNormalize

import hydroenv

GAMMA = 0.97
ALGORITHMS = {
    "ppo": (
        PPO,
        {"n_steps": 80, "batch_size": 128, "learning_rate": 5e-4},
        {"log_std_init": -1.2},
    ),
    # A step of the batch brings 16 transitions, and so pays for several of the optimiser.
    "sac": (
        SAC,
        {"gradient_steps": 4, "batch_size": 128, "learning_rate": 1e-3, "ent_coef": "auto_0.02"},
        {"net_arch": [64, 64]},
    ),
}


def main(algorithm: str, steps: int, episode_steps: int = 160) -> np.ndarray:
    """The mean return of each round of episodes, in which no control would earn zero."""
    torch.set_num_threads(1)
    batch = hydroenv.sb3.make_vec_env(
        "hydroenv/CylinderRotary-v0",
        n_envs=16,
        max_episode_steps=episode_steps,
        observation=["control", "velocity"],
        precision="single",
    )
    learner, settings, network = ALGORITHMS[algorithm]
    model = learner(
        "MlpPolicy",
        VecNormalize(batch, gamma=GAMMA),
        gamma=GAMMA,
        policy_kwargs=network,
        stats_window_size=steps,
        seed=0,
        **settings,
    )
    model.learn(steps)
    returns = np.reshape([episode["r"] for episode in model.ep_info_buffer], (-1, 16)).mean(axis=1)
    print("mean return of each round of episodes:", returns.round(1))
    return returns


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm", nargs="?", choices=list(ALGORITHMS), default="ppo")
    parser.add_argument("--steps", type=int, default=20_480)
    main(**vars(parser.parse_args()))
