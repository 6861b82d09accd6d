"""Quantities that are known without a look at the fields."""

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.measures.quantity import Quantity, Site


class Control(Quantity):
    """Each actuator's, after its lag."""

    is_vector, reads_fields, reads_inputs = True, False, True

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


class Time(Quantity):
    responds = reads_fields = False

    def value(self, series: Series) -> np.ndarray:
        return series.time[..., None]


class Reynolds(Quantity):
    responds = reads_fields = False

    def value(self, series: Series) -> np.ndarray:
        return np.full((*series.time.shape, 1), self.site.physics.reynolds)
