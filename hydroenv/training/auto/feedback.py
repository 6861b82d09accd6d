"""The linear policy that the method trains, and its derivatives.

A variable named `to_x` holds a sensitivity: the derivative of the summed reward by x.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hydroenv.config.config import Config
from hydroenv.control.memory import Memory, MemoryState
from hydroenv.policies.policy import Policy
from hydroenv.tasks.windows import Windows

_SENSOR_CLIP = 10.0  # In standard deviations of the probing.


class Coefficients(NamedTuple):
    """The parts of a vector of parameters, as views. Leading axes are those of the vectors.

    Attributes:
        weights: [..., output, feature] the factors of an agent's features.
        biases: [..., output]
        signal_gain: [..., 1] the factor of the open-loop signal.
    """

    weights: np.ndarray
    biases: np.ndarray
    signal_gain: np.ndarray

    def flattened(self) -> np.ndarray:
        """Return the vectors of parameters, as [..., parameter]."""
        weights = self.weights.reshape(*self.biases.shape[:-1], -1)
        return np.concatenate([weights, self.biases, self.signal_gain], axis=-1)


class Decision(NamedTuple):
    """One step of the policy in a batch. Each array has a first axis for the environments.

    Attributes:
        sensors: [agent, entry] the normalised sensors.
        features: [agent, feature]
        open_loop: [actuator] the open-loop signal, before its gain.
        actions: [actuator] the clipped actions.
        memory: The memory's state after the step.
    """

    sensors: np.ndarray
    features: np.ndarray
    open_loop: np.ndarray
    actions: np.ndarray
    memory: MemoryState


@dataclass(frozen=True, eq=False)
class LinearFeedback:
    """The policies whose actions are linear in a memory's features, until they are clipped.

    Each vector of parameters picks one such policy. A vector of zeros applies no control.

    Attributes:
        mean, scale: [entry] the normalisation of an agent's sensors.
        windows: The part of the observation that each agent sees, or None without agents.
        action_size: The size of the actions that are of use.
        stirred_moments: The `moments_of` the features under the probing's random actions.
    """

    mean: np.ndarray
    scale: np.ndarray
    windows: Windows | None
    memory: Memory
    action_size: float
    stirred_moments: np.ndarray

    @property
    def outputs(self) -> int:
        """The number of actuators of each agent."""
        return self.memory.actuators // self.memory.agents

    @property
    def parameter_count(self) -> int:
        """The length of a vector of parameters."""
        return self.outputs * (self.memory.feature_count + 1) + 1

    def split(self, parameters: np.ndarray) -> Coefficients:
        """Return the parts of `parameters[..., parameter]`."""
        weights, biases, signal_gain = np.split(parameters, [-self.outputs - 1, -1], axis=-1)
        weights = weights.reshape(*parameters.shape[:-1], self.outputs, -1)
        return Coefficients(weights, biases, signal_gain)

    def empty_memory(self, num_envs: int) -> MemoryState:
        """Return the memory's state at the start of a batch's episodes."""
        return self.memory.unflatten(np.zeros((num_envs, self.memory.state_size)))

    def decide(
        self, parameters: np.ndarray, observations: np.ndarray, state: MemoryState
    ) -> Decision:
        """Take one step, with one vector of parameters, or with one for each environment."""
        weights, biases, signal_gain = self.split(parameters)
        by_agent = self.windows(observations) if self.windows else observations[:, None]
        sensors = ((by_agent - self.mean) / self.scale).clip(-_SENSOR_CLIP, _SENSOR_CLIP)
        features = self.memory.features(sensors, state)
        outputs = np.einsum("...of,...af->...ao", weights, features) + biases[..., None, :]
        open_loop = self.memory.open_loop_action(state)
        actions = (outputs.reshape(open_loop.shape) + signal_gain * open_loop).clip(-1, 1)
        next_state = self.memory.next_state(state, features, actions)
        return Decision(sensors, features, open_loop, actions, next_state)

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
        memory = self.memory
        num_envs = len(to_actions)
        to_actions = to_actions + to_next_memory.actions
        is_clipped = np.abs(decision.actions) == 1
        to_outputs = np.where(is_clipped, 0, to_actions).reshape(num_envs, memory.agents, -1)

        # A clipped action has no derivative. But if it should shrink, the parameters are told so,
        # or a policy that starts at the limit could never leave it.
        should_grow = is_clipped & (to_actions * decision.actions > 0)
        wanted = np.where(should_grow, 0, to_actions)
        wanted_by_agent = wanted.reshape(to_outputs.shape)
        to_parameters = Coefficients(
            weights=np.einsum("eao,eaf->eof", wanted_by_agent, decision.features),
            biases=wanted_by_agent.sum(axis=1),
            signal_gain=(wanted * decision.open_loop).sum(axis=1, keepdims=True),
        )

        to_features = to_outputs @ self.split(parameters).weights
        to_levels = to_features.reshape(num_envs, memory.agents, -1, memory.channels)
        to_levels[:, :, 1:] += to_next_memory.filters
        for stage in reversed(range(len(memory.rates))):
            to_levels[:, :, stage] += memory.rates[stage] * to_levels[:, :, stage + 1]
        to_filters = (1 - memory.rates[:, None]) * to_levels[:, :, 1:]
        to_projected, to_own_actions = np.split(to_levels[:, :, 0], [-self.outputs], axis=-1)
        to_memory = to_next_memory._replace(
            actions=to_own_actions.reshape(num_envs, -1), filters=to_filters
        )
        to_observations = self._sensors_back(decision.sensors, to_projected @ memory.projection)
        return to_parameters.flattened(), to_observations, to_memory

    def as_policy(self, parameters: np.ndarray, env_id: str, config: Config) -> Policy:
        """Return the policy that a vector of parameters picks."""
        weights, biases, signal_gain = self.split(parameters)
        memory = replace(self.memory, signal=signal_gain * self.memory.signal)
        layers = [(weights, biases)]
        return Policy(
            env_id, config, self.mean, self.scale, _SENSOR_CLIP, layers, self.windows, memory
        )

    def _sensors_back(self, sensors: np.ndarray, to_sensors: np.ndarray) -> np.ndarray:
        """Return the sensitivity to the observations, from that to the normalised sensors."""
        to_entries = np.where(np.abs(sensors) < _SENSOR_CLIP, to_sensors / self.scale, 0)
        if self.windows is None:
            return to_entries[:, 0]
        # The index -1 in a window reads a constant. Its sensitivity goes to a spare last column.
        to_padded = np.zeros((len(sensors), self.windows.size + 1))
        np.add.at(to_padded.T, self.windows.entries, np.moveaxis(to_entries, 0, -1))
        return to_padded[:, :-1]


def moments_of(features: np.ndarray) -> np.ndarray:
    """Return the mean products of `features[..., feature]`, with a 1 as a last feature."""
    samples = features.reshape(-1, features.shape[-1])
    samples = np.column_stack([samples, np.ones(len(samples))])
    return samples.T @ samples / len(samples)
