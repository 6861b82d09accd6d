"""The fluctuation energy: half the squared distance from the steady flow."""

import numpy as np

from hydroenv.fem.quadratics import Distance
from hydroenv.measures.quantity import Quantity
from hydroenv.measures.survey import History


class Energy(Quantity):
    def quadratics(self) -> list[Distance]:
        return [Distance(self.site.steady())]

    def uncontrolled(self, history: History) -> np.ndarray:
        return history.readings[:, -1:]
