"""The memory of a linear state-space controller: an observer of the flow's state."""

from dataclasses import dataclass

import numpy as np

from hydroenv.control.policy_memory import Network


@dataclass(frozen=True, eq=False)
class Observer:
    """A `PolicyMemory` whose features are estimate = transition @ state + gain @ sensors.

    The state is the last estimate, followed by the last action. That action is the clipped one,
    which the flow received, so the estimate does not wind up while an actuator saturates.

    Attributes:
        transition: [feature, value] the estimate's part that comes from the state.
        gain: [feature, entry] the estimate's part that comes from the normalised sensors.
    """

    transition: np.ndarray
    gain: np.ndarray

    @property
    def state_size(self) -> int:
        """The number of values in one environment's state."""
        return self.transition.shape[1]

    def act(
        self, sensors: np.ndarray, state: np.ndarray, network: Network
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the actions and the next state, for the `sensors[..., 1, entry]` of one agent."""
        # This avoids BLAS, whose rounding depends on the batch size and on the threads.
        estimate = np.einsum("fv,...v->...f", self.transition, state)
        estimate += np.einsum("fi,...i->...f", self.gain, sensors[..., 0, :])
        actions = network(estimate[..., None, :]).clip(-1, 1)
        return actions, np.concatenate([estimate, actions], axis=-1)
