"""Quantities that are known without a look at the fields."""

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.measures.history import History
from hydroenv.measures.quantity import Quantity, Site


class _WithoutReadings(Quantity):
    reads_fields = False

    def uncontrolled(self, history: History) -> np.ndarray:
        return np.empty((len(history.readings), 0))


class Control(_WithoutReadings):
    """Each actuator's, after its lag."""

    is_vector = True
    reads_inputs = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.columns = site.physics.num_actions

    def shares(self, windows: np.ndarray) -> np.ndarray:
        return windows

    def value(self, series: Series) -> np.ndarray:
        return series.inputs[..., : self.columns]

    def pull_back(self, series: Series, to_value: np.ndarray) -> tuple[float, np.ndarray]:
        signals = series.inputs.shape[-1] - self.columns
        return 0.0, np.pad(to_value, [(0, 0), (0, 0), (0, signals)])


class Time(_WithoutReadings):
    responds = False

    def value(self, series: Series) -> np.ndarray:
        return series.time[..., None]


class Reynolds(_WithoutReadings):
    responds = False

    def value(self, series: Series) -> np.ndarray:
        return np.full((*series.time.shape, 1), self.site.physics.reynolds)
