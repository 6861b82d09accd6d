"""The periods of a sampled signal."""

import numpy as np

_FLAT = 1e-4  # A signal whose range is less than this does not oscillate.


def period_starts(times: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """The times at which a signal rises through its mean; none if it is flat."""
    if np.ptp(signal) < _FLAT:
        return np.empty(0)
    swing = signal - signal.mean()
    before = np.flatnonzero((swing[:-1] < 0) & (swing[1:] >= 0))
    share = swing[before] / (swing[before] - swing[before + 1])
    return times[before] + share * np.diff(times)[before]


def whole_periods(
    times: np.ndarray, signals: np.ndarray, leader: np.ndarray, samples: int = 2048
) -> tuple[np.ndarray, float]:
    """`signals[time, ...]` resampled evenly over whole periods of the leader, and its period.

    Without a whole period, the samples cover all the times and the period is NaN.
    """
    from scipy.interpolate import CubicSpline  # Slow to import, and a warm start never needs it.

    starts = period_starts(times, leader)
    span, period = (starts, np.diff(starts).mean()) if len(starts) > 1 else (times, np.nan)
    even = np.linspace(span[0], span[-1], samples, endpoint=False)
    return CubicSpline(times, signals)(even), float(period)
