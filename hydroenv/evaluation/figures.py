"""The figures of each episode: means over a window of actions, and the shares saved."""

import numpy as np

from hydroenv.evaluation.runs import Runs

FAILED_SHARE = -1.0  # The most that a failed episode can save.
# A cost whose signs cancel to less than this part of its mean size has no meaningful share.
_LEAST_UNCANCELLED = 0.01


def counted_actions(window: range, completed: np.ndarray, steps: int) -> np.ndarray:
    """Return [episode, action] whether an action counts for a figure.

    The window's completed actions count. In an episode that failed before it completed any of
    them, all the completed actions count.

    Args:
        completed: [episode] the number of actions before the first step that failed.
        steps: The number of actions in a run.
    """
    actions = np.arange(steps)
    first = np.where(completed > window.start, window.start, 0)
    end = np.minimum(completed, window.stop)
    return (first[:, None] <= actions) & (actions < end[:, None])


def episode_figures(runs: Runs, window: range) -> dict[str, np.ndarray]:
    """Return [episode] each quantity's mean over a window, and the amplitudes of the signals."""
    counts = counted_actions(window, runs.completed, runs.episodes.steps)
    figures = {name: _mean(values, counts) for name, values in runs.means.items()}
    for name, values in runs.signals.items():
        counted = np.where(counts, values, np.nan)
        extent = np.fmax.reduce(counted, axis=1) - np.fmin.reduce(counted, axis=1)
        figures[f"{name}_amplitude"] = extent / 2
    return figures


def shares_saved(uncontrolled: np.ndarray, controlled: np.ndarray, window: range) -> np.ndarray:
    """Return [episode] by how much control lowers a cost, as a share of the cost without control.

    Each episode is compared with the uncontrolled one from the same start, so the variation that
    is due to the start drops out. The share is of the size of the mean over all the uncontrolled
    episodes. So a lower cost is a positive share whatever the sign of the cost, and no single
    episode with a cost near 0 can dominate. If that mean itself is about 0, the share is NaN.

    A failed episode has a share of `FAILED_SHARE`, or the share that it had reached if that is
    lower.

    Args:
        uncontrolled, controlled: [episode, action] the cost, which is NaN from a failed step on.
    """
    steps = uncontrolled.shape[1]
    saved = uncontrolled - controlled
    completed = np.isfinite(saved).sum(axis=1)
    shares = _mean(saved, counted_actions(window, completed, steps)) / _scale(uncontrolled, window)
    return np.where(completed < steps, np.fmin(shares, FAILED_SHARE), shares)


def _scale(uncontrolled: np.ndarray, window: range) -> float:
    """Return the size of the mean uncontrolled cost in a window, or NaN if that is about 0."""
    completed = np.isfinite(uncontrolled).sum(axis=1)
    costs = uncontrolled[counted_actions(window, completed, uncontrolled.shape[1])]
    if abs(costs.sum()) <= _LEAST_UNCANCELLED * np.abs(costs).sum():
        return np.nan
    return abs(costs.mean())


def _mean(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return [episode] the mean of the values that count, or NaN if none does."""
    number = counts.sum(axis=1)
    return np.where(counts, values, 0).sum(axis=1) / np.where(number > 0, number, np.nan)
