"""A batch in which every agent counts as an environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from hydroenv.envs.agents import Team
from hydroenv.envs.base import unwrap_flow
from hydroenv.envs.vector import FlowVectorEnv, episodes_of
from hydroenv.runtime.errors import InputError


class _BatchOfAgents:
    """A proxy of a native batch, whose `num_envs` counts the agents.

    skrl reads `num_envs` from the unwrapped batch, past every wrapper.
    """

    def __init__(self, native_batch: FlowVectorEnv, num_envs: int) -> None:
        # Past `__setattr__`, which would set these on the native batch.
        vars(self).update(native_batch=native_batch, num_envs=num_envs)

    def __getattr__(self, name: str) -> object:
        return getattr(object.__getattribute__(self, "native_batch"), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.native_batch, name, value)


class AgentsAsEnvs(VectorWrapper):
    """A wrapper that shows each agent of a native batch as an environment.

    Any trainer then learns one policy for all the agents. The first flow's agents come first. A
    flow's agents all end together, and each agent gets its flow's `info`.

    Seeds and a `reset_mask` may have an entry for each flow or for each agent. With a seed for each
    agent, a flow takes the seed of its first agent. Put wrappers that change the rewards around
    this wrapper, where they see each agent's reward.
    """

    def __init__(self, env: VectorEnv) -> None:
        sim = unwrap_flow(env)
        if not isinstance(sim, FlowVectorEnv):
            raise InputError("AgentsAsEnvs takes a batch. For one flow, use hydroenv.pettingzoo.")
        super().__init__(env)
        self._sim = sim
        self._team = Team(env, env.single_observation_space)
        self._episodes = episodes_of(sim)
        self.single_observation_space = self._team.observation_space
        self.single_action_space = Box(-1, 1, (1,), np.float32)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    @property
    def num_envs(self) -> int:  # type: ignore[override]
        """The number of flows times the number of agents in each flow."""
        return self.env.num_envs * self._team.size

    @property
    def unwrapped(self) -> Any:
        """The native batch, but with the `num_envs` of this wrapper."""
        return _BatchOfAgents(self._sim, self.num_envs)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None and np.shape(seed) == (self.num_envs,):
            seed = list(seed[:: self._team.size])
        if isinstance(options, Mapping) and np.size(options.get("reset_mask", ())) == self.num_envs:
            mask_by_flow = np.reshape(options["reset_mask"], (-1, self._team.size))
            if (mask_by_flow != mask_by_flow[:, :1]).any():
                raise InputError("A reset_mask must take all of a flow's agents, or none.")
            options = {**options, "reset_mask": mask_by_flow[:, 0]}
        observations, info = self.env.reset(seed=seed, options=options)
        return self._agent_observations(observations), self._repeat_for_agents(info)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        shape = np.shape(actions)
        if shape not in [(self.num_envs, 1), (self.num_envs,)]:
            raise InputError(f"The action's shape must be {(self.num_envs, 1)}, not {shape}.")
        actions_by_flow = np.reshape(actions, (-1, self._team.size))
        observations, rewards, terminated, truncated, info = self.env.step(actions_by_flow)

        agent_info = self._repeat_for_agents(info)
        for i in np.flatnonzero(agent_info.get("_final_obs", [])):
            windows = self._team.windows(agent_info["final_obs"][i])
            agent_info["final_obs"][i] = windows[i % self._team.size]
        if self._team.local_weight and not np.array_equal(rewards, self._episodes.rewards):
            raise InputError(
                "A wrapper under AgentsAsEnvs changes the flow's reward, but cannot reach the "
                "agents' local ones. Put it around AgentsAsEnvs instead."
            )
        agent_rewards = self._team.rewards(rewards, self._episodes.local_rewards).ravel()
        return (
            self._agent_observations(observations),
            agent_rewards,
            self._repeat_for_agents(terminated),
            self._repeat_for_agents(truncated),
            agent_info,
        )

    def _agent_observations(self, observations: np.ndarray) -> np.ndarray:
        """Return each agent's window of its flow's observation, as [agent, entry]."""
        return self._team.windows(observations).reshape(self.num_envs, -1)

    def _repeat_for_agents(self, values: Any) -> Any:
        """Return values with each flow's entry repeated for its agents, at any depth of `info`."""
        if isinstance(values, Mapping):
            return {key: self._repeat_for_agents(value) for key, value in values.items()}
        if isinstance(values, list):
            return [value for value in values for _ in range(self._team.size)]
        is_by_flow = np.shape(values)[:1] == (self.env.num_envs,)
        return np.repeat(values, self._team.size, axis=0) if is_by_flow else values
