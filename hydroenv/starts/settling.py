"""Telling a flow that has settled from one that only changes slowly.

Each test takes `sizes[window, measure]`: some measures of the flow, such as its distance from the
steady flow, in one window of its spin-up after another. The tests look back over a span that grows
with the run, because a change that is slow enough hides in any fixed number of windows. A
test fails if that span has a NaN.
"""

import numpy as np

_SLOW = 2e-3  # The greatest relative change of a settled measure, over one stride.
_LEFT = 5e-3  # The most that its changes may still add up to.
_ROUND_OFF = 1e-4  # A relative change that single precision could make.
_NOTHING = 1e-4  # A measure this small counts as 0.
_ERRORS = 3  # By so many standard errors, two means of a stationary flow may differ.


def has_settled(sizes: np.ndarray) -> bool:
    """Whether every measure has nearly stopped, and what it has left to go is small too."""
    if len(sizes) < 3:
        return False
    stride = max(len(sizes) // 4, 1)
    earlier, later = np.diff(sizes[[-1 - 2 * stride, -1 - stride, -1]], axis=0) / _scale(sizes)
    is_slow = np.maximum(np.abs(earlier), np.abs(later)) < _SLOW
    span = sizes[-1 - 2 * stride :] / _scale(sizes)
    is_smooth = np.abs(np.diff(span, 2, axis=0)).max(axis=0) < _SLOW  # Or its windows scatter.
    has_turned = earlier * later <= 0
    # The geometric series of the coming changes adds up to later^2 / (earlier - later).
    ends_soon = later**2 < _LEFT * (np.abs(earlier) - np.abs(later))
    has_little_left = has_turned | ends_soon | (np.abs(later) < _ROUND_OFF)
    return bool((is_slow & is_smooth & has_little_left).all())


def is_stationary(sizes: np.ndarray) -> bool:
    """Whether the measures only scatter in the later half of the run, as in chaos or noise."""
    quarter = len(sizes) // 4
    third, fourth = sizes[-2 * quarter : -quarter], sizes[-quarter:]
    # From differences between neighbours, to which a smooth trend adds next to nothing.
    scatter = np.diff(sizes[-2 * quarter :], axis=0).std(axis=0) / np.sqrt(2)
    allowed = _ERRORS * scatter * np.sqrt(2 / quarter) + _ROUND_OFF * _scale(sizes)
    return bool((np.abs(fourth.mean(axis=0) - third.mean(axis=0)) <= allowed).all())


def error_of_mean(sizes: np.ndarray) -> float:
    """Return the greatest relative standard error of a measure's mean over the later half."""
    later = sizes[len(sizes) // 2 :]
    return float(np.max(later.std(axis=0) / np.sqrt(len(later)) / _scale(later)))


def _scale(sizes: np.ndarray) -> np.ndarray:
    return np.maximum(np.abs(sizes[-1]), _NOTHING)
