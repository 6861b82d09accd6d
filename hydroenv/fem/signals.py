"""Inputs that are exact functions of time and of a seed, and so independent of the time step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import name_of

# The noise sums this many bumps on either side of a time. The next would weigh less than 1e-10.
_BUMPS_EACH_SIDE = 8


@dataclass(frozen=True)
class Signal:
    """A scalar function of time and of a seed.

    Attributes:
        values: The function that takes a seed and an array of times, and returns the values.
        key: The value that identifies the signal in a flow's key.
    """

    values: Callable[[int, np.ndarray], np.ndarray]
    key: str | float


def smooth_noise(correlation_time: float) -> Signal:
    """Return the signal of `noise_at` with this correlation time."""
    return Signal(partial(noise_at, correlation_time=correlation_time), correlation_time)


def user_signal(
    function: Callable[[float, np.random.Generator], float], stream: int, time_unit: float = 1
) -> Signal:
    """Return the signal of a user's function of a time and a random generator.

    Args:
        stream: A number that gives each disturbance its own random draws for the same seed.
        time_unit: The function's time at a scaled time of 1.
    """
    return Signal(partial(_evaluate_user_signal, function, stream, time_unit), name_of(function))


def noise_at(seed: int, times: np.ndarray, correlation_time: float) -> np.ndarray:
    """Return smooth noise of variance 1 at some times.

    The autocorrelation is exp(-pi lag^2 / (4 correlation_time^2)). The noise is a sum of Gaussian
    bumps with random heights, two bumps in each correlation time. A counter-based generator gives
    the heights at any time directly.
    """
    positions = 2 * times / correlation_time + _BUMPS_EACH_SIDE
    offsets = np.arange(-_BUMPS_EACH_SIDE, _BUMPS_EACH_SIDE + 1)
    bumps = np.floor(positions).astype(int)[:, None] + offsets
    first_bump = int(bumps.min())
    num_bumps = int(np.ptp(bumps)) + 1

    # Philox gives four numbers for each value of its counter. Each bump uses the first of four.
    generator = np.random.Philox(key=int(seed), counter=first_bump)
    bits = generator.random_raw(4 * num_bumps)[::4]
    uniform = ((bits >> 12) + 0.5) / 2**52
    heights = ndtri(uniform)
    shapes = np.exp(-np.pi / 8 * (positions[:, None] - bumps) ** 2)
    return (heights[bumps - first_bump] * shapes).sum(axis=1) / np.sqrt(2)


def _evaluate_user_signal(
    function: Callable[[float, np.random.Generator], float],
    stream: int,
    time_unit: float,
    seed: int,
    times: np.ndarray,
) -> np.ndarray:
    """Call a user's function at each time, always with a generator in the same initial state."""
    values = np.empty(len(times))
    rng = np.random.default_rng([seed, stream])
    initial_state = rng.bit_generator.state
    for i, time in enumerate(time_unit * times):
        # Resetting a generator takes a tenth of the time of making one. A reset does not undo
        # `spawn`, so a generator that has spawned others is made again.
        if rng.bit_generator.seed_seq.n_children_spawned:  # type: ignore[attr-defined]
            rng = np.random.default_rng([seed, stream])
        rng.bit_generator.state = initial_state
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
