"""A flow with one agent for each actuator, as a PettingZoo environment."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box

from hydroenv.config.episode import as_options
from hydroenv.envs.agents import Team
from hydroenv.envs.base import METADATA, batch_of
from hydroenv.envs.registry import find_spec
from hydroenv.runtime.errors import InputError, require

require("pettingzoo", extra="agents")

from pettingzoo import ParallelEnv  # noqa: E402

__all__ = ["parallel_env"]


def parallel_env(id: str, **keywords: Any) -> ParallelEnv:
    """A `ParallelEnv` whose agents are "actuator_0", "actuator_1", and so on.

    Its `state()` is the whole observation, and its `sim` the flow's own unwrapped environment.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        keywords: Those of the environment.
    """
    return _ParallelFlow(gym.make(find_spec(id), **keywords))


class _FlatInfo(dict[str, Any]):
    """An `info` whose means are entries of their own, as in "mean_drag", since trainers make a
    tensor of each entry. `info["mean"]` still gives them together."""

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> Self:
        means = {f"mean_{name}": value for name, value in info["mean"].items()}
        return cls({key: value for key, value in info.items() if key != "mean"} | means)

    def __missing__(self, key: str) -> dict[str, Any]:
        if key != "mean":
            raise KeyError(key)
        return {k.removeprefix("mean_"): v for k, v in self.items() if k.startswith("mean_")}


class _ParallelFlow(ParallelEnv):
    def __init__(self, env: gym.Env) -> None:
        self._env, self.sim, self._team = env, env.unwrapped, Team(env, env.observation_space)
        self.metadata = METADATA | {"name": env.spec and env.spec.id}
        self.render_mode, self.state_space = env.render_mode, env.observation_space
        self.possible_agents = [f"actuator_{number}" for number in range(self._team.size)]
        self.agents: list[str] = []
        # Each has its own, as a space carries a generator.
        spaces = self._team.observation_space, Box(-1, 1, (1,), np.float32)
        self.observation_spaces, self.action_spaces = map(self._for_each, spaces)

    @property
    def np_random(self) -> np.random.Generator:
        """The flow's generator, from which SuperSuit's wrappers draw."""
        return self.sim.np_random

    def observation_space(self, agent: str) -> Box:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        # PettingZoo's own test resets with options={"options": 1}.
        options = {key: value for key, value in as_options(options).items() if key != "options"}
        observation, info = self._env.reset(seed=seed, options=options)
        self.agents = list(self.possible_agents)
        return self._by_agent(self._team.windows(observation)), self._for_each(_FlatInfo.of(info))

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        if not self.agents:
            raise ResetNeeded("Call reset() first.")
        if not isinstance(actions, Mapping) or set(actions) != set(self.agents):
            raise InputError(f"A step needs an action for each of {', '.join(self.agents)}.")
        if any(np.size(action) != 1 for action in actions.values()):
            raise InputError("Each agent's action is one number.")
        joint = [np.ravel(actions[agent])[0] for agent in self.agents]
        observation, reward, terminated, truncated, info = self._env.step(joint)
        rewards = self._team.rewards(reward, batch_of(self.sim).latest.local_rewards[0])
        self.agents = [] if truncated else self.agents
        return (
            self._by_agent(self._team.windows(observation)),
            self._by_agent(rewards.tolist()),
            *map(self._for_each, (terminated, truncated, _FlatInfo.of(info))),
        )

    def state(self) -> np.ndarray:
        return batch_of(self.sim).observe()[0]

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()

    def _by_agent(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))

    def _for_each(self, value: Any) -> dict[str, Any]:
        return {agent: deepcopy(value) for agent in self.possible_agents}
