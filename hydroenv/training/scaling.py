"""The map from an agent's sensors to a network's inputs, and from its outputs to the actions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hydroenv.config.config import Config
from hydroenv.control.memory import Memory
from hydroenv.policies.policy import Policy
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.tasks.windows import Windows
from hydroenv.training.probing import SENSOR_CLIP, TaskScales

# Feedback may need more than the largest open-loop signal that does little harm.
_SIZES_IN_ACTION_UNIT = 2
# The whitening raises no mix of features by more than one over the root of this number.
_LEAST_VARIANCE = 0.05


@dataclass(frozen=True, kw_only=True, eq=False)
class Scaling:
    """All that lies between a flow and a network, for one agent.

    Attributes:
        mean, scale, clip: The normalised sensors are `(observation - mean) / scale`, clipped to
            ±clip.
        memory: The memory of one agent, or None if the network reads the normalised sensors.
        whitening: [input, feature] the map from the memory's features to the network's inputs.
            A filter's output is much like its input, and the map brings out their difference.
        action_unit: The action that an output of 1 stands for.
    """

    mean: np.ndarray
    scale: np.ndarray
    clip: float
    memory: Memory | None
    whitening: np.ndarray
    action_unit: float

    @classmethod
    def of_units(cls, units: np.ndarray) -> Self:
        """Return the scaling without memory that only divides each sensor by its unit."""
        return cls(
            mean=np.zeros_like(units),
            scale=units,
            clip=np.inf,
            memory=None,
            whitening=np.empty((0, 0)),
            action_unit=1.0,
        )

    @classmethod
    def of_probing(cls, scales: TaskScales, outputs: int) -> Self:
        """Return the scaling that suits a probed task, whose agents have so many actuators each."""
        size = scales.action_size
        moments = scales.stirred_moments[:-1, :-1] / size**2  # Without the constant feature.
        with single_threaded_blas():
            variances, directions = np.linalg.eigh(moments)
            whitening = directions / (size * np.sqrt(variances + _LEAST_VARIANCE)) @ directions.T
        return cls(
            mean=scales.mean,
            scale=scales.scale,
            clip=SENSOR_CLIP,
            memory=scales.memory(agents=1, outputs=outputs),
            whitening=whitening,
            action_unit=min(_SIZES_IN_ACTION_UNIT * size, 1.0),
        )

    @property
    def input_count(self) -> int:
        """The number of the network's inputs."""
        return self.memory.feature_count if self.memory else len(self.mean)

    @property
    def state_size(self) -> int:
        """The number of values in an agent's flattened memory."""
        return self.memory.state_size if self.memory else 0

    def renormalised(self, mean: np.ndarray, deviation: np.ndarray) -> Self:
        """Return the scaling that normalises the sensors once more, by statistics of its inputs."""
        return replace(
            self, mean=self.mean + mean * self.scale, scale=deviation * self.scale, clip=SENSOR_CLIP
        )

    def inputs(
        self, observations: np.ndarray, last_actions: np.ndarray, flat_state: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the network's inputs and the memory's next state. Leading axes are agents."""
        sensors = ((observations - self.mean) / self.scale).clip(-self.clip, self.clip)
        memory = self.memory
        if memory is None:
            return sensors, flat_state
        state = memory.unflatten(flat_state)._replace(actions=last_actions)
        features = memory.features(sensors[..., None, :], state)
        # This avoids BLAS, whose rounding depends on the threads.
        inputs = np.einsum("if,...f->...i", self.whitening, features[..., 0, :])
        next_state = memory.next_state(state, features, last_actions)
        return inputs.astype(np.float32), next_state.flattened()

    def policy(
        self,
        env_id: str,
        config: Config,
        network: list[tuple[np.ndarray, np.ndarray]],
        windows: Windows | None,
    ) -> Policy:
        """Return the policy in which every agent applies this scaling around a network's layers."""
        layers = list(network)
        last_weights, last_biases = layers[-1]
        layers[-1] = (self.action_unit * last_weights, self.action_unit * last_biases)
        memory = self.memory
        if memory:
            first_weights, first_biases = layers[0]
            layers[0] = (np.einsum("oi,if->of", first_weights, self.whitening), first_biases)
            agents = len(windows.entries) if windows else 1
            memory = replace(memory, signal=np.tile(memory.signal, agents), agents=agents)
        return Policy(env_id, config, self.mean, self.scale, self.clip, layers, windows, memory)
