"""Quantities that do not depend on the fields."""

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.measures.history import History
from hydroenv.measures.quantity import Quantity, Site
from hydroenv.spec.scales import TIME


class _WithoutReadings(Quantity):
    """A quantity for which an engine reads nothing."""

    reads_fields = False

    def uncontrolled(self, history: History) -> np.ndarray:
        return np.empty((len(history.readings), 0))


class Control(_WithoutReadings):
    """Each actuator's control, in physical units and after its lag."""

    is_vector = True
    reads_inputs = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.columns = site.physics.num_actions
        self.responds = self.columns > 0

    def shares(self, windows: np.ndarray) -> np.ndarray:
        return windows

    def value(self, series: Series) -> np.ndarray:
        return series.inputs[..., : self.columns]

    def pull_back(self, series: Series, to_value: np.ndarray) -> tuple[float, np.ndarray]:
        num_signals = series.inputs.shape[-1] - self.columns
        return 0.0, np.pad(to_value, [(0, 0), (0, 0), (0, num_signals)])


class Time(_WithoutReadings):
    """The simulated time."""

    dimension = TIME
    responds = False

    def value(self, series: Series) -> np.ndarray:
        return series.time[..., None]


class Reynolds(_WithoutReadings):
    """The Reynolds number."""

    responds = False

    def value(self, series: Series) -> np.ndarray:
        return np.full((*series.time.shape, 1), self.site.physics.reynolds)
