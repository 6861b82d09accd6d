"""Many states of one flow, kept as a few modes so that they are small enough to ship."""

from collections.abc import Mapping

import numpy as np

# Both are shares of the root mean square of the fluctuations.
_LEFT_OUT = 0.03  # That of all the modes which are not kept: a thousandth of the energy.
_ROUNDING = 0.1  # The step of the modes' values, which adds an error of the same size.


def compressed(states: np.ndarray) -> dict[str, np.ndarray]:
    """Return the mean of [state, value], and the proper orthogonal modes of what is left.

    Each mode is a sum of the states, so it has no divergence and vanishes on the walls. The modes
    are whole numbers, which compress well.
    """
    mean = states.mean(axis=0)
    weights, strengths, modes = np.linalg.svd(states - mean, full_matrices=False)
    left_out = np.square(strengths)[::-1].cumsum()[::-1]
    kept = max(np.count_nonzero(left_out > _LEFT_OUT**2 * left_out[0]), 1)
    scaled_modes = modes[:kept] * strengths[:kept, None]
    step = _ROUNDING * np.sqrt(left_out[0] / states.size)
    step = max(step, np.abs(scaled_modes).max() / np.iinfo(np.int16).max)
    return {
        "mean": mean.astype(np.float32),
        "modes": np.round(scaled_modes / step).astype(np.int16),
        "weights": (weights[:, :kept] * step).astype(np.float32),
    }


def state_of(ensemble: Mapping[str, np.ndarray], number: int) -> np.ndarray:
    """Return the values of one of the states."""
    weights = ensemble["weights"][number].astype(float)
    return ensemble["mean"] + np.einsum("m,mv->v", weights, ensemble["modes"])
