"""Training a policy with Stable-Baselines3's PPO, on the native batch."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hydroenv.control.policy import Policy
from hydroenv.control.rollout import quantity_names
from hydroenv.runtime.progress import progress
from hydroenv.sb3 import make_vec_env

import torch  # isort: skip
from stable_baselines3 import PPO  # isort: skip
from stable_baselines3.common.vec_env import VecNormalize  # isort: skip

_PPO: dict[str, Any] = {
    "n_steps": 80,
    "batch_size": 128,
    "gamma": 0.97,  # Looks ahead a period and a half of the shedding.
    "learning_rate": 5e-4,
    # Wider exploration stirs the wake more than it teaches, and costs substeps.
    "policy_kwargs": {"log_std_init": -1.2},
}


def train(
    env_id: str, keywords: Mapping[str, Any], steps: int, num_envs: int, seed: int
) -> tuple[Policy, np.ndarray]:
    """A policy trained for at least so many steps, and the batch's mean objective at each step."""
    batch = make_vec_env(env_id, num_envs, env_kwargs=keywords)
    normalised = VecNormalize(batch, gamma=_PPO["gamma"])
    model = PPO("MlpPolicy", normalised, seed=seed, device="cpu", **_PPO)
    batch.reset()  # Any spin-up shows its own progress first.
    batch.seed(seed)

    history, episode = [], batch.get_attr("spec")[0].max_episode_steps
    rollout = _PPO["n_steps"] * num_envs
    with progress("Training", "steps", total=-(-steps // rollout) * rollout) as bar:

        def on_step(variables: dict[str, Any], _: object) -> bool:
            name, _ = quantity_names(variables["infos"][0])
            history.append(np.mean([np.sum(info["mean"][name]) for info in variables["infos"]]))
            bar.set_postfix_str(f"{name} {np.mean(history[-episode:]):.4g}", refresh=False)
            bar.update(num_envs)
            return True

        callers_threads = torch.get_num_threads()
        torch.set_num_threads(1)  # The network is too small to gain from more.
        try:
            model.learn(steps, callback=on_step)
        finally:
            torch.set_num_threads(callers_threads)
    return _as_policy(model, normalised, env_id, dict(keywords)), np.array(history)


def _as_policy(model: PPO, env: VecNormalize, env_id: str, keywords: dict[str, Any]) -> Policy:
    """The mean action of the model's policy."""
    modules = [*model.policy.mlp_extractor.policy_net, model.policy.action_net]
    statistics: Any = env.obs_rms
    return Policy(
        env_id=env_id,
        keywords=keywords,
        mean=statistics.mean,
        scale=np.sqrt(statistics.var + env.epsilon),
        clip=env.clip_obs,
        layers=[
            (module.weight.numpy(force=True), module.bias.numpy(force=True))
            for module in modules
            if isinstance(module, torch.nn.Linear)
        ],
    )
