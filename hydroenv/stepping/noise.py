"""Smooth Gaussian noise as a function of a seed and of time alone, so that no step size shows."""

import numpy as np
from scipy.special import ndtri

_REACH = 8  # Impulses on either side; the next would weigh less than 1e-10.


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
