"""The results of one run, each with the error of its averaging.

The results are taken over the last half of the run. That window is split into two parts, and each
result is taken again in each part. A difference between the parts shows a flow that has not
settled, and a difference between episodes shows chaos or noise.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from hydroenv.evaluation.figures import shares_saved
from hydroenv.evaluation.runs import Runs
from hydroenv.starts.oscillation import dominant_period

_CONFIDENCE = 0.95
_ROUND_OFF = 2e-5  # The relative error of a result in single precision.
_UPSAMPLING = 16
_FILTER_REACH = 10  # The samples at each end that the upsampling filter spoils.
# An action's mean keeps 0.7 of a wave's amplitude if a period has 2.25 actions. With fewer, the
# samples cannot tell the wave's frequency.
_LEAST_SHARE_KEPT_BY_MEANS = 0.7

OverWindow = Callable[[range], np.ndarray]
"""A function that returns [episode] a result over a window of actions."""


class Average(NamedTuple):
    """A result of one run, and the error that comes from the run's limited length."""

    value: float
    error: float


def averaged(result_over: OverWindow, window: range) -> Average:
    """Return a result's mean over the episodes, with its drift and its scatter as the error."""
    per_episode = result_over(window)
    middle = (window.start + window.stop) // 2
    early = result_over(range(window.start, middle))
    late = result_over(range(middle, window.stop))
    value = per_episode.mean()
    drift = abs(np.mean(late - early))
    if np.isnan(drift):  # A part is too short for this result.
        drift = 0.0
    return Average(float(value), float(drift + _scatter(per_episode) + _ROUND_OFF * abs(value)))


def flow_averages(
    runs: Runs, window: range, interval: float, units: Mapping[str, float]
) -> dict[str, Average]:
    """Return each quantity's mean. For an oscillating flow, add its amplitudes and its frequency.

    Args:
        interval: The time of one action, in the flow's reference time.
        units: Each signal's unit, against which it may be too weak to have a frequency.
    """
    averages = {}
    for name, values in runs.means.items():
        if name != "reward":
            averages[name] = averaged(partial(_tapered_means, values), window)
    for name, signal in runs.signals.items():
        frequency = averaged(partial(_frequencies, signal / units[name], interval), window)
        if np.isnan(frequency.value) or is_undersampled(runs, name, window, units[name]):
            continue
        averages.setdefault("strouhal", frequency)
        averages[f"{name}_amplitude"] = averaged(partial(_amplitudes, signal), window)
    return averages


def saving_averages(
    uncontrolled: Runs, controlled: Runs, window: range, episode_steps: int
) -> dict[str, Average]:
    """Return the `saving` and the `score`, as `evaluate` defines them."""
    saved_over = partial(shares_saved, uncontrolled.means["cost"], controlled.means["cost"])
    # The score's window is part of the task, so only the choice of episodes makes it uncertain.
    scores = saved_over(range(min(episode_steps, window.stop)))
    return {
        "saving": averaged(saved_over, window),
        "score": Average(float(scores.mean()), _scatter(scores)),
    }


def is_undersampled(runs: Runs, name: str, window: range, unit: float) -> bool:
    """Return whether a signal oscillates too fast for one sample in each action.

    Args:
        unit: The signal's unit. A steady signal's jitter is only round-off against it.
    """
    at_ends = runs.signals[name][:, window].std(axis=1).mean()
    of_means = runs.means[name][:, window].std(axis=1).mean()
    return bool(at_ends > _ROUND_OFF * unit and of_means < _LEAST_SHARE_KEPT_BY_MEANS * at_ends)


def _scatter(per_episode: np.ndarray) -> float:
    """Return half the width of the mean's confidence interval, or 0 for a single episode."""
    count = len(per_episode)
    if count == 1:
        return 0.0
    student_t = stdtrit(count - 1, (1 + _CONFIDENCE) / 2)
    return float(student_t * per_episode.std(ddof=1) / np.sqrt(count))


def _tapered_means(values: np.ndarray, window: range) -> np.ndarray:
    """Return [episode] means whose weights fade out, so that a part of a period hardly counts."""
    taper = np.hanning(len(window) + 2)[1:-1]
    return np.average(values[:, window], axis=1, weights=taper)


def _frequencies(signal: np.ndarray, interval: float, window: range) -> np.ndarray:
    """Return [episode] a signal's dominant frequency, or NaN if it has none."""
    return np.array([1 / dominant_period(samples, interval) for samples in signal[:, window]])


def _amplitudes(signal: np.ndarray, window: range) -> np.ndarray:
    """Return [episode] half of a signal's range, with the peaks between its samples restored."""
    from scipy.signal import resample_poly  # It would slow every import of the package.

    samples = signal[:, window]
    if len(window) <= 4 * _FILTER_REACH:
        return np.ptp(samples, axis=1) / 2
    fine = resample_poly(samples, _UPSAMPLING, 1, axis=1, window=("kaiser", 8), padtype="mean")
    spoilt = _FILTER_REACH * _UPSAMPLING
    return np.ptp(fine[:, spoilt:-spoilt], axis=1) / 2
