"""Several quantities, read together."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, vstack

from hydroenv.fem.readout import Readout, Series
from hydroenv.measures.history import History
from hydroenv.measures.quantity import Site
from hydroenv.measures.registry import quantity_at


class Measurements:
    """Values are [step, environment, column], by the name of their quantity."""

    def __init__(self, site: Site, names: Iterable[str]) -> None:
        self.quantities = {name: quantity_at(site, name) for name in names}
        self._site = site

    @cached_property
    def readout(self) -> Readout:
        """All that an engine must read for them."""
        nothing = csr_array((0, self._site.physics.layout.size))
        forms = [form for each in self.quantities.values() for form in each.quadratics()]
        return Readout(csr_array(vstack([nothing, *self._rows.values()])), forms)

    @property
    def needs_resolved_lags(self) -> bool:
        return any(each.needs_resolved_lags for each in self.quantities.values())

    @property
    def further_readouts(self) -> dict[str, Readout]:
        """By their name in a `History`, what must be read beyond what a spin-up keeps."""
        return {
            each.history_name: Readout(each.rows(), each.quadratics())
            for each in self.quantities.values()
            if each.history_name
        }

    def values(self, series: Series) -> dict[str, np.ndarray]:
        return {name: each.value(self._own(name, series)) for name, each in self.quantities.items()}

    def parts(self, name: str, series: Series) -> np.ndarray:
        return self.quantities[name].parts(self._own(name, series))

    def pull_back(
        self, series: Series, to_values: Mapping[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The adjoint of `values`: the sensitivities to the readings, and to the inputs."""
        to_readings, to_inputs = np.zeros(series.readings.shape), np.zeros(series.inputs.shape)
        for name, to_value in to_values.items():
            if (quantity := self.quantities[name]).responds:
                to_own, to_all = quantity.pull_back(self._own(name, series), to_value)
                to_readings[..., self._columns[name]] = to_own
                to_inputs += to_all
        return to_readings, to_inputs

    def uncontrolled(self, history: History) -> np.ndarray:
        """[sample, reading] what the readout gave in the flow that was left alone."""
        readings = np.zeros(
            (len(history.readings), self._site.physics.segments * self.readout.size)
        )
        for name, quantity in self.quantities.items():
            readings[:, self._columns[name]] = quantity.uncontrolled(history)
        return readings

    def as_shown(self, name: str, values: np.ndarray) -> np.ndarray:
        """As users get them: a single column has no axis of its own."""
        quantity = self.quantities[name]
        return values if quantity.is_vector or quantity.columns > 1 else values[..., 0]

    def _own(self, name: str, series: Series) -> Series:
        return replace(series, readings=series.readings[..., self._columns[name]])

    @cached_property
    def _rows(self) -> dict[str, csr_array]:
        return {name: quantity.rows() for name, quantity in self.quantities.items()}

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        owners = [name for name, rows in self._rows.items() for _ in range(rows.shape[0])]
        for name, each in self.quantities.items():
            owners += [name] * sum(form.size for form in each.quadratics())
        tiled = np.array(owners * self._site.physics.segments, str)
        return {name: np.flatnonzero(tiled == name) for name in self.quantities}
