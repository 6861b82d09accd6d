"""How `hydroenv train` trains on a flow, unless a flag says otherwise."""

from dataclasses import fields, replace
from typing import Any

from hydroenv.flows.registry import record_of
from hydroenv.spec.flow import Flow
from hydroenv.spec.hyperparameters import Hyperparameters

UNLIMITED = 2**62
"""The steps of a method that decides for itself when to stop."""

UNUSED_HYPERPARAMETERS = {
    "auto": tuple(
        field.name for field in fields(Hyperparameters) if field.name not in ("steps", "num_envs")
    ),
    "gradient": ("minibatch", "epochs", "discount"),
}
"""For each method, the hyperparameters that it does not have."""

# SAC's replay buffer holds this many observed values, or this many episodes if that is more.
_REPLAYED_VALUES = 10**7
_REPLAYED_EPISODES = 2

# For each method, the hyperparameters that differ from PPO's.
_CHANGES_FROM_PPO: dict[str, dict[str, Any]] = {
    "ppo": {},
    "sac": {"minibatch": 256, "epochs": 4, "learning_rate": 1e-3},
    "gradient": {
        "steps": 4_800,
        "num_envs": 4,
        "rollout_steps": 40,
        "learning_rate": 1e-2,
        "exploration": 0.01,
    },
}


def defaults_for(env_id: str, flow: Flow, method: str) -> Hyperparameters:
    """Return the defaults that are tuned for a built-in id, or the method's for any other flow.

    Every method trains on episodes of the task's own length.
    """
    if method == "auto":
        # In two dimensions, 16 environments fill the vector registers, and cost little more than 4.
        # A span's planes fill them already, but an error bar needs two episodes.
        num_envs = 2 if flow.span else 16
        return Hyperparameters(steps=UNLIMITED, num_envs=num_envs, episode_steps=flow.episode_steps)
    tuned = Hyperparameters()
    changes = dict(_CHANGES_FROM_PPO[method])
    task_record = record_of(env_id)
    if task_record is not None:
        tuned = task_record.ppo or tuned
        changes.update(task_record.changes_for_method.get(method, {}))
    changes["episode_steps"] = flow.episode_steps
    return replace(tuned, **changes)


def replayed_steps(hyperparameters: Hyperparameters, observed: int) -> int:
    """Return how many steps of the batch SAC's replay buffer holds.

    The buffer is saved after each update, so it is kept small. But it must span whole episodes,
    or the critic would forget their beginnings while it learns their ends.

    Args:
        observed: The number of values that all agents of one environment observe at a step.
    """
    affordable = _REPLAYED_VALUES // (observed * hyperparameters.num_envs)
    whole_episodes = _REPLAYED_EPISODES * hyperparameters.episode_steps
    whole_training = max(hyperparameters.steps // hyperparameters.num_envs, 1)
    return min(max(affordable, whole_episodes), whole_training)
