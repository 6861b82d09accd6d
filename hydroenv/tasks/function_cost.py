"""A cost that is a user's function of the quantities.

The function may contain any code, so it is differentiated by finite differences. It gets many
moments in one call, where a moment is one time step of one environment.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.measures.measurements import Measurements
from hydroenv.measures.quantity import Site
from hydroenv.measures.registry import quantity_names
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import name_of
from hydroenv.tasks.costs import Values

# The cube root of the machine epsilon, which is the best step for a central difference.
_RELATIVE_STEP = 6e-6

# [step, environment] of the dummy values. No flow has 101 bodies, so a sum over the wrong axis
# gives a result of the wrong shape.
_DUMMY_SHAPE = (101, 1)


class FunctionCost:
    """A `Cost` that calls a user's function.

    Only the quantities that the function reads are measured. A first call, on dummy values, finds
    out which quantities those are.

    Args:
        also_readable: Quantities that are measured anyway. The function may read these even if it
            did not read them in the first call.
    """

    def __init__(
        self, function: Callable[..., object], site: Site, also_readable: tuple[str, ...]
    ) -> None:
        self._function = function
        self._time_unit = site.physics.scales.time
        self._description = f"The cost {name_of(function)}"
        self._known_names = quantity_names(site.flow)
        instant = _DummyValues(site)
        means = _DummyValues(site)
        rates = self._call(instant, means, _DUMMY_SHAPE)
        self._check_moments_are_independent(site, rates)
        # The dummy dictionaries now hold exactly the quantities that the function read.
        self.names = list(dict.fromkeys([*instant, *means]))
        self.reads_means = bool(means)
        self._readable = [*self.names, *also_readable]

    def rates(
        self, measured: Measurements, series: Series, values: Values, undefined: float | None = None
    ) -> np.ndarray:
        """Return the cost at each time step, as [step, environment].

        Args:
            undefined: The value for a cost that is not finite. Without it, such a cost is an error.
        """
        instant, means = self._instant_and_means(series, values)
        rates = self._evaluate(measured, instant, means)
        is_finite = np.isfinite(rates)
        if undefined is not None:
            return np.where(is_finite, rates, undefined)
        if not is_finite.all():
            time = series.time[~is_finite][0] * self._time_unit
            raise InputError(
                f"{self._description} gave {rates[~is_finite][0]} at time {time:g}, with or "
                "without control."
            )
        return rates

    def slopes(self, measured: Measurements, series: Series, values: Values) -> Values:
        """Return the derivatives of the cost's mean over the series, with respect to the values."""
        instant, means = self._instant_and_means(series, values)

        def cost_of_instant(changed_instant: Values) -> np.ndarray:
            return self._evaluate(measured, changed_instant, means)

        def cost_of_means(changed_means: Values) -> np.ndarray:
            return self._evaluate(measured, instant, changed_means)

        weights = series.weights[..., None]
        slopes = {}
        for name in instant:
            if not measured.quantities[name].responds:
                continue
            direct = _derivative(cost_of_instant, instant, name)
            through_mean = _derivative(cost_of_means, means, name)
            slopes[name] = weights * (direct + series.mean(through_mean))
            if not np.isfinite(slopes[name]).all():
                raise InputError(f"{self._description} has no finite derivative by {name!r} here.")
        return slopes

    def scale(self, measured: Measurements, uncontrolled: Series, limits: np.ndarray) -> float:
        """Return the largest finite |cost| in the uncontrolled flow.

        The cost is evaluated with the controls at 0, at their upper limits and at their lower ones.
        """
        controls_to_inputs = np.eye(len(limits), uncontrolled.inputs.shape[-1])
        rates = []
        for sign in (0, 1, -1):
            inputs = uncontrolled.inputs + (sign * limits) @ controls_to_inputs
            series = replace(uncontrolled, inputs=inputs)
            instant, means = self._instant_and_means(series, measured.values(series))
            rates.append(self._evaluate(measured, instant, means))
        return float(np.abs(rates).max(initial=0, where=np.isfinite(rates)))

    def _check_moments_are_independent(self, site: Site, rates: np.ndarray) -> None:
        """Refuse a function whose result for one moment depends on the values at other moments.

        Args:
            rates: The function's result for the unchanged dummy values.
        """
        # Lower and raise the odd moments, to catch both a minimum and a maximum over moments.
        for factor in (0.3, 1.7):
            instant = _DummyValues(site, factor)
            means = _DummyValues(site, factor)
            changed_rates = self._call(instant, means, _DUMMY_SHAPE)
            if not np.allclose(changed_rates[::2], rates[::2], rtol=1e-6, atol=0, equal_nan=True):
                raise InputError(
                    f"{self._description} mixes the moments that it gets, which belong to many "
                    "time steps and environments, or it is random. Sum over bodies or actuators "
                    "alone, as in np.sum(q['control'] ** 2, axis=-1). For an action's mean, read "
                    "q['mean']."
                )

    def _instant_and_means(self, series: Series, values: Values) -> tuple[Values, Values]:
        """Return the readable quantities' values, and their time means repeated for every step."""
        instant = {name: values[name] for name in self._readable}
        means = {
            name: np.broadcast_to(series.mean(value), value.shape)
            for name, value in instant.items()
        }
        return instant, means

    def _evaluate(self, measured: Measurements, instant: Values, means: Values) -> np.ndarray:
        """Return the function's result for measured values, as [step, environment]."""
        first_value = next(iter(instant.values()))
        return self._call(
            _ValuesByMoment(measured, instant, self._description, self._known_names),
            _ValuesByMoment(measured, means, self._description, self._known_names),
            shape=first_value.shape[:2],
        )

    def _call(
        self,
        instant: Mapping[str, np.ndarray],
        means: Mapping[str, np.ndarray],
        shape: tuple[int, ...],
    ) -> np.ndarray:
        """Call the function, check its result, and reshape that to [step, environment]."""
        try:
            with np.errstate(all="ignore"):
                result = self._function(_CostArgument(instant, means))
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{self._description} raised {error!r}.") from error

        rates = np.asarray(result)
        num_moments = shape[0] * shape[1]
        is_real = rates.dtype.kind in "fiub"
        if not is_real or rates.shape != (num_moments,):
            wrong_result = f"the shape {rates.shape}" if is_real else repr(result)
            raise InputError(
                f"{self._description} must give one real number for each of the {num_moments} "
                f"moments that it gets, the shape of q['time'], but gave {wrong_result}. Where a "
                "quantity has a last axis, for bodies or actuators, sum over that alone: "
                ".sum(axis=-1)."
            )
        return rates.astype(float).reshape(shape)


class _ValuesByMoment(Mapping[str, np.ndarray]):
    """Measured values as the function gets them: copies, with one axis for all moments.

    Args:
        description: The words with which an error names the cost.
        known_names: The names of all the flow's quantities, measured or not.
    """

    def __init__(
        self, measured: Measurements, values: Values, description: str, known_names: list[str]
    ) -> None:
        self._measured = measured
        self._values = values
        self._description = description
        self._known_names = known_names

    def __getitem__(self, name: str) -> np.ndarray:
        if choice("quantity", name, self._known_names) not in self._values:
            raise InputError(
                f"{self._description} reads {name!r} at times, but did not at its first call: add "
                "that to `quantities`."
            )
        values = np.array(self._values[name])
        return self._measured.in_user_shape(name, values.reshape(-1, values.shape[-1]))

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class _DummyValues(dict[str, np.ndarray]):
    """Dummy values of the right shapes. A quantity enters the dictionary when it is first read.

    Args:
        factor: A factor on the values at the odd moments.
    """

    def __init__(self, site: Site, factor: float = 1.0) -> None:
        self._site = site
        self._value_by_moment = np.linspace(0.5, 1, _DUMMY_SHAPE[0])
        self._value_by_moment[1::2] *= factor

    def __missing__(self, name: str) -> np.ndarray:
        choice("quantity", name, quantity_names(self._site.flow))
        measured = Measurements(self._site, [name])
        values = self._value_by_moment[:, None].repeat(measured.quantities[name].columns, axis=1)
        self[name] = measured.in_user_shape(name, values)
        return self[name]


class _CostArgument(Mapping[str, np.ndarray | Mapping[str, np.ndarray]]):
    """The function's argument q, with instant values as q[name] and means as q["mean"][name]."""

    def __init__(self, instant: Mapping[str, np.ndarray], means: Mapping[str, np.ndarray]) -> None:
        self._instant = instant
        self._means = means

    def __getitem__(self, name: str) -> np.ndarray | Mapping[str, np.ndarray]:
        return self._means if name == "mean" else self._instant[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._instant, "mean"])

    def __len__(self) -> int:
        return len(self._instant) + 1


def _derivative(function: Callable[[Values], np.ndarray], values: Values, name: str) -> np.ndarray:
    """Return a function's derivative with respect to one quantity, as [step, environment, column].

    The function must treat each moment on its own, so that all moments can be perturbed at once.

    Two central differences are taken. A step in proportion to the quantity resolves, for example,
    the logarithm of a tiny quantity. But that step is lost in the round-off of a large term beside
    the quantity. So the result of a step for a quantity of order 1 is preferred, wherever the two
    results agree to within round-off.
    """
    x = values[name]

    def central_difference(direction: np.ndarray, h: np.ndarray) -> np.ndarray:
        """Return the difference quotient along one column, with a step h for each environment."""
        offset = h[:, None] * direction
        above = function({**values, name: x + offset})
        below = function({**values, name: x - offset})
        return (above - below) / (2 * h)

    round_off = 8 * np.finfo(float).eps * np.abs(function(values))
    columns = []
    for direction in np.eye(x.shape[-1]):
        magnitude = np.abs(x @ direction).max(axis=0)
        small_step = _RELATIVE_STEP * np.where(magnitude > 0, magnitude, 1)
        large_step = _RELATIVE_STEP * np.maximum(magnitude, 1)
        by_small_step = central_difference(direction, small_step)
        by_large_step = central_difference(direction, large_step)
        agree = np.abs(by_large_step - by_small_step) <= round_off / small_step
        columns.append(np.where(agree, by_large_step, by_small_step))
    return np.stack(columns, axis=-1)
