"""What a single environment and a batch both show, beyond Gymnasium's interface."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from hydroenv.envs.driver import Driver, entry
from hydroenv.stepping.state import State


class Face:
    _driver: Driver

    @property
    def observation_names(self) -> list[str]:
        """The name of each entry of an observation."""
        return list(self._driver.sensors.names)

    @property
    def actuator_limit(self) -> float | np.ndarray:
        """The control that an action of 1 asks for; an array if the actuators differ."""
        return _shared(self._driver.problem.limits)

    @property
    def actuator_lag(self) -> float | np.ndarray:
        """The time constant with which a control follows; an array if the actuators differ."""
        return _shared(self._driver.problem.lags)

    @property
    def action_interval(self) -> float:
        """The simulated time of one step."""
        return self._driver.settings.action_interval

    @property
    def baseline(self) -> dict[str, Any]:
        """The uncontrolled flow's means of the quantities in `info`, and of the `cost`."""
        return entry(self._driver.baseline, ())

    def get_state(self) -> State:
        """A picklable snapshot of the flow, from which `set_state` or a `start` goes on as if
        unbroken. It holds no step count of the episode, and no generator for later resets."""
        return self._driver.latest.state.copy()

    def set_state(self, state: State) -> None:
        """Go to a snapshot from the same mesh. One environment's serves for all of a batch."""
        self._driver.restore(state)

    def _spaces(self) -> tuple[Box, Box]:
        """One environment's observation space and action space."""
        largest = np.finfo(np.float32).max  # The guard keeps every sensor finite, but no more.
        return (
            Box(-largest, largest, (len(self._driver.sensors.names),), np.float32),
            Box(-1, 1, self._driver.problem.limits.shape, np.float32),
        )


def _shared(values: np.ndarray) -> float | np.ndarray:
    return values.copy() if np.ptp(values) else float(values[0])
