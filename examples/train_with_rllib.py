"""Train RLlib's PPO with a native batch in each remote runner, here or on a Ray cluster.

Every node of a cluster needs hydroenv.
"""

import argparse
import os

import numpy as np
import psutil
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import MeanStdFilter
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig

ID = "hydroenv:hydroenv/CylinderRotary-v0"  # Before the colon, the module that a runner imports.


def keywords_for(sensors: int | None) -> dict:
    """The control and the default velocities; or the pressure at so many points along the wake."""
    if sensors is None:
        return {"observation": ["control", "velocity"]}
    return {"observation": "pressure", "probes": np.linspace((1, 0.5), (8, 0.5), sensors).tolist()}


def train(
    iterations: int,
    runners: int = 2,
    num_envs: int = 16,
    rollout: int = 40,
    sensors: int | None = None,
) -> np.ndarray:
    """After each iteration, the latest mean return and the largest runner's memory in MB."""
    config = (
        PPOConfig()
        .environment(ID, env_config={"precision": "single", **keywords_for(sensors)})
        .env_runners(
            num_env_runners=runners,
            num_envs_per_env_runner=num_envs,
            gym_env_vectorize_mode="vector_entry_point",
            rollout_fragment_length=rollout,
            sample_timeout_s=None,  # Or RLlib drops a rollout that takes more than a minute.
            env_to_module_connector=lambda *_, **__: MeanStdFilter(),
        )
        .rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[64, 64], vf_share_layers=False))
        .training(
            train_batch_size_per_learner=runners * num_envs * rollout,
            minibatch_size=min(128, runners * num_envs * rollout),
            num_epochs=10,
            gamma=0.97,
            lambda_=0.95,
            lr=1e-3,
        )
        .reporting(metrics_num_episodes_for_smoothing=num_envs)
        .debugging(seed=0)
    )
    algorithm, log, mean_return = config.build_algo(), [], np.nan
    try:
        for iteration in range(1, iterations + 1):
            found = algorithm.train()["env_runners"].get("episode_return_mean", np.nan)
            mean_return = mean_return if np.isnan(found) else found  # If no episode has ended.
            memories = algorithm.env_runner_group.foreach_env_runner(
                lambda _: psutil.Process().memory_info().rss / 1e6, local_env_runner=False
            )
            log.append((mean_return, max(memories)))
            print(f"iteration {iteration}: return {mean_return:.1f}, runner {max(memories):.0f} MB")
    finally:
        algorithm.stop()
    return np.array(log)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", default="local", help="of a Ray cluster; default: start one")
    parser.add_argument("--iterations", type=int, default=20)
    parser.add_argument("--runners", type=int, default=2)
    parser.add_argument("--num-envs", type=int, default=16, help="in each runner")
    parser.add_argument("--rollout", type=int, default=40, help="steps of each, in an iteration")
    parser.add_argument("--sensors", type=int, help="observe so many pressures instead")
    arguments = vars(parser.parse_args())
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray.init(arguments.pop("address"))
    train(**arguments)
