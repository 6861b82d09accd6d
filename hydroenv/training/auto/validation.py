"""The merit of a policy: what it saves in episodes that no update sees."""

from typing import NamedTuple

import numpy as np

from hydroenv.evaluation.figures import FAILED_SHARE

LEAST_MERIT = 1e-3  # A smaller saving is not told from none.


class Merit(NamedTuple):
    """The share of the cost that a policy saves once the flow has settled, with its standard error.

    If the policy loses over the task's first episode, that loss is subtracted.
    """

    mean: float
    error: float

    def exceeds_chance(self, standard_errors: float) -> bool:
        """Return whether the policy beats no control by so many standard errors."""
        return self.mean > max(standard_errors * self.error, LEAST_MERIT)

    def __str__(self) -> str:
        return f"{100 * self.mean:.1f} ± {100 * self.error:.1f} %"


def merit_of(uncontrolled: np.ndarray, controlled: np.ndarray, episode_steps: int) -> Merit:
    """Return the merit from [episode, action] costs of the same starts. NaN marks a failure."""
    last_half = slice(uncontrolled.shape[1] // 2, None)
    # The mean size serves as the scale even for a cost whose mean is 0.
    scale = np.abs(np.nan_to_num(uncontrolled[:, last_half])).mean() or 1
    saved = (uncontrolled - controlled) / scale
    savings = np.nan_to_num(saved[:, last_half].mean(axis=1), nan=FAILED_SHARE)
    scores = np.nan_to_num(saved[:, :episode_steps].mean(axis=1), nan=FAILED_SHARE)
    error = savings.std(ddof=1) / np.sqrt(len(savings))
    return Merit(float(savings.mean() + min(scores.mean(), 0)), float(error))
