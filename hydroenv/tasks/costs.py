"""A cost: weights of named terms, or a user's function of the quantities."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Protocol

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.readout import Series
from hydroenv.measures.measurements import Measurements

Values = Mapping[str, np.ndarray]
"""[step, environment, column] by quantity."""

CostSource = Mapping[str, float] | Callable[[Mapping[str, Any]], Any]


class Cost(Protocol):
    reads_means: bool

    @property
    def names(self) -> Collection[str]:
        """The quantities that it reads."""

    def rates(self, measured: Measurements, series: Series, values: Values) -> np.ndarray:
        """[step, environment] the cost at each moment."""

    def slopes(self, measured: Measurements, series: Series, values: Values) -> Values:
        """The derivatives of its mean over the series by the values."""

    def scale(self, measured: Measurements, uncontrolled: Series, limits: np.ndarray) -> float:
        """What a bad moment costs, in size."""


def _heat_that_crosses(fluxes: np.ndarray) -> np.ndarray:
    """Return shares that add up to what enters through the walls, or what leaves if that is more.

    The fluxes themselves would add up to 0 in any closed flow.
    """
    return fluxes * _heat_that_crosses_slope(fluxes)


def _heat_that_crosses_slope(fluxes: np.ndarray) -> np.ndarray:
    return (np.sign(fluxes) + np.sign(fluxes.sum(axis=-1, keepdims=True))) / 2


_SQUARED = np.square, lambda x: 2 * x
# Each term is its quantity, summed over its columns; but these are not linear in theirs.
_TERMS: dict[str, tuple[Callable[..., np.ndarray], ...]] = {
    "lift": (np.abs, np.sign),
    "wall_nusselt": (_heat_that_crosses, _heat_that_crosses_slope),
    "control": _SQUARED,
    "displacement": _SQUARED,
    "body_velocity": _SQUARED,
}
_LINEAR = np.positive, np.ones_like


class WeightedCost:
    reads_means = False

    def __init__(self, weights: Mapping[str, float]) -> None:
        self.names = self._weights = {name: weight for name, weight in weights.items() if weight}

    def rates(self, measured: Measurements, series: Series, values: Values) -> np.ndarray:
        terms = [
            w * _TERMS.get(name, _LINEAR)[0](values[name]) for name, w in self._weights.items()
        ]
        nothing = np.zeros((*series.time.shape, 1))
        return np.concatenate([nothing, *terms], axis=-1).cumsum(axis=-1)[..., -1]  # In one order.

    def shares(self, measured: Measurements, windows: np.ndarray) -> Values | None:
        """Each term's `Quantity.shares`, if they all have some."""
        shares: Any = {name: measured.quantities[name].shares(windows) for name in self._weights}
        if any(share is None for share in shares.values()):
            return None
        return {name: csr_array(share) for name, share in shares.items()}

    def local_means(self, measured: Measurements, series: Series, shares: Values) -> np.ndarray:
        """[environment, agent] the mean cost over each window."""
        total: Any = 0
        for name, weight in self._weights.items():
            means = series.mean(_TERMS.get(name, _LINEAR)[0](measured.parts(name, series)))
            total += weight * (shares[name] @ means.T).T
        return total

    def slopes(self, measured: Measurements, series: Series, values: Values) -> Values:
        return {
            name: weight * series.weights[..., None] * _TERMS.get(name, _LINEAR)[1](values[name])
            for name, weight in self._weights.items()
        }

    def scale(self, measured: Measurements, uncontrolled: Series, limits: np.ndarray) -> float:
        """Each term's uncontrolled mean; and full control, and one unit of any other term than
        drag and energy, as those are 0 on average or without control."""
        values, total = measured.values(uncontrolled), 0.0
        for name, weight in self._weights.items():
            mean = _TERMS.get(name, _LINEAR)[0](values[name]).sum(axis=-1).mean()
            more = {"drag": 0, "energy": 0, "control": np.square(limits).sum()}
            total += abs(weight) * (abs(mean) + more.get(name, values[name].shape[-1]))
        return total
