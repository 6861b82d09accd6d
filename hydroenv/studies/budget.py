"""The simulated steps and the CPU time that a run spends."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from hydroenv.runtime.errors import HydroenvError
from hydroenv.simulation.meter import counting_steps


class OutOfSteps(HydroenvError):
    """A method asked for a step that its budget does not pay for."""


class Budget:
    """The account of one run. It counts every action that the process simulates.

    Attributes:
        limit: The steps that the method may simulate.
        steps: The actions so far, summed over the environments.
        seconds: The method's CPU time, up to the latest pause or the end.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.steps = 0
        self.seconds = 0.0
        self._running_since: float | None = None

    @contextmanager
    def spending(self) -> Iterator[None]:
        """Charge the steps and the CPU time of a block. A step past the limit raises."""
        self._start()
        try:
            with counting_steps(self._charge):
                yield
        finally:
            self._stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Charge nothing during a block inside `spending`."""
        self._stop()
        try:
            yield
        finally:
            self._start()

    def _start(self) -> None:
        self._running_since = time.process_time()

    def _stop(self) -> None:
        if self._running_since is not None:
            self.seconds += time.process_time() - self._running_since
        self._running_since = None

    def _charge(self, steps: int) -> None:
        if self._running_since is None:
            return
        if self.steps + steps > self.limit:
            raise OutOfSteps(
                f"The method has simulated {self.steps:,} steps, and {steps:,} more would pass its "
                f"budget of {self.limit:,}. Return a policy before that, or call report(policy)."
            )
        self.steps += steps
