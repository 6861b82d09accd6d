"""Quantities that are known without a look at the fields."""

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.measures.quantity import Quantity, Site


class Control(Quantity):
    """Each actuator's, after its lag."""

    is_vector = True

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.columns = len(site.physics.controls)

    def shares(self, windows: np.ndarray) -> np.ndarray:
        return windows

    def value(self, series: Series) -> np.ndarray:
        return series.inputs[..., : self.columns]

    def pull_back(self, series: Series, to_value: np.ndarray) -> tuple[float, np.ndarray]:
        return 0.0, to_value @ np.eye(self.columns, series.inputs.shape[-1])


class Time(Quantity):
    responds = False

    def value(self, series: Series) -> np.ndarray:
        return series.time[..., None]


class Reynolds(Quantity):
    responds = False

    def value(self, series: Series) -> np.ndarray:
        return np.full((*series.time.shape, 1), self.site.physics.reynolds)
