"""Inputs that are exact functions of time and of a seed, so that no step size shows in them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri

from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import name_of

_REACH = 8  # Impulses on either side; the next would weigh less than 1e-10.


@dataclass(frozen=True)
class Signal:
    """Attributes:
    values: Its values for one seed, at an array of times.
    key: What identifies it.
    """

    values: Callable[[int, np.ndarray], np.ndarray]
    key: str | float


def smooth_noise(correlation_time: float) -> Signal:
    return Signal(partial(noise_at, correlation_time=correlation_time), correlation_time)


def users_signal(function: Callable[..., Any], stream: int) -> Signal:
    return Signal(partial(_called, function, stream), name_of(function))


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


def _called(function: Callable[..., Any], stream: int, seed: int, times: np.ndarray) -> np.ndarray:
    values, rng = np.empty(len(times)), np.random.default_rng([seed, stream])
    fresh = rng.bit_generator.state
    for i, time in enumerate(times):
        # Winding a generator back takes a tenth of the time of making one.
        if rng.bit_generator.seed_seq.n_children_spawned:  # type: ignore[attr-defined]
            rng = np.random.default_rng([seed, stream])
        rng.bit_generator.state = fresh
        try:
            value = function(time, rng)
        except Exception as error:
            raise InputError(
                f"The signal {name_of(function)} raised {error!r} at time {time:g}."
            ) from error
        number = np.asarray(value)
        if number.size != 1 or number.dtype.kind not in "fiub" or not abs(number) < np.inf:
            raise InputError(
                f"The signal {name_of(function)} must give one finite number, but gave {value!r} "
                f"at time {time:g}."
            )
        values[i] = number.item()
    return values
