"""The policy that the method trains, and its derivatives.

A variable named `to_x` holds a sensitivity: the derivative of the summed reward by x.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from hydroenv.config.config import Config
from hydroenv.control.laws import Controller
from hydroenv.control.memory import Memory, MemoryState
from hydroenv.policies.policy import Policy
from hydroenv.tasks.windows import Windows
from hydroenv.training.agents import AgentLayout
from hydroenv.training.auto.network import Activations, Network
from hydroenv.training.moments import moments_of
from hydroenv.training.probing import SENSOR_CLIP, TaskScales

_STIRRED_SAMPLES = 1000


class Decision(NamedTuple):
    """One step of the policy in a batch. Each array has a first axis for the environments.

    Attributes:
        is_in_range: [agent, entry] whether a normalised sensor was left unclipped.
        activations: Those of the network.
        open_loop: [actuator] the open-loop signal, before its gain.
        actions: [actuator] the clipped actions.
        memory: The memory's state after the step.
    """

    is_in_range: np.ndarray
    activations: Activations
    open_loop: np.ndarray
    actions: np.ndarray
    memory: MemoryState


@dataclass(frozen=True, eq=False)
class Feedback:
    """The policies that apply a small network to a memory's features, and add an open-loop signal.

    Each vector of parameters picks one such policy. A vector of zeros applies no control.

    Attributes:
        mean, scale: [entry] the normalisation of an agent's sensors.
        windows: The part of the observation that each agent sees, or None without agents.
        action_size: The size of the actions that are of use.
        stirred_moments: The `moments_of` the features and a 1, under the probing's random actions.
    """

    mean: np.ndarray
    scale: np.ndarray
    windows: Windows | None
    memory: Memory
    action_size: float
    stirred_moments: np.ndarray

    @classmethod
    def of(
        cls, scales: TaskScales, layout: AgentLayout, signal: np.ndarray, frequency: float
    ) -> Self:
        """Return the policies that suit a probed task, with a signal as in `Memory`."""
        memory = scales.memory(layout.agents, layout.outputs)
        return cls(
            mean=scales.mean,
            scale=scales.scale,
            windows=layout.windows,
            memory=replace(memory, signal=signal, frequency=frequency),
            action_size=scales.action_size,
            stirred_moments=scales.stirred_moments,
        )

    @cached_property
    def network(self) -> Network:
        """The network that each agent applies."""
        outputs = self.memory.actuators // self.memory.agents
        return Network(self.memory.feature_count, outputs, self.action_size)

    @cached_property
    def stirred_features(self) -> np.ndarray:
        """[sample, feature] a fixed set of normal samples that have the `stirred_moments`."""
        mean = self.stirred_moments[-1, :-1]
        covariance = self.stirred_moments[:-1, :-1] - np.outer(mean, mean)
        rng = np.random.default_rng(0)
        return rng.multivariate_normal(
            mean, covariance, _STIRRED_SAMPLES, check_valid="ignore", method="eigh"
        )

    def stirred_input_moments(self, parameters: np.ndarray) -> np.ndarray:
        """Return the `moments_of` the output layer's inputs, under the probing's random actions."""
        return moments_of(self.network.activate(parameters, self.stirred_features).inputs)

    def empty_memory(self, num_envs: int) -> MemoryState:
        """Return the memory's state at the start of a batch's episodes."""
        return self.memory.unflatten(np.zeros((num_envs, self.memory.state_size)))

    def controller(self, parameters: np.ndarray, num_envs: int) -> Controller:
        """Return a batch's controller for one episode. The parameters are as in `decide`."""
        memory = self.empty_memory(num_envs)

        def act(observations: np.ndarray) -> np.ndarray:
            nonlocal memory
            decision = self.decide(parameters, observations, memory)
            memory = decision.memory
            return decision.actions

        return act

    def decide(
        self, parameters: np.ndarray, observations: np.ndarray, state: MemoryState
    ) -> Decision:
        """Take one step, with one vector of parameters, or with one for each environment."""
        by_agent = self.windows(observations) if self.windows else observations[:, None]
        sensors = by_agent - self.mean
        sensors /= self.scale
        sensors.clip(-SENSOR_CLIP, SENSOR_CLIP, out=sensors)
        is_in_range = (sensors > -SENSOR_CLIP) & (sensors < SENSOR_CLIP)
        features = self.memory.features(sensors, state)
        activations = self.network.activate(parameters, features)
        open_loop = self.memory.open_loop_action(state)
        signal = self.network.split(parameters).signal_gain * open_loop
        actions = (activations.outputs.reshape(signal.shape) + signal).clip(-1, 1)
        next_state = self.memory.next_state(state, features, actions)
        return Decision(is_in_range, activations, open_loop, actions, next_state)

    def decide_back(
        self,
        parameters: np.ndarray,
        decision: Decision,
        to_actions: np.ndarray,
        to_next_memory: MemoryState,
    ) -> tuple[np.ndarray, np.ndarray, MemoryState]:
        """Apply the adjoint of `decide`, for one vector of parameters.

        Returns:
            Each environment's sensitivities to the parameters, to the observation and to the memory
            before the step.
        """
        network = self.network
        by_agent = decision.activations.outputs.shape
        to_actions = to_actions + to_next_memory.actions
        is_clipped = np.abs(decision.actions) == 1
        to_outputs = np.where(is_clipped, 0, to_actions).reshape(by_agent)
        to_features = network.features_back(parameters, decision.activations, to_outputs)
        to_channels, to_memory = self._memory_back(to_features, to_next_memory)

        # A clipped action has no derivative. But if it should shrink, the parameters are told so,
        # or a policy that starts at the limit could never leave it.
        should_grow = is_clipped & (to_actions * decision.actions > 0)
        wanted = np.where(should_grow, 0, to_actions)
        to_layers = network.layers_back(parameters, decision.activations, wanted.reshape(by_agent))
        to_signal_gain = (wanted * decision.open_loop).sum(axis=1, keepdims=True)
        to_parameters = to_layers._replace(signal_gain=to_signal_gain).flattened()
        return to_parameters, self._sensors_back(decision, to_channels), to_memory

    def as_policy(self, parameters: np.ndarray, env_id: str, config: Config) -> Policy:
        """Return the policy that a vector of parameters picks."""
        signal_gain = self.network.split(parameters).signal_gain
        memory = replace(self.memory, signal=signal_gain * self.memory.signal)
        layers = self.network.as_layers(parameters)
        return Policy(
            env_id, config, self.mean, self.scale, SENSOR_CLIP, layers, self.windows, memory
        )

    def _memory_back(
        self, to_features: np.ndarray, to_next_memory: MemoryState
    ) -> tuple[np.ndarray, MemoryState]:
        """Return the sensitivities to the sensors' channels, and to the memory before the step."""
        memory = self.memory
        num_envs = len(to_features)
        to_levels = to_features.reshape(num_envs, memory.agents, -1, memory.channels).copy()
        to_levels[:, :, 1:] += to_next_memory.filters
        for stage in reversed(range(len(memory.rates))):
            to_levels[:, :, stage] += memory.rates[stage] * to_levels[:, :, stage + 1]
        to_filters = (1 - memory.rates[:, None]) * to_levels[:, :, 1:]
        to_channels, to_own_actions = np.split(to_levels[:, :, 0], [len(memory.projection)], -1)
        to_memory = to_next_memory._replace(
            actions=to_own_actions.reshape(num_envs, -1), filters=to_filters
        )
        return to_channels, to_memory

    def _sensors_back(self, decision: Decision, to_channels: np.ndarray) -> np.ndarray:
        """Return the sensitivity to the observations, from that to the sensors' channels."""
        to_entries = to_channels @ (self.memory.projection / self.scale)
        to_entries *= decision.is_in_range
        return to_entries.reshape(len(to_entries), -1) @ self._selection

    @cached_property
    def _selection(self) -> csr_array:
        """[agent and entry, observation's entry] the matrix that picks what the agents see."""
        entries = self.windows.entries.ravel() if self.windows else np.arange(len(self.mean))
        size = self.windows.size if self.windows else len(entries)
        (rows,) = np.nonzero(entries >= 0)  # The index -1 in a window reads a constant.
        return csr_array((np.ones(len(rows)), (rows, entries[rows])), shape=(len(entries), size))
