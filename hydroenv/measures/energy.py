"""The fluctuation energy: half the squared distance from the steady flow."""

import numpy as np

from hydroenv.fem.quadratics import Quadratic
from hydroenv.fem.readout import Series
from hydroenv.measures.history import History, energies
from hydroenv.measures.quantity import Quantity
from hydroenv.spec.scales import Dimension


class Energy(Quantity):
    """The integral of |u - u_steady|^2 / 2. In a span, w's part is a second reading."""

    dimension = Dimension(length=2, speed=2)

    @property
    def history_name(self) -> str | None:
        """None, unless the spin-up measured its energy from a flow at a lower Reynolds number."""
        reference = self.site.history_reference
        if reference is None or np.array_equal(reference(), self.site.steady()):
            return None
        return "energy"

    def quadratics(self) -> list[Quadratic]:
        return energies(self.site.physics, self.site.steady())

    def uncontrolled(self, history: History) -> np.ndarray:
        """Return the energy's parts. A spin-up holds only their total, given as the first."""
        if "energy" in history.further:
            return history.further["energy"]
        return history.readings[:, -1:] * np.eye(len(self.quadratics()))[0]

    def value(self, series: Series) -> np.ndarray:
        return series.readings.sum(axis=-1, keepdims=True)
