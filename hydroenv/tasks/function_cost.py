"""A cost that is a user's function. It may use anything, so it is differentiated by differences."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.measures.measurements import Measurements
from hydroenv.measures.quantity import Site
from hydroenv.measures.registry import QUANTITIES
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import name_of
from hydroenv.tasks.costs import Values

_NUDGE = 6e-6  # The cube root of round-off, which is best for a central difference.


class FunctionCost:
    """Only what the function reads is measured. A first call, on made-up values, shows that.

    Args:
        also: Quantities that are measured anyway, and which it may read at any time.
    """

    def __init__(self, function: Callable[..., Any], site: Site, also: tuple[str, ...]) -> None:
        self._function, self._name = function, f"The cost {name_of(function)}"
        now = _MadeUp(site)
        means = _MadeUp(site)
        rates = self._call(now, means, _MadeUp.SHAPE)
        self._check_moments_are_apart(site, rates)
        self.names = list(dict.fromkeys([*now.read, *means.read]))
        self.reads_means, self._readable = bool(means.read), [*self.names, *also]

    def rates(self, measured: Measurements, series: Series, values: Values) -> np.ndarray:
        rates = self._evaluate(measured, *self._arguments(series, values))
        if not np.isfinite(rates).all():
            raise InputError(
                f"{self._name} gave {rates[~np.isfinite(rates)][0]} at time "
                f"{series.time[~np.isfinite(rates)][0]:g}, with or without control."
            )
        return rates

    def slopes(self, measured: Measurements, series: Series, values: Values) -> Values:
        now, means = self._arguments(series, values)
        slopes, weights = {}, series.weights[..., None]
        for name in filter(lambda name: measured.quantities[name].responds, now):
            directly = _derivative(lambda x: self._evaluate(measured, x, means), now, name)
            through_mean = _derivative(lambda x: self._evaluate(measured, now, x), means, name)
            slopes[name] = weights * (directly + series.mean(through_mean))
            if not np.isfinite(slopes[name]).all():
                raise InputError(f"{self._name} has no finite derivative by {name!r} here.")
        return slopes

    def scale(self, measured: Measurements, uncontrolled: Series, limits: np.ndarray) -> float:
        """Its greatest size in the uncontrolled flow, with the controls at 0 or at a limit."""
        sizes = []
        for sign in (0, 1, -1):
            inputs = uncontrolled.inputs + sign * limits @ np.eye(
                len(limits), uncontrolled.inputs.shape[-1]
            )
            series = replace(uncontrolled, inputs=inputs)
            sizes.append(
                self._evaluate(measured, *self._arguments(series, measured.values(series)))
            )
        return float(np.abs(sizes).max(initial=0, where=np.isfinite(sizes)))

    def _check_moments_are_apart(self, site: Site, rates: np.ndarray) -> None:
        """Refuse a function whose value at one moment changes with those at other moments."""
        for factor in (0.3, 1.7):  # Both ways, so that a minimum shows as a maximum does.
            changed = self._call(_MadeUp(site, factor), _MadeUp(site, factor), _MadeUp.SHAPE)
            if not np.allclose(changed[::2], rates[::2], rtol=1e-6, atol=0, equal_nan=True):
                raise InputError(
                    f"{self._name} mixes the moments that it gets, which belong to many time steps "
                    "and environments, or it is random. Sum over bodies or actuators alone, as in "
                    "np.sum(q['control'] ** 2, axis=-1). For an action's mean, read q['mean']."
                )

    def _arguments(self, series: Series, values: Values) -> tuple[Values, Values]:
        now = {name: values[name] for name in self._readable}
        return now, {name: np.broadcast_to(series.mean(x), x.shape) for name, x in now.items()}

    def _evaluate(self, measured: Measurements, now: Values, means: Values) -> np.ndarray:
        shape = next(iter(now.values())).shape[:2]
        shown = (_Shown(measured, values, self._name) for values in (now, means))
        return self._call(*shown, shape=shape)  # type: ignore[misc]

    def _call(self, now: Mapping[str, Any], means: Mapping[str, Any], shape: Any) -> np.ndarray:
        try:
            with np.errstate(all="ignore"):
                result = self._function(_WithMeans(now, means))
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{self._name} raised {error!r}.") from error
        rates, count = np.asarray(result), shape[0] * shape[1]
        if rates.dtype.kind not in "fiub" or rates.shape != (count,):
            found = f"the shape {rates.shape}" if rates.dtype.kind in "fiub" else repr(result)
            raise InputError(
                f"{self._name} must give one real number for each of the {count} moments that it "
                f"gets, the shape of q['time'], but gave {found}. Where a quantity has a last "
                "axis, for bodies or actuators, sum over that alone: .sum(axis=-1)."
            )
        return rates.astype(float).reshape(shape)


class _Shown(Mapping[str, np.ndarray]):
    """Values as the function gets them: fresh arrays, with one entry for each moment."""

    def __init__(self, measured: Measurements, values: Values, cost: str) -> None:
        self._measured, self._values, self._cost = measured, values, cost

    def __getitem__(self, name: str) -> np.ndarray:
        if choice("quantity", name, QUANTITIES) not in self._values:
            raise InputError(
                f"{self._cost} reads {name!r} at times, but did not at its first call: add that "
                "to `quantities`."
            )
        values = np.array(self._values[name])
        return self._measured.as_shown(name, values.reshape(-1, values.shape[-1]))

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class _MadeUp(dict[str, np.ndarray]):
    """Values of the right shapes, which remember whether they were read.

    Args:
        factor: It multiplies every second moment.
    """

    SHAPE = 101, 1  # No flow has that many bodies, so a sum over the wrong axis shows.

    def __init__(self, site: Site, factor: float = 1.0) -> None:
        self._site = site
        self._moments = np.linspace(0.5, 1, self.SHAPE[0])
        self._moments[1::2] *= factor
        self.read = self.keys()

    def __missing__(self, name: str) -> np.ndarray:
        measured = Measurements(self._site, [choice("quantity", name, QUANTITIES)])
        values = self._moments[:, None].repeat(measured.quantities[name].columns, axis=1)
        return self.setdefault(name, measured.as_shown(name, values))


class _WithMeans(Mapping[str, Any]):
    def __init__(self, now: Mapping[str, Any], means: Mapping[str, Any]) -> None:
        self._now, self._means = now, means

    def __getitem__(self, name: str) -> Any:
        return self._means if name == "mean" else self._now[name]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._now, "mean"])

    def __len__(self) -> int:
        return len(self._now) + 1


def _derivative(function: Callable[[Values], np.ndarray], values: Values, name: str) -> np.ndarray:
    """[step, environment, column] by one quantity, of a function that takes each moment alone.

    A nudge in proportion to the quantity resolves a logarithm of a tiny one, but is lost in the
    round-off of a large term beside it. So a nudge of order one wins wherever the two agree.
    """
    x, columns = values[name], []
    noise = 8 * np.finfo(float).eps * np.abs(function(values))
    for unit in np.eye(x.shape[-1]):
        size = np.abs(x @ unit).max(axis=0)
        nudges = _NUDGE * np.where(size > 0, size, 1), _NUDGE * np.maximum(size, 1)
        fine, coarse = (
            np.subtract(*(function({**values, name: x + s * h[:, None] * unit}) for s in (1, -1)))
            / (2 * h)
            for h in nudges
        )
        columns.append(np.where(np.abs(coarse - fine) <= noise / nudges[0], coarse, fine))
    return np.stack(columns, axis=-1)
