"""Control laws for a batch of convection layers, from the velocity above each heater."""

from math import isqrt

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike

from hydroenv.control.laws import observation_names_of
from hydroenv.runtime.errors import InputError

_PROBE_ROWS = 8  # Over the layer's height.


class Opposing:
    """Proportional control in which each heater opposes the vertical velocity above it."""

    def __init__(self, envs: VectorEnv, gain: float) -> None:
        self._entries = _entries_above_heaters(envs)
        self._gain = gain

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        v = observations[:, self._entries].astype(float).mean(axis=-1)
        return (-self._gain * v).clip(-1, 1)


class Merging:
    """Switched proportional control that merges convection rolls into one pair, and weakens it.

    A single pair of rolls carries the least heat. The controller observes the velocity above each
    heater. While a shorter Fourier mode of the vertical velocity is stronger than the longest mode,
    the heaters amplify the longest mode. Otherwise each heater opposes the vertical velocity above
    it.

    Each gain is a number, or [environment, 1] for gains that differ across a batch.

    Args:
        opposing: The gain on the vertical velocity, once the rolls have merged.
        feeding: The gain on the longest mode, until the rolls have merged.
    """

    def __init__(self, envs: VectorEnv, opposing: ArrayLike, feeding: ArrayLike) -> None:
        self._entries = _entries_above_heaters(envs)
        self._opposing = np.asarray(opposing)
        self._feeding = np.asarray(feeding)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """Return the actions [environment, heater] for observations [environment, entry]."""
        v = observations[:, self._entries].astype(float).mean(axis=-1)
        spectrum = np.fft.rfft(v)
        wavenumbers = np.arange(spectrum.shape[1])
        longest_mode = np.fft.irfft(spectrum * (wavenumbers == 1), v.shape[1])
        strongest_wavenumber = 1 + np.abs(spectrum[:, 1:]).argmax(axis=1, keepdims=True)
        is_merged = strongest_wavenumber == 1
        return np.where(is_merged, -self._opposing * v, self._feeding * longest_mode)


def _entries_above_heaters(envs: VectorEnv) -> np.ndarray:
    """Return [heater, probe] the entries of v at the probes around mid-height above each heater.

    The probes must be the task's own: a regular grid, ordered by x, then by y, then by any z.
    """
    names = observation_names_of(envs)
    entries = np.flatnonzero([name.startswith("v_") for name in names])
    (num_heaters,) = envs.single_action_space.shape or ()
    columns_per_heater, remainder = divmod(len(entries), _PROBE_ROWS * num_heaters)
    if remainder or not columns_per_heater:
        raise InputError("This controller reads the task's own velocity probes: keep those.")

    if "w_0" not in names:
        grid = entries.reshape(num_heaters, columns_per_heater, _PROBE_ROWS)
        return grid[:, _middle(columns_per_heater), _middle(_PROBE_ROWS)].reshape(num_heaters, -1)
    heaters = isqrt(num_heaters)  # This and the next are along each side of the box.
    columns = isqrt(columns_per_heater)
    grid = entries.reshape(heaters, columns, _PROBE_ROWS, heaters, columns)
    central = grid[:, _middle(columns), _middle(_PROBE_ROWS), :, _middle(columns)]
    by_z_first = np.moveaxis(central, 3, 0)  # That is the order of the heaters.
    return by_z_first.reshape(num_heaters, -1)


def _middle(count: int) -> slice:
    """Return the slice of the middle one or two of some entries."""
    return slice((count - 1) // 2, count // 2 + 1)
