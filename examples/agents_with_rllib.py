"""Many agents in RLlib: convection's heaters share one policy, through PettingZoo."""

import argparse
import os

import numpy as np
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.tune.registry import register_env

import hydroenv


def train(iterations: int, runners: int = 2, episode_steps: int = 100) -> np.ndarray:
    """An agent's mean reward in each iteration, which takes one episode from each runner."""

    def convection(keywords: dict) -> ParallelPettingZooEnv:  # Local, so that Ray sends its code.
        return ParallelPettingZooEnv(hydroenv.pettingzoo.parallel_env("RayleighBenard", **keywords))

    register_env("convection", convection)
    keywords = {"precision": "single", "max_episode_steps": episode_steps}
    config = (
        PPOConfig()
        .environment("convection", env_config=keywords)
        .env_runners(num_env_runners=runners, sample_timeout_s=None)
        .multi_agent(policies={"heater"}, policy_mapping_fn=lambda *_, **__: "heater")
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[64, 64], vf_share_layers=False))
        .training(
            train_batch_size_per_learner=max(runners, 1) * episode_steps,
            minibatch_size=episode_steps,
            num_epochs=4,
            gamma=0.97,
            lambda_=0.95,
            lr=3e-4,
        )
        .reporting(metrics_num_episodes_for_smoothing=1)
        .debugging(seed=0)
    )
    algorithm, rewards = config.build_algo(), []
    try:
        for iteration in range(1, iterations + 1):
            returns = algorithm.train()["env_runners"]["agent_episode_returns_mean"]
            rewards.append(np.mean(list(returns.values())) / episode_steps)
            print(f"iteration {iteration}: {len(returns)} agents, mean reward {rewards[-1]:.3f}")
    finally:
        algorithm.stop()
    return np.array(rewards)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="local", help="of a Ray cluster; default: start one")
    parser.add_argument("--iterations", type=int, default=100)
    parser.add_argument("--runners", type=int, default=2)
    parser.add_argument("--episode-steps", type=int, default=100)
    arguments = vars(parser.parse_args())
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray.init(arguments.pop("address"))
    train(**arguments)
