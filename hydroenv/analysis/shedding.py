"""The figures that characterise an oscillating flow."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hydroenv.starts.oscillation import dominant_period, over_whole_periods


@dataclass(frozen=True)
class Shedding:
    """The mean of a quantity such as drag, with the oscillation of a signal such as lift.

    All figures are taken over whole periods of the signal.

    Attributes:
        mean: The quantity's mean.
        amplitude: Half of the signal's range.
        strouhal: The signal's frequency, or NaN if it has no period.
    """

    mean: float
    amplitude: float
    strouhal: float

    @classmethod
    def of(cls, quantity: np.ndarray, signal: np.ndarray, spacing: float) -> Self:
        """Return the figures of two time series whose samples are `spacing` apart."""
        period = dominant_period(signal, spacing)
        resampled = over_whole_periods(np.column_stack([quantity, signal]), spacing, period)
        resampled_quantity, resampled_signal = resampled.T
        return cls(
            mean=float(resampled_quantity.mean()),
            amplitude=float(np.ptp(resampled_signal) / 2),
            strouhal=1 / period,
        )
