"""An attempt at an interval, for an engine that takes one time step in each call."""

from typing import Protocol

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.stepping.engines.protocols import Attempt, Result
from hydroenv.stepping.guard import Guard


class Run(Protocol):
    """Environments with one time step, which are loaded into an engine."""

    def read(self) -> np.ndarray:
        """Return [environment, reading] the readout of the present fields."""

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        """Take one time step that ends at `inputs[environment, input]`, and return the readings."""

    def crossing_rates(self) -> np.ndarray:
        """Return [environment] `Physics.rate`, which is NaN or infinite if a field is."""

    def fields(self) -> list[Fields]:
        """Return each environment's present fields."""


def attempt_stepwise(run: Run, attempt: Attempt) -> Result:
    """Make an attempt whose environments all take the same steps, and are loaded into a run."""
    steps = int(attempt.steps[0])
    first_readings = run.read()
    readings = np.zeros((steps + 1, *first_readings.shape))
    readings[0] = first_readings
    last_fields = list(attempt.fields)
    peak_rate = np.zeros(len(attempt.steps))
    steps_taken = np.zeros_like(attempt.steps)
    for step in range(1, steps + 1):
        readings[step] = run.advance(attempt.inputs[step])
        if not Guard.checks(step, steps):
            continue
        is_running = steps_taken == 0
        np.maximum(peak_rate, run.crossing_rates(), out=peak_rate, where=is_running)
        is_safe = peak_rate * attempt.dts <= attempt.cfl_limit
        stops = is_running & (~is_safe | (step == steps))
        if stops.any():
            present_fields = run.fields()
            for number in np.flatnonzero(stops):
                last_fields[number] = present_fields[number]
            steps_taken[stops] = step
        if steps_taken.all():
            break
    return Result(last_fields, readings, peak_rate, steps_taken)
