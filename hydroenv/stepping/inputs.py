"""What drives a flow through an interval: its controls, behind their lag, and its signals."""

import numpy as np

from hydroenv.fem.balance import balanced, balanced_back
from hydroenv.fem.physics import Physics
from hydroenv.runtime.arrays import Array, beside
from hydroenv.stepping.state import State


class Inputs:
    """All are exact functions of time, so no step size shows in them."""

    def __init__(self, physics: Physics, interval: float) -> None:
        self.interval, self._physics = interval, physics
        self._is_sudden = physics.lags == 0
        self._lags = np.where(self._is_sudden, 1, physics.lags)

    def targets(self, actions: Array) -> Array:
        """[..., actuator] the controls that some actions ask for."""
        shares = actions.clip(-1, 1)
        if self._physics.balanced:
            shares = balanced(shares, self._physics.balance_weights)
        return shares * beside(actions, self._physics.limits)

    def targets_back(self, actions: np.ndarray, to_targets: np.ndarray) -> np.ndarray:
        """Its adjoint."""
        to_clipped = to_targets * self._physics.limits
        if self._physics.balanced:
            weights = self._physics.balance_weights
            to_clipped = balanced_back(actions.clip(-1, 1), to_clipped, weights)
        return to_clipped * (np.abs(actions) <= 1)

    def elapsed(self, steps: int) -> np.ndarray:
        """[steps + 1] from the start of the interval to its end."""
        return self.interval * (np.arange(steps + 1) / steps)

    def progress(self, steps: int) -> np.ndarray:
        """[steps + 1, 1, actuator] the share of the way to its target that a control has gone."""
        elapsed = self.elapsed(steps)[:, None, None]
        return np.where(self._is_sudden, elapsed > 0, -np.expm1(-elapsed / self._lags))

    def over_interval(self, state: State, targets: np.ndarray, steps: int) -> np.ndarray:
        """[steps + 1, environment, input] while the controls move towards their targets."""
        controls = state.control + self.progress(steps) * (targets - state.control)
        return np.concatenate([controls, self.signals(state, self.elapsed(steps))], axis=-1)

    def at(self, state: State) -> np.ndarray:
        """[environment, input] at the state's own time."""
        return np.hstack([state.control, self.signals(state, np.zeros(1))[0]])

    def behind(self, state: State) -> np.ndarray:
        """Those that led to the state: at time 0 it is a start, which no signal has driven."""
        if state.time.all():
            return self.at(state)
        return np.pad(state.control, [(0, 0), (0, len(self._physics.forcings))])

    def signals(self, state: State, elapsed: np.ndarray) -> np.ndarray:
        """[time, environment, forcing]"""
        values = np.empty((len(elapsed), len(state), len(self._physics.forcings)))
        for k, forcing in enumerate(self._physics.forcings):
            for i, (seed, start) in enumerate(zip(state.noise_seed, state.time, strict=True)):
                values[:, i, k] = forcing.signal.values(seed, start + elapsed)
        return values
