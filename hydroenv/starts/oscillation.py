"""The period of an evenly sampled signal."""

import numpy as np

_FLAT = 1e-4  # A signal whose range is less than this does not oscillate.
_FEWEST = 8  # Samples. In fewer, the taper makes a single crest look like two periods.
_PADDING = 1024  # Spectral lines for each one that the signal's length resolves.


def dominant_period(signal: np.ndarray, spacing: float) -> float:
    """The period of the spectrum's peak; NaN if the signal is flat or holds fewer than two."""
    if len(signal) < _FEWEST or np.ptp(signal) < _FLAT:
        return np.nan
    taper = np.hanning(len(signal))
    swing = taper * (signal - np.average(signal, weights=taper))
    size = min(_PADDING * len(signal), max(len(signal), 2**22))
    periods_held = np.abs(np.fft.rfft(swing, size)).argmax() * len(signal) / size
    return float(len(signal) * spacing / periods_held) if periods_held >= 2 else np.nan


def over_whole_periods(signals: np.ndarray, spacing: float, period: float) -> np.ndarray:
    """`signals[time, ...]` finely resampled over their last whole periods, if they have any."""
    from scipy.interpolate import CubicSpline  # Slow to import, and a warm start never needs it.

    times = spacing * np.arange(len(signals))
    if not period <= times[-1]:
        return signals
    fine = np.linspace(times[-1] % period, times[-1], 16 * len(signals), endpoint=False)
    return CubicSpline(times, signals)(fine)
