"""Attempts at an interval: what the stepper asks of the host or of a device."""

from typing import NamedTuple, Protocol

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.runtime.arrays import Array


class Verdicts(NamedTuple):
    """[environment] how the latest attempts went.

    Attributes:
        peak_rate: The greatest crossing rate up to the end, or up to the first breach of the CFL
            limit. It is infinite if a scalar has left its bounds.
        steps_taken: The time steps up to there.
    """

    peak_rate: np.ndarray
    steps_taken: np.ndarray


class Ending(NamedTuple):
    """What the successful attempts gave.

    Attributes:
        fields: [environment] the `Fields` at the interval's end.
        series: What was read at each time step. After a failure, that is the start alone.
        taped_samples: On a device, [step, environment, ...] the series' readings and inputs as a
            tensor through which gradients flow.
    """

    fields: np.ndarray
    series: Series
    taped_samples: Array | None = None


class Attempts(Protocol):
    """The attempts of some environments at one interval. Each attempt sets out from its start."""

    def run(self, steps: np.ndarray) -> Verdicts:
        """Try the interval in `steps[environment]` time steps, and skip an environment with 0."""

    def ending(self, substeps: np.ndarray) -> Ending:
        """Collect the last attempts. `substeps[environment]` is 0 where all of them failed."""
