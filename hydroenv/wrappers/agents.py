"""A batch in which every agent counts as an environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from hydroenv.envs.agents import Team
from hydroenv.envs.base import flow_under
from hydroenv.envs.vector import FlowVectorEnv, episodes_of
from hydroenv.runtime.errors import InputError


class _BatchOfAgents:
    """A native batch whose `num_envs` counts the agents. skrl reads that past every wrapper."""

    def __init__(self, native_batch: FlowVectorEnv, num_envs: int) -> None:
        vars(self).update(native_batch=native_batch, num_envs=num_envs)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "native_batch"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.native_batch, name, value)


class AgentsAsEnvs(VectorWrapper):
    """Shows each agent of a native batch as an environment, so that any trainer learns one policy
    for them all. The first flow's agents come first, and a flow's agents all end together.

    Each gets its flow's `info`. Seeds and a `reset_mask` may have an entry for each flow or for
    each agent, of whom a flow's first gives its seed. Wrappers that change the rewards go around
    this one, where they see each agent's.
    """

    def __init__(self, env: VectorEnv) -> None:
        if not isinstance(sim := flow_under(env), FlowVectorEnv):
            raise InputError("AgentsAsEnvs takes a batch. For one flow, use hydroenv.pettingzoo.")
        super().__init__(env)
        self._sim = sim
        self._team, self._episodes = Team(env, env.single_observation_space), episodes_of(sim)
        self.single_observation_space = self._team.observation_space
        self.single_action_space = Box(-1, 1, (1,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def num_envs(self) -> int:  # type: ignore[override]
        """The flows times the agents in each."""
        return self.env.num_envs * self._team.size

    @property
    def unwrapped(self) -> Any:
        """The native batch, but with the `num_envs` of this one."""
        return _BatchOfAgents(self._sim, self.num_envs)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None and np.shape(seed) == (self.num_envs,):
            seed = list(seed[:: self._team.size])
        if isinstance(options, Mapping) and np.size(options.get("reset_mask", ())) == self.num_envs:
            by_flow = np.reshape(options["reset_mask"], (-1, self._team.size))
            if (by_flow != by_flow[:, :1]).any():
                raise InputError("A reset_mask must take all of a flow's agents, or none.")
            options = {**options, "reset_mask": by_flow[:, 0]}
        observations, info = self.env.reset(seed=seed, options=options)
        return self._seen(observations), self._for_each_agent(info)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if (shape := np.shape(actions)) not in [(self.num_envs, 1), (self.num_envs,)]:
            raise InputError(f"The action's shape must be {(self.num_envs, 1)}, not {shape}.")
        by_flow = np.reshape(actions, (-1, self._team.size))
        observations, rewards, *ends, info = self.env.step(by_flow)
        each = self._for_each_agent(info)
        for i in np.flatnonzero(each.get("_final_obs", [])):
            each["final_obs"][i] = self._team.windows(each["final_obs"][i])[i % self._team.size]
        if self._team.local_weight and not np.array_equal(rewards, self._episodes.rewards):
            raise InputError(
                "A wrapper under AgentsAsEnvs changes the flow's reward, but cannot reach the "
                "agents' local ones. Put it around AgentsAsEnvs instead."
            )
        rewards = self._team.rewards(rewards, self._episodes.local_rewards).ravel()
        terminated, truncated = map(self._for_each_agent, ends)
        return self._seen(observations), rewards, terminated, truncated, each

    def _seen(self, observations: np.ndarray) -> np.ndarray:
        return self._team.windows(observations).reshape(self.num_envs, -1)

    def _for_each_agent(self, values: Any) -> Any:
        if isinstance(values, Mapping):
            return {key: self._for_each_agent(value) for key, value in values.items()}
        if isinstance(values, list):
            return [value for value in values for _ in range(self._team.size)]
        is_by_flow = np.shape(values)[:1] == (self.env.num_envs,)
        return np.repeat(values, self._team.size, axis=0) if is_by_flow else values
