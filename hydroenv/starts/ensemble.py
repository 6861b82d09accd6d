"""Many states of one flow, compressed to a few modes so that they are small enough to ship."""

from collections.abc import Mapping

import numpy as np

# Both are shares of the root mean square of the fluctuations.
_TRUNCATION_ERROR = 0.03  # The size of all dropped modes together: a thousandth of the energy.
_QUANTISATION_STEP = 0.1  # Rounding the modes to this step adds about as much error again.


def compressed(states: np.ndarray) -> dict[str, np.ndarray]:
    """Return the mean of `states[state, value]`, and the proper orthogonal modes of the rest.

    Each mode is a linear combination of the states, so it has no divergence and vanishes on the
    walls. The modes are stored as whole numbers, which compress well.

    Returns:
        The arrays "mean" [value], "modes" [mode, value] and "weights" [state, mode]. The states
        are approximately mean + weights @ modes.
    """
    mean = states.mean(axis=0)
    weights, singular_values, modes = np.linalg.svd(states - mean, full_matrices=False)

    # Entry k is the energy of mode k and all later modes.
    tail_energies = np.square(singular_values)[::-1].cumsum()[::-1]
    total_energy = tail_energies[0]
    mode_count = max(np.count_nonzero(tail_energies > _TRUNCATION_ERROR**2 * total_energy), 1)
    scaled_modes = modes[:mode_count] * singular_values[:mode_count, None]

    wanted_step = _QUANTISATION_STEP * np.sqrt(total_energy / states.size)
    finest_step = np.abs(scaled_modes).max() / np.iinfo(np.int16).max
    step = max(wanted_step, finest_step)
    return {
        "mean": mean.astype(np.float32),
        "modes": np.round(scaled_modes / step).astype(np.int16),
        "weights": (weights[:, :mode_count] * step).astype(np.float32),
    }


def ensemble_state(ensemble: Mapping[str, np.ndarray], number: int) -> np.ndarray:
    """Return the values of one state of an ensemble that `compressed` made."""
    weights = ensemble["weights"][number].astype(float)
    return ensemble["mean"] + np.einsum("m,mv->v", weights, ensemble["modes"])
