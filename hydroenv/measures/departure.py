"""How far a force is from its mean in the flow that is neither controlled nor disturbed."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.readout import Series
from hydroenv.measures.history import History
from hydroenv.measures.quantity import Quantity, Site, WallLoad


class Departure(Quantity):
    """The absolute difference between a force and its uncontrolled mean."""

    def __init__(self, force: Callable[[Site], WallLoad], site: Site) -> None:
        super().__init__(site)
        self._force = force(site)
        self.columns = self._force.columns
        self.places = self._force.places

    def rows(self) -> csr_array:
        return self._force.rows()

    def uncontrolled(self, history: History) -> np.ndarray:
        return self._force.uncontrolled(history)

    def value(self, series: Series) -> np.ndarray:
        return np.abs(series.readings - self._uncontrolled_mean)

    def pull_back(self, series: Series, to_value: np.ndarray) -> tuple[np.ndarray, float]:
        return to_value * np.sign(series.readings - self._uncontrolled_mean), 0.0

    @cached_property
    def _uncontrolled_mean(self) -> np.ndarray:
        assert self.site.history
        return self.uncontrolled(self.site.history({})).mean(axis=0)
