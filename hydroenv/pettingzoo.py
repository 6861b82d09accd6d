"""A flow with one agent for each actuator, as a PettingZoo environment."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any, Self, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from hydroenv.config.episode import as_options
from hydroenv.envs.agents import Team
from hydroenv.envs.base import METADATA, batch_of
from hydroenv.envs.registry import find_spec
from hydroenv.runtime.errors import InputError, require

require("pettingzoo", extra="agents")

from pettingzoo import ParallelEnv  # noqa: E402

__all__ = ["parallel_env"]

_Value = TypeVar("_Value")


def parallel_env(id: str, **keywords: Any) -> ParallelEnv:
    """Return a `ParallelEnv` whose agents are "actuator_0", "actuator_1", and so on.

    Its `state()` returns the whole observation. Its `sim` is the unwrapped Gymnasium environment.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        keywords: The environment's keywords.
    """
    return _ParallelFlow(gym.make(find_spec(id), **keywords))


class _FlatInfo(dict[str, Any]):
    """An `info` in which each mean is an entry of its own, such as "mean_drag".

    Trainers make a tensor of each entry, so no entry may be a dictionary. `info["mean"]` still
    returns the means together.
    """

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> Self:
        """Flatten an environment's `info`."""
        entries = {key: value for key, value in info.items() if key != "mean"}
        means = {f"mean_{name}": value for name, value in info["mean"].items()}
        return cls(entries | means)

    def __missing__(self, key: str) -> dict[str, float | np.ndarray]:
        if key != "mean":
            raise KeyError(key)
        return {
            name.removeprefix("mean_"): value
            for name, value in self.items()
            if name.startswith("mean_")
        }


class _ParallelFlow(ParallelEnv):
    """The adapter from one Gymnasium environment to PettingZoo's `ParallelEnv`."""

    def __init__(self, env: gym.Env) -> None:
        self._env = env
        self.sim = env.unwrapped
        self._team = Team(env, env.observation_space)
        self.metadata = METADATA | {"name": env.spec.id if env.spec else None}
        self.render_mode = env.render_mode
        self.state_space = env.observation_space
        self.possible_agents = [f"actuator_{number}" for number in range(self._team.size)]
        self.agents: list[str] = []
        # Each agent has its own copy of a space, because a space holds a random generator.
        self.observation_spaces = self._copy_for_each_agent(self._team.observation_space)
        self.action_spaces = self._copy_for_each_agent(Box(-1, 1, (1,), np.float32))

    @property
    def np_random(self) -> np.random.Generator:
        """The environment's random generator, from which SuperSuit's wrappers draw."""
        return self.sim.np_random

    def observation_space(self, agent: str) -> Box:
        """Return an agent's observation space."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        """Return an agent's action space."""
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Mapping[str, object] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, _FlatInfo]]:
        """Start an episode, and return each agent's observation and `info`."""
        env_options = as_options(options)
        env_options.pop("options", None)  # PettingZoo's API test passes options={"options": 1}.
        observation, info = self._env.reset(seed=seed, options=env_options)
        self.agents = list(self.possible_agents)
        observations = self._by_agent(self._team.windows(observation))
        return observations, self._copy_for_each_agent(_FlatInfo.of(info))

    def step(
        self, actions: Mapping[str, ArrayLike]
    ) -> tuple[
        dict[str, np.ndarray],
        dict[str, float],
        dict[str, bool],
        dict[str, bool],
        dict[str, _FlatInfo],
    ]:
        """Apply every agent's action, and return the five results of a step, each by agent."""
        if not self.agents:
            raise ResetNeeded("Call reset() first.")
        if not isinstance(actions, Mapping) or set(actions) != set(self.agents):
            raise InputError(f"A step needs an action for each of {', '.join(self.agents)}.")
        if any(np.size(action) != 1 for action in actions.values()):
            raise InputError("Each agent's action is one number.")

        joint_action = [np.ravel(actions[agent])[0] for agent in self.agents]
        observation, reward, terminated, truncated, info = self._env.step(joint_action)
        local_rewards = batch_of(self.sim).latest.local_rewards[0]
        rewards = self._team.rewards(float(reward), local_rewards)
        if truncated:
            self.agents = []
        return (
            self._by_agent(self._team.windows(observation)),
            self._by_agent(rewards.tolist()),
            self._copy_for_each_agent(terminated),
            self._copy_for_each_agent(truncated),
            self._copy_for_each_agent(_FlatInfo.of(info)),
        )

    def state(self) -> np.ndarray:
        """Return the whole observation, of which each agent sees a part."""
        return batch_of(self.sim).observe()[0]

    def render(self) -> Any:
        """Return what the environment renders."""
        return self._env.render()

    def close(self) -> None:
        """Close the environment."""
        self._env.close()

    def _by_agent(self, values: Iterable[_Value]) -> dict[str, _Value]:
        """Return one value for each agent, by the agent's name."""
        return dict(zip(self.possible_agents, values, strict=True))

    def _copy_for_each_agent(self, value: _Value) -> dict[str, _Value]:
        return {agent: deepcopy(value) for agent in self.possible_agents}
