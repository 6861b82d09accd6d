"""Tests that tell a flow which has settled from one which only changes slowly.

Each test takes `sizes[window, measure]`: some measures of the flow, such as its distance from the
steady flow, in one window of its spin-up after another. The tests look back over a stretch that
grows with the run, because a slow enough change hides in any fixed number of windows. A test fails
if that stretch holds a NaN.
"""

import numpy as np

_MAX_CHANGE = 2e-3  # The greatest relative change of a settled measure over one stride.
_MAX_REMAINING_CHANGE = 5e-3  # The most that all its future relative changes may add up to.
_ROUND_OFF = 1e-4  # A relative change that single precision could cause.
_NEGLIGIBLE_SIZE = 1e-4  # A measure this small counts as 0.
_STANDARD_ERRORS = 3  # Two means of a stationary flow may differ by so many standard errors.


def has_settled(sizes: np.ndarray) -> bool:
    """Return whether every measure has nearly stopped changing, and has little change to come.

    The test compares the changes over the last two strides. A stride is a quarter of the run.
    """
    if len(sizes) < 3:
        return False
    stride = max(len(sizes) // 4, 1)
    scale = _scale(sizes)
    stride_ends = sizes[[-1 - 2 * stride, -1 - stride, -1]]
    earlier_change, later_change = np.diff(stride_ends, axis=0) / scale
    is_slow = np.maximum(np.abs(earlier_change), np.abs(later_change)) < _MAX_CHANGE

    # Windows that scatter could agree at the ends of the strides by chance.
    recent = sizes[-1 - 2 * stride :] / scale
    is_smooth = np.abs(np.diff(recent, 2, axis=0)).max(axis=0) < _MAX_CHANGE

    has_turned = earlier_change * later_change <= 0
    # The geometric series of the coming changes adds up to later^2 / (earlier - later).
    slowdown = np.abs(earlier_change) - np.abs(later_change)
    ends_soon = later_change**2 < _MAX_REMAINING_CHANGE * slowdown
    is_round_off = np.abs(later_change) < _ROUND_OFF
    has_little_left = has_turned | ends_soon | is_round_off
    return bool((is_slow & is_smooth & has_little_left).all())


def is_stationary(sizes: np.ndarray) -> bool:
    """Return whether the measures only scatter in the later half of the run, as in chaos or noise.

    The test compares the means over the third and the fourth quarter of the run.
    """
    quarter = len(sizes) // 4
    third_mean = sizes[-2 * quarter : -quarter].mean(axis=0)
    fourth_mean = sizes[-quarter:].mean(axis=0)
    # The scatter comes from differences between neighbours, to which a smooth trend adds little.
    scatter = np.diff(sizes[-2 * quarter :], axis=0).std(axis=0) / np.sqrt(2)
    tolerance = _STANDARD_ERRORS * scatter * np.sqrt(2 / quarter) + _ROUND_OFF * _scale(sizes)
    return bool((np.abs(fourth_mean - third_mean) <= tolerance).all())


def error_of_mean(sizes: np.ndarray) -> float:
    """Return the greatest relative standard error of a measure's mean over the later half."""
    later_half = sizes[len(sizes) // 2 :]
    standard_errors = later_half.std(axis=0) / np.sqrt(len(later_half))
    return float(np.max(standard_errors / _scale(later_half)))


def _scale(sizes: np.ndarray) -> np.ndarray:
    """Return for each measure the size to which its changes are relative."""
    return np.maximum(np.abs(sizes[-1]), _NEGLIGIBLE_SIZE)
