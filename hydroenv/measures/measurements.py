"""Several quantities, read together."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from hydroenv.fem.quadratics import Quadratic
from hydroenv.fem.readout import Readout, Series
from hydroenv.measures.history import History
from hydroenv.measures.quantity import Site
from hydroenv.measures.registry import quantity_at


class Measurements:
    """A set of quantities that share one readout. Values are [step, environment, column].

    Attributes:
        quantities: Each quantity, by its name.
    """

    def __init__(self, site: Site, names: Iterable[str]) -> None:
        self.quantities = {name: quantity_at(site, name) for name in names}
        self._site = site

    @cached_property
    def readout(self) -> Readout:
        """The readout that an engine must evaluate for all the quantities."""
        no_rows = csr_array((0, self._site.physics.layout.size))
        forms: list[Quadratic] = []
        for quantity in self.quantities.values():
            forms += quantity.quadratics()
        return Readout(csr_array(vstack([no_rows, *self._rows.values()])), forms)

    @property
    def needs_resolved_lags(self) -> bool:
        """Whether any quantity is right only if dt resolves the controls' lags."""
        return any(quantity.needs_resolved_lags for quantity in self.quantities.values())

    @property
    def further_readouts(self) -> dict[str, Readout]:
        """The readouts that a spin-up does not store, by their names in `History.further`."""
        return {
            quantity.history_name: Readout(quantity.rows(), quantity.quadratics())
            for quantity in self.quantities.values()
            if quantity.history_name
        }

    def values(self, series: Series) -> dict[str, np.ndarray]:
        """Return each quantity's values, by name, from a series of `readout`."""
        return {
            name: quantity.value(self._series_of(name, series))
            for name, quantity in self.quantities.items()
        }

    def parts(self, name: str, series: Series) -> np.ndarray:
        """Return one quantity's `Quantity.parts`, from a series of `readout`."""
        return self.quantities[name].parts(self._series_of(name, series))

    def pull_back(
        self, series: Series, to_values: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the sensitivities to the readings and to the inputs: the adjoint of `values`.

        Args:
            to_values: By name, the sensitivity to a quantity's values.
        """
        to_readings = np.zeros(series.readings.shape)
        to_inputs = np.zeros(series.inputs.shape)
        for name, to_value in to_values.items():
            quantity = self.quantities[name]
            if not quantity.responds:
                continue
            to_its_readings, to_its_inputs = quantity.pull_back(
                self._series_of(name, series), to_value
            )
            to_readings[..., self._columns[name]] = to_its_readings
            to_inputs += to_its_inputs
        return to_readings, to_inputs

    def uncontrolled(self, history: History) -> np.ndarray:
        """Return [sample, reading] the readings of `readout` in the uncontrolled flow."""
        num_readings = self._site.physics.segments * self.readout.size
        readings = np.zeros((len(history.readings), num_readings))
        for name, quantity in self.quantities.items():
            readings[:, self._columns[name]] = quantity.uncontrolled(history)
        return readings

    def in_user_shape(self, name: str, values: np.ndarray) -> np.ndarray:
        """Return values as users get them: in their units, and a scalar without a column axis."""
        quantity = self.quantities[name]
        if quantity.unit != 1:
            values = quantity.unit * values
        return values if quantity.is_vector or quantity.columns > 1 else values[..., 0]

    def _series_of(self, name: str, series: Series) -> Series:
        """Return a series that holds only one quantity's readings."""
        readings = series.readings.take(self._columns[name], axis=-1)
        return Series(readings, series.inputs, series.time, series.weights)

    @cached_property
    def _rows(self) -> dict[str, csr_array]:
        return {name: quantity.rows() for name, quantity in self.quantities.items()}

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        """For each quantity, the indices of its readings among all those of a series."""
        owners = []
        for name, rows in self._rows.items():
            owners += [name] * rows.shape[0]
        for name, quantity in self.quantities.items():
            owners += [name] * sum(form.size for form in quantity.quadratics())
        owner_of_reading = np.array(owners * self._site.physics.segments, str)
        return {name: np.flatnonzero(owner_of_reading == name) for name in self.quantities}
