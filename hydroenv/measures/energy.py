"""The fluctuation energy: half the squared distance from the steady flow."""

import numpy as np

from hydroenv.fem.quadratics import Quadratic
from hydroenv.fem.readout import Series
from hydroenv.measures.history import History, energies
from hydroenv.measures.quantity import Quantity


class Energy(Quantity):
    def quadratics(self) -> list[Quadratic]:
        return energies(self.site.physics, self.site.steady())

    def uncontrolled(self, history: History) -> np.ndarray:
        """The history has the sum alone."""
        return history.readings[:, -1:] * np.eye(len(self.quadratics()))[0]

    def value(self, series: Series) -> np.ndarray:
        return series.readings.sum(axis=-1, keepdims=True)
