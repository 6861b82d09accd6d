"""The interface of a cost, and the cost that is a weighted sum of named terms."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.readout import Series
from hydroenv.measures.measurements import Measurements
from hydroenv.runtime.arrays import ordered_sum

Values = Mapping[str, np.ndarray]
"""For each quantity's name, its values as [step, environment, column]."""

Shares = Mapping[str, csr_array]
"""For each quantity's name, the weights [agent, part] of its parts in each agent's window."""

CostSource = Mapping[str, float] | Callable[[Mapping[str, Any]], Any]
"""A cost as a user gives it: the weights of named terms, or a function of the quantities."""


class Cost(Protocol):
    """The number that control should lower, as a function of the quantities at each time step.

    Attributes:
        reads_means: Whether the cost reads the means of quantities over an action interval.
    """

    reads_means: bool

    @property
    def names(self) -> Collection[str]:
        """The names of the quantities that the cost reads."""

    def rates(
        self, measured: Measurements, series: Series, values: Values, undefined: float | None = None
    ) -> np.ndarray:
        """Return the cost at each time step, as [step, environment].

        Args:
            undefined: The value for a cost that is not finite. Without it, such a cost is an error.
        """

    def slopes(self, measured: Measurements, series: Series, values: Values) -> Values:
        """Return the derivatives of the cost's mean over the series, with respect to the values."""

    def scale(self, measured: Measurements, uncontrolled: Series, limits: np.ndarray) -> float:
        """Return the magnitude of the cost at a bad moment, which sets the penalty for a failure.

        Args:
            limits: The largest control of each actuator.
        """


class _Term(NamedTuple):
    """The function that turns a quantity's columns into cost, and the function's derivative.

    Attributes:
        formula: The function as text, with {} for the quantity's name.
    """

    value: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]
    formula: str = "{}"


def _heat_throughput(fluxes: np.ndarray) -> np.ndarray:
    """Return each wall's part of the heat that passes through the fluid.

    The parts add up to the heat that enters through the walls, or to the heat that leaves if that
    is more. The fluxes themselves would add up to 0 in any closed flow.
    """
    return fluxes * _heat_throughput_slope(fluxes)


def _heat_throughput_slope(fluxes: np.ndarray) -> np.ndarray:
    net_flux = fluxes.sum(axis=-1, keepdims=True)
    return (np.sign(fluxes) + np.sign(net_flux)) / 2


_LINEAR = _Term(np.positive, np.ones_like)
_SQUARED = _Term(np.square, lambda x: 2 * x, "{}^2")
_NONLINEAR_TERMS = {
    "lift": _Term(np.abs, np.sign, "abs({})"),
    "wall_nusselt": _Term(_heat_throughput, _heat_throughput_slope),
    "control": _SQUARED,
    "displacement": _SQUARED,
    "body_velocity": _SQUARED,
}


def _term(name: str) -> _Term:
    return _NONLINEAR_TERMS.get(name, _LINEAR)


def term_formula(name: str) -> str:
    """Return how a quantity enters a weighted cost, such as "abs(lift)"."""
    return _term(name).formula.format(name)


class WeightedCost:
    """A `Cost` that is a weighted sum of terms.

    A term is a quantity, summed over its columns. For the quantities in `_NONLINEAR_TERMS`, a
    function is applied to the columns first.
    """

    reads_means = False

    def __init__(self, weights: Mapping[str, float]) -> None:
        self._weights = {name: weight for name, weight in weights.items() if weight}
        self.names = list(self._weights)

    def on_scaled_values(self, measured: Measurements) -> "WeightedCost":
        """Return the same cost for scaled values, if these weights are for the user's units."""
        weights = {}
        for name, weight in self._weights.items():
            unit_of_term = _term(name).value(np.array([measured.quantities[name].unit]))
            weights[name] = weight * unit_of_term.item()
        return WeightedCost(weights)

    @property
    def largest_weight(self) -> float:
        """The size of the largest weight, apart from that of the control, which has no scale."""
        weights = [abs(weight) for name, weight in self._weights.items() if name != "control"]
        return max(weights, default=1.0)

    def rates(
        self, measured: Measurements, series: Series, values: Values, undefined: float | None = None
    ) -> np.ndarray:
        """Return the cost at each time step, as [step, environment]. It is always defined."""
        terms = [weight * _term(name).value(values[name]) for name, weight in self._weights.items()]
        zero = np.zeros((*series.time.shape, 1))
        columns = np.concatenate([zero, *terms], axis=-1)
        return ordered_sum(columns)[..., 0]

    def shares(self, measured: Measurements, windows: np.ndarray) -> Shares | None:
        """Return each term's `Quantity.shares`, or None if any term has no local form.

        Args:
            windows: [agent, segment], with 1 for each segment in an agent's window.
        """
        shares = {name: measured.quantities[name].shares(windows) for name in self._weights}
        if any(share is None for share in shares.values()):
            return None
        return {name: csr_array(share) for name, share in shares.items()}

    def local_means(self, measured: Measurements, series: Series, shares: Shares) -> np.ndarray:
        """Return the time mean of the cost over each agent's window, as [environment, agent]."""
        total: np.ndarray | float = 0.0
        for name, weight in self._weights.items():
            part_costs = _term(name).value(measured.parts(name, series))
            part_means = series.mean(part_costs)
            total += weight * (shares[name] @ part_means.T).T
        return np.asarray(total)

    def slopes(self, measured: Measurements, series: Series, values: Values) -> Values:
        """Return the derivatives of the cost's mean over the series, with respect to the values."""
        return {
            name: weight * series.weights[..., None] * _term(name).slope(values[name])
            for name, weight in self._weights.items()
        }

    def scale(self, measured: Measurements, uncontrolled: Series, limits: np.ndarray) -> float:
        """Return the weighted sum of each term's uncontrolled mean and an allowance.

        Most terms are 0 on average, or 0 without control, so their mean says nothing about their
        size. The control term is allowed its value at the limits. The drag and the energy need no
        allowance. Any other term gets its `Quantity.allowance` for each of its columns.
        """
        values = measured.values(uncontrolled)
        allowances = {"drag": 0, "energy": 0, "control": np.square(limits).sum()}
        total = 0.0
        for name, weight in self._weights.items():
            mean = _term(name).value(values[name]).sum(axis=-1).mean()
            num_columns: int = values[name].shape[-1]
            allowance = allowances.get(name, num_columns * measured.quantities[name].allowance)
            total += abs(weight) * (abs(mean) + allowance)
        return total
