"""The period of an evenly sampled signal."""

import numpy as np

_MIN_RANGE = 1e-4  # A signal whose range is less than this does not oscillate.
_MIN_SAMPLES = 8  # With fewer samples, the taper makes a single crest look like two periods.
_ZERO_PADDING = 1024  # The spectral lines for each line that the signal's length resolves.
_MAX_PADDED_SIZE = 2**22
_NOTABLE_SHARE = 0.02  # Of the strongest signal's amplitude.
_PERIOD_TOLERANCE = 0.02  # Two periods within this share of each other are the same.
UPSAMPLING = 16  # The samples of a resampled signal for each sample of the original.


def dominant_period(signal: np.ndarray, spacing: float) -> float:
    """Return the period at the peak of a signal's spectrum.

    The result is NaN if the signal is flat, or if it holds fewer than two periods.

    Args:
        spacing: The time between two samples.
    """
    sample_count = len(signal)
    if sample_count < _MIN_SAMPLES or np.ptp(signal) < _MIN_RANGE:
        return np.nan
    taper = np.hanning(sample_count)
    fluctuation = taper * (signal - np.average(signal, weights=taper))
    padded_size = min(_ZERO_PADDING * sample_count, max(sample_count, _MAX_PADDED_SIZE))
    peak_line = np.abs(np.fft.rfft(fluctuation, padded_size)).argmax()
    period_count = peak_line * sample_count / padded_size
    return float(sample_count * spacing / period_count) if period_count >= 2 else np.nan


def fundamental_period(signals: np.ndarray, spacing: float) -> float:
    """Return the period of `signals[time, signal]`, or NaN as `dominant_period` does.

    It is the period of the strongest signal, unless another has twice that period. In a symmetric
    wake, the drag and the energy repeat twice while the flow repeats once.
    """
    amplitudes = signals.std(axis=0)
    period = dominant_period(signals[:, amplitudes.argmax()], spacing)
    for signal in signals.T[amplitudes > _NOTABLE_SHARE * amplitudes.max()]:
        ratio = dominant_period(signal, spacing) / period
        if abs(ratio / 2 - 1) < _PERIOD_TOLERANCE:
            return 2 * period
    return period


def over_whole_periods(signals: np.ndarray, spacing: float, period: float) -> np.ndarray:
    """Return `signals[time, ...]` finely resampled over their last whole periods.

    The signals are returned unchanged if they are shorter than the period, or if it is NaN.
    """
    from scipy.interpolate import CubicSpline  # Slow to import, and a warm start never needs it.

    times = spacing * np.arange(len(signals))
    duration = times[-1]
    if not period <= duration:
        return signals
    fine_count = UPSAMPLING * len(signals)
    fine_times = np.linspace(duration % period, duration, fine_count, endpoint=False)
    return CubicSpline(times, signals)(fine_times)
