"""What drives a flow through an interval: its controls, behind their lag, and its noise."""

import numpy as np
from scipy.special import ndtri

from hydroenv.fem.problem import Problem
from hydroenv.stepping.state import State

_REACH = 8  # Impulses on either side; the next would weigh less than 1e-10.


class Inputs:
    """Both are exact functions of time, so no step size shows in them."""

    def __init__(self, problem: Problem, interval: float) -> None:
        self.interval, self.limits, self._problem = interval, problem.limits, problem

    def progress(self, steps: int) -> np.ndarray:
        """[steps + 1, 1, actuator] the share of the way to its target that a control has gone."""
        return -np.expm1(
            -np.linspace(0, self.interval, steps + 1)[:, None, None] / self._problem.lags
        )

    def controls(self, control: np.ndarray, targets: np.ndarray, steps: int) -> np.ndarray:
        """[steps + 1, environment, actuator] from the start of the interval to its end."""
        return control + self.progress(steps) * (targets - control)

    def of_steps(self, state: State, controls: np.ndarray) -> np.ndarray:
        """[step, environment, input] the controls and then the noises, at the end of each step."""
        times = np.linspace(0, self.interval, len(controls))[1:]
        noises = np.empty((len(times), len(state), len(self._problem.forcings)))
        for k, correlation_time in enumerate(self._problem.correlation_times):
            for i, (seed, start) in enumerate(zip(state.noise_seed, state.time, strict=True)):
                noises[:, i, k] = noise_at(seed, start + times, correlation_time)
        return np.concatenate([controls[1:], noises], axis=-1)


def noise_at(seed: int, times: np.ndarray, correlation_time: float) -> np.ndarray:
    """Noise of variance 1, whose autocorrelation is exp(-pi lag^2 / (4 correlation_time^2)).

    It is a sum of Gaussian bumps, two in each correlation time, with random heights. A
    counter-based generator gives the heights at any time directly.
    """
    positions = 2 * times / correlation_time + _REACH
    bumps = np.floor(positions).astype(int)[:, None] + np.arange(-_REACH, _REACH + 1)
    first, count = int(bumps.min()), int(np.ptp(bumps)) + 1
    bits = np.random.Philox(key=int(seed), counter=first).random_raw(4 * count)[::4]
    heights = ndtri(((bits >> 12) + 0.5) / 2**52)
    shapes = np.exp(-np.pi / 8 * (positions[:, None] - bumps) ** 2)
    return (heights[bumps - first] * shapes).sum(axis=1) / np.sqrt(2)
