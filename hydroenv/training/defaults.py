"""How `hydroenv train` trains on a flow, unless a flag says otherwise."""

from dataclasses import replace
from typing import Any, NamedTuple

from hydroenv.flows.registry import record_of
from hydroenv.spec.flow import Flow
from hydroenv.spec.hyperparameters import Hyperparameters

UNUSED = {"gradient": ("minibatch", "epochs", "discount")}
"""By method, the hyperparameters that it does not have."""

_REPLAYED_VALUES = 10**7
_REPLAYED_EPISODES = 2

# What other methods do otherwise than PPO.
_BY_METHOD: dict[str, dict[str, Any]] = {
    "ppo": {},
    "sac": {"minibatch": 256, "epochs": 4, "learning_rate": 1e-3},
    "gradient": {
        "steps": 4_800,
        "num_envs": 4,
        "episode_steps": 320,
        "rollout_steps": 40,
        "learning_rate": 1e-2,
        "exploration": 0.01,
    },
}


class TrainingDefaults(NamedTuple):
    """The hyperparameters, and the sensors that the policy sees; None stands for the flow's own."""

    hyperparameters: Hyperparameters
    sensors: list[str] | None


def defaults_for(env_id: str, flow: Flow, method: str) -> TrainingDefaults:
    """Return what a built-in id's record says, or for any other flow the method's defaults."""
    untuned = Hyperparameters(episode_steps=flow.episode_steps)
    record = record_of(env_id)
    if record is None:
        return TrainingDefaults(replace(untuned, **_BY_METHOD[method]), None)
    changes: dict[str, Any] = _BY_METHOD[method] | dict(record.changes_for_method.get(method, {}))
    sensors = None if record.training_sensors is None else list(record.training_sensors)
    if method == "gradient" and sensors:  # It needs no critic, and so no whole state.
        sensors = [sensor for sensor in sensors if sensor != "control"]
    return TrainingDefaults(replace(record.ppo or untuned, **changes), sensors)


def replayed_steps(tuning: Hyperparameters, observed: int) -> int:
    """Return the steps of the batch that SAC's buffer holds.

    The buffer is saved after each update, so it is kept small. But it must span whole episodes,
    or the critic would forget their beginnings while it learns their ends.

    Args:
        observed: The values that one environment's agents see at a step.
    """
    affordable = _REPLAYED_VALUES // (observed * tuning.num_envs)
    whole_training = max(tuning.steps // tuning.num_envs, 1)
    return min(max(affordable, _REPLAYED_EPISODES * tuning.episode_steps), whole_training)
