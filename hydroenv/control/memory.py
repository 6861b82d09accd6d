"""What a trained policy remembers: its sensors and its own actions, through low-pass filters."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from hydroenv.control.policy_memory import Network


class MemoryState(NamedTuple):
    """The contents of a `Memory`. An episode starts with zeros. Leading axes are environments.

    Attributes:
        phase: [..., 1] the phase of the open-loop signal, in cycles.
        actions: [..., actuator] the last action.
        filters: [..., agent, stage, channel] the output of each filter.
    """

    phase: np.ndarray
    actions: np.ndarray
    filters: np.ndarray

    def flattened(self) -> np.ndarray:
        """Return the three parts side by side, as [..., value]."""
        filters = self.filters.reshape(*self.phase.shape[:-1], -1)
        return np.concatenate([self.phase, self.actions, filters], axis=-1)


@dataclass(frozen=True, eq=False)
class Memory:
    """A cascade of first-order low-pass filters for each agent, and an open-loop signal.

    An agent's channels are its projected sensors, followed by its own last action. The first stage
    filters the channels, and each further stage filters the stage before it. The stages therefore
    hold ever older averages of the past. A policy without agents counts as one agent.

    Attributes:
        projection: [channel, entry] the map from an agent's normalised sensors to their channels.
        rates: [stage] the share of the distance to its input that a filter covers in one step.
        signal: [2, actuator] the factors of the cosine and the sine in the open-loop signal.
        frequency: The open-loop signal's cycles per step.
        agents: The number of agents, which divide the actuators equally.
    """

    projection: np.ndarray
    rates: np.ndarray
    signal: np.ndarray
    frequency: float
    agents: int

    @property
    def actuators(self) -> int:
        """The number of values in an action."""
        return self.signal.shape[1]

    @property
    def channels(self) -> int:
        """The number of values that each stage of an agent's filters holds."""
        return len(self.projection) + self.actuators // self.agents

    @property
    def feature_count(self) -> int:
        """The number of features of each agent: its channels, and then those of each stage."""
        return (1 + len(self.rates)) * self.channels

    @property
    def state_size(self) -> int:
        """The number of values in one environment's flattened state."""
        return 1 + self.actuators + prod(self._filters_shape)

    def act(
        self, sensors: np.ndarray, state: np.ndarray, network: Network
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the actions and the next flattened state, as a `PolicyMemory` does."""
        parts = self.unflatten(state)
        features = self.features(sensors, parts)
        actions = (network(features) + self.open_loop_action(parts)).clip(-1, 1)
        return actions, self.next_state(parts, features, actions).flattened()

    def unflatten(self, values: np.ndarray) -> MemoryState:
        """Return the state whose `flattened` form is `values[..., value]`."""
        phase, actions, filters = np.split(values, [1, 1 + self.actuators], axis=-1)
        filters = filters.reshape(*values.shape[:-1], *self._filters_shape)
        return MemoryState(phase, actions, filters)

    def features(self, sensors: np.ndarray, state: MemoryState) -> np.ndarray:
        """Return [..., agent, feature], for the normalised `sensors[..., agent, entry]`."""
        # This avoids BLAS, whose rounding depends on the batch size and on the threads.
        projected = np.einsum("ci,...i->...c", self.projection, sensors)
        own_actions = state.actions.reshape(*sensors.shape[:-1], -1)
        levels = [np.concatenate([projected, own_actions], axis=-1)]
        for stage, rate in enumerate(self.rates):
            previous = state.filters[..., stage, :]
            levels.append(previous + rate * (levels[-1] - previous))
        return np.concatenate(levels, axis=-1)

    def open_loop_action(self, state: MemoryState) -> np.ndarray:
        """Return [..., actuator] the open-loop signal at a state's phase."""
        angle = 2 * np.pi * state.phase
        return np.cos(angle) * self.signal[0] + np.sin(angle) * self.signal[1]

    def next_state(
        self, state: MemoryState, features: np.ndarray, actions: np.ndarray
    ) -> MemoryState:
        """Return the state after a step, from the features and the actions of that step."""
        filters = features[..., self.channels :].reshape(state.filters.shape)
        return MemoryState((state.phase + self.frequency) % 1, actions, filters)

    @property
    def _filters_shape(self) -> tuple[int, int, int]:
        return (self.agents, len(self.rates), self.channels)
