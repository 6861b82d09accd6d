"""The figures by which a wake is judged."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hydroenv.starts.oscillation import dominant_period, over_whole_periods


@dataclass(frozen=True)
class Shedding:
    """Taken over whole periods of the lift. Where it has none, the Strouhal number is NaN."""

    mean_drag: float
    lift_amplitude: float
    strouhal: float

    @classmethod
    def of(cls, drag: np.ndarray, lift: np.ndarray, spacing: float) -> Self:
        period = dominant_period(lift, spacing)
        drag, lift = over_whole_periods(np.column_stack([drag, lift]), spacing, period).T
        return cls(float(drag.mean()), float(np.ptp(lift) / 2), 1 / period)
