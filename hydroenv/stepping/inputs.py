"""What drives a flow through an interval: the lagged controls, the noise and the disturbances."""

from functools import lru_cache

import numpy as np

from hydroenv.fem.balance import balanced, balanced_adjoint
from hydroenv.fem.physics import Physics
from hydroenv.runtime.arrays import Array, beside
from hydroenv.stepping.state import State


class Inputs:
    """The values of a flow's inputs: first the controls, and then the forcings' signals.

    Every input is an exact function of time, so its values do not depend on dt.
    """

    def __init__(self, physics: Physics, interval: float) -> None:
        self.interval = interval
        self._physics = physics
        self._has_no_lag = physics.lags == 0
        self._nonzero_lags = np.where(self._has_no_lag, 1, physics.lags)
        self._progress_by_steps: dict[int, np.ndarray] = {}

    def targets(self, actions: Array) -> Array:
        """Return [..., actuator] the controls that the actions ask for, in physical units."""
        fractions = actions.clip(-1, 1)
        if self._physics.balanced:
            fractions = balanced(fractions, self._physics.balance_weights)
        return fractions * beside(actions, self._physics.limits)

    def targets_adjoint(self, actions: np.ndarray, to_targets: np.ndarray) -> np.ndarray:
        """Return the sensitivity to the actions from that to their targets: `targets`' adjoint."""
        to_clipped = to_targets * self._physics.limits
        if self._physics.balanced:
            weights = self._physics.balance_weights
            to_clipped = balanced_adjoint(actions.clip(-1, 1), to_clipped, weights)
        return to_clipped * (np.abs(actions) <= 1)

    def elapsed(self, steps: int) -> np.ndarray:
        """Return [steps + 1] the time since the interval's start, from 0 to the whole interval."""
        return _elapsed(self.interval, steps)

    def progress(self, steps: int) -> np.ndarray:
        """Return [steps + 1, 1, actuator] the fraction of the way to its target a control has gone.

        After the time t, that fraction is 1 - exp(-t / lag).
        """
        if steps not in self._progress_by_steps:
            elapsed = self.elapsed(steps)[:, None, None]
            lagging = -np.expm1(-elapsed / self._nonzero_lags)
            progress = np.where(self._has_no_lag, elapsed > 0, lagging)
            progress.setflags(write=False)
            self._progress_by_steps[steps] = progress
        return self._progress_by_steps[steps]

    def over_interval(self, state: State, targets: np.ndarray, steps: int) -> np.ndarray:
        """Return [steps + 1, environment, input] while the controls move towards their targets."""
        controls = state.control + self.progress(steps) * (targets - state.control)
        if not self._physics.forcings:
            return controls
        signals = self.signals(state, self.elapsed(steps))
        return np.concatenate([controls, signals], axis=-1)

    def at_each_step(
        self, state: State, targets: np.ndarray, steps: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return [step, environment, input] the inputs, and [step, environment] the time.

        Args:
            steps: [environment] the substep counts. Both results are 0 after an environment's last.
        """
        counts = set(steps.tolist())
        if len(counts) == 1:
            (count,) = counts
            time = state.time + self.elapsed(count)[:, None]
            return self.over_interval(state, targets, count), time
        inputs = np.zeros((max(counts) + 1, len(state), self._physics.num_inputs))
        time = np.zeros(inputs.shape[:2])
        for count in counts:
            alike = np.flatnonzero(steps == count)
            inputs[: count + 1, alike] = self.over_interval(state[alike], targets[alike], count)
            time[: count + 1, alike] = state.time[alike] + self.elapsed(count)[:, None]
        return inputs, time

    def at(self, state: State) -> np.ndarray:
        """Return [environment, input] the inputs at the state's own time."""
        return np.hstack([state.control, self.signals(state, np.zeros(1))[0]])

    def behind(self, state: State) -> np.ndarray:
        """Return [environment, input] the inputs that produced a state's fields.

        A state at time 0 is a start, which no signal has driven. Its signals are given as 0.
        """
        if state.time.all():
            return self.at(state)
        return np.pad(state.control, [(0, 0), (0, len(self._physics.forcings))])

    def signals(self, state: State, elapsed: np.ndarray) -> np.ndarray:
        """Return [time, environment, forcing] the signals at some times after a state's own."""
        forcings = self._physics.forcings
        values = np.empty((len(elapsed), len(state), len(forcings)))
        for column, forcing in enumerate(forcings):
            for row, (seed, start) in enumerate(zip(state.noise_seed, state.time, strict=True)):
                values[:, row, column] = forcing.signal.values(seed, start + elapsed)
        return values


@lru_cache(maxsize=64)
def _elapsed(interval: float, steps: int) -> np.ndarray:
    elapsed = interval * (np.arange(steps + 1) / steps)
    elapsed.setflags(write=False)
    return elapsed
