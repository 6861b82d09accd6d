"""The fluctuation energy: half the squared distance from the steady flow."""

import numpy as np

from hydroenv.measures.quantity import Quantity
from hydroenv.measures.survey import History


class Energy(Quantity):
    def references(self) -> list[np.ndarray]:
        return [self.site.steady()]

    def uncontrolled(self, history: History) -> np.ndarray:
        return history.energy
