"""The flows' ids in Gymnasium's registry."""

from typing import Any

import gymnasium as gym
import numpy as np

from hydroenv.flows import FLOWS
from hydroenv.runtime.errors import InputError, unknown


def register_all() -> None:
    for name, make_flow in FLOWS.items():
        gym.register(
            full_id(name),
            entry_point="hydroenv.envs.single:FlowEnv",
            vector_entry_point="hydroenv.envs.vector:FlowVectorEnv",
            max_episode_steps=make_flow().episode_steps,
            kwargs={"flow": name},
        )


def flow_name(id: str) -> str:
    """The flow of an id, which may lack its namespace or version."""
    name = id.removeprefix("hydroenv:").removeprefix("hydroenv/").removesuffix("-v0")
    if name not in FLOWS:
        raise InputError(unknown("environment", name, FLOWS))
    return name


def full_id(id: str) -> str:
    return f"hydroenv/{flow_name(id)}-v0"


def prepare(id: str, num_envs: int = 1, **keywords: Any) -> None:
    """Fill the cache with all that these environments need, so that later processes start at once.

    Args:
        id: As for `gymnasium.make`; "hydroenv/" and "-v0" may be left out.
        num_envs: The size of the batch, on which the compiled kernels depend.
        keywords: Those of the environment.
    """
    envs = gym.make_vec(full_id(id), num_envs=num_envs, **keywords)
    envs.reset(seed=0)
    envs.step(np.zeros(envs.action_space.shape or ()))
