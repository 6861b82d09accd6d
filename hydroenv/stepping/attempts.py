"""The interface through which the stepper attempts an interval, on the host or on a device."""

from typing import NamedTuple, Protocol

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.runtime.arrays import Array


class AttemptStats(NamedTuple):
    """What the guard needs to know about each environment's latest attempt.

    An attempt stops at the interval's end, or at its first breach of the CFL limit.

    Attributes:
        peak_rate: [environment] the greatest crossing rate until the attempt stopped. It is
            infinite if a scalar has left its bounds.
        steps_taken: [environment] the number of substeps until the attempt stopped.
    """

    peak_rate: np.ndarray
    steps_taken: np.ndarray


class IntervalEnd(NamedTuple):
    """The results of the successful attempts at an interval.

    Attributes:
        fields: [environment] the `Fields` at the interval's end.
        series: The readings and inputs at each substep. After a failure it holds only the start.
        taped_lanes: [environment] the `Lane` of an attempt that kept a tape, or else None.
        taped_samples: On a device, [step, environment, ...] the series' readings and inputs as a
            tensor through which gradients flow.
    """

    fields: np.ndarray
    series: Series
    taped_lanes: np.ndarray
    taped_samples: Array | None = None


class Attempts(Protocol):
    """The attempts of a batch at one interval. Every attempt begins at the interval's start."""

    def run(self, steps: np.ndarray) -> AttemptStats:
        """Attempt the interval in `steps[environment]` substeps. A count of 0 skips that one."""

    def finish(self, substeps: np.ndarray) -> IntervalEnd:
        """Return the last attempts' results. `substeps[environment]` is 0 where all failed."""
