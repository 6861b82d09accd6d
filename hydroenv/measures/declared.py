"""The quantity of a `Measure` that a flow declares."""

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.quadratics import Misfit
from hydroenv.measures.quantity import SampledQuantity, Site


class Declared(SampledQuantity):
    """A field's value or mean, or its mean squared distance from a target."""

    worth_of_power = np.nan  # Only the user knows what a power is worth in such a quantity.

    def __init__(self, name: str, site: Site) -> None:
        super().__init__(site)
        measure = site.flow.measures[name]
        self._form = site.measure_forms[name]
        self.dimension = measure.dimension
        self.columns = len(self._form.symbols) if measure.is_vector else 1
        if measure.at is not None:
            self.places = np.tile(np.array(measure.at, dtype=float), (self.columns, 1))

    @property
    def history_name(self) -> str:
        """A name that follows what is measured, so that an edited measure gets a new history."""
        return f"measure-{self._form.key}"

    def rows(self) -> csr_array:
        return self._form.rows

    def quadratics(self) -> list[Misfit]:
        return [] if self._form.misfit is None else [self._form.misfit]
