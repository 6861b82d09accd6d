"""The figures by which an oscillating flow is judged."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hydroenv.starts.oscillation import dominant_period, over_whole_periods


@dataclass(frozen=True)
class Shedding:
    """The mean of a quantity such as drag, and the amplitude and frequency of one such as lift.

    They are taken over whole periods of the latter. If it has none, the frequency is NaN.
    """

    mean: float
    amplitude: float
    strouhal: float

    @classmethod
    def of(cls, quantity: np.ndarray, signal: np.ndarray, spacing: float) -> Self:
        period = dominant_period(signal, spacing)
        quantity, signal = over_whole_periods(
            np.column_stack([quantity, signal]), spacing, period
        ).T
        return cls(float(quantity.mean()), float(np.ptp(signal) / 2), 1 / period)
