"""What every kind of a policy's memory offers.

A new kind also needs its entries in `io/memory_entries.py`, and its nodes in `io/onnx_file.py`.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

Network = Callable[[np.ndarray], np.ndarray]
"""A policy's network. It gives [..., actuator] outputs for [..., agent, feature] features."""


class PolicyMemory(Protocol):
    """A rule that turns the sensors and a state into the features that a policy's network reads."""

    @property
    def state_size(self) -> int:
        """The number of values in one environment's state. An episode starts with zeros."""

    def act(
        self, sensors: np.ndarray, state: np.ndarray, network: Network
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the actions [..., actuator], clipped to ±1, and the next state.

        Args:
            sensors: [..., agent, entry] the normalised sensors.
            state: [..., value] the state that the last step left.
        """
