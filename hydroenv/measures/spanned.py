"""A quantity of a span, from the same quantity of one plane."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, kron

from hydroenv.fem.quadratics import Quadratic
from hydroenv.fem.readout import Series
from hydroenv.measures.history import History
from hydroenv.measures.quantity import Quantity, Site


class Spanned(Quantity):
    """The plane's quantity of the readings' mean over the span. One that also reads the inputs is
    taken in each segment, as in an environment of its own, and is then averaged."""

    def __init__(self, site: Site, flat: Quantity) -> None:
        super().__init__(site)
        self._flat, self._count = flat, site.physics.segments
        self.columns, self.is_vector = flat.columns, flat.is_vector
        self.responds = flat.responds
        self.worth_of_power = flat.worth_of_power
        self.history_name = flat.history_name
        self.needs_resolved_lags = flat.needs_resolved_lags
        if flat.places is not None:  # They have no z.
            self.places = np.pad(flat.places, [(0, 0), (0, 1)], constant_values=np.nan)

    def rows(self) -> csr_array:
        return self._flat.rows()

    def quadratics(self) -> Sequence[Quadratic]:
        return self._flat.quadratics()

    def uncontrolled(self, history: History) -> np.ndarray | float:
        readings = self._flat.uncontrolled(history)
        return np.tile(readings, self._count) if np.ndim(readings) else readings

    def value(self, series: Series) -> np.ndarray:
        if self._flat.reads_inputs:
            return self._mean(self._unfolded(self._flat.value(self._folded(series))))
        return self._flat.value(self._averaged(series))

    def pull_back(self, series: Series, to_value: np.ndarray) -> tuple[Any, Any]:
        count, actuators = self._count, len(self.site.physics.controls)
        if not self._flat.reads_inputs:
            to_mean, _ = self._flat.pull_back(self._averaged(series), to_value / count)
            shape = *series.time.shape, series.readings.shape[-1] // count
            return np.tile(np.broadcast_to(to_mean, shape), count), 0.0
        to_each = (to_value / count).repeat(count, axis=1)
        to_readings, to_inputs = self._flat.pull_back(self._folded(series), to_each)
        to_controls, to_signals = map(self._unfolded, np.split(to_inputs, [actuators], axis=-1))
        to_inputs = np.concatenate([to_controls, count * self._mean(to_signals)], axis=-1)
        return self._unfolded(to_readings), to_inputs

    def parts(self, series: Series) -> np.ndarray:
        return self._unfolded(self._flat.parts(self._folded(series)))

    def shares(self, windows: Any) -> Any:
        across = self._flat.shares(self.site.plane.segments.seen)
        along = self.site.segments.seen_along
        along = csr_array(along / along[0].sum())
        return None if across is None else kron(along, across, format="csr")

    def _averaged(self, series: Series) -> Series:
        return Series(self._mean(series.readings), series.inputs, series.time, series.weights)

    def _folded(self, series: Series) -> Series:
        """With each segment as an environment."""
        (steps, size), count = series.time.shape, self._count
        controls, signals = np.split(series.inputs, [self.site.physics.num_actions], axis=-1)
        readings, controls = (
            x.reshape(steps, size * count, x.shape[-1] // count)
            for x in (series.readings, controls)
        )
        signals, time, weights = (
            x.repeat(count, axis=1) for x in (signals, series.time, series.weights)
        )
        return Series(readings, np.concatenate([controls, signals], axis=-1), time, weights)

    def _unfolded(self, values: Any) -> np.ndarray:
        steps, size, columns = values.shape
        return values.reshape(steps, size // self._count, self._count * columns)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        """Of [step, environment, segment * column], in one order."""
        steps, size, columns = values.shape
        by_segment = values.reshape(steps, size, self._count, columns // self._count)
        return by_segment.cumsum(axis=2)[:, :, -1] / self._count
