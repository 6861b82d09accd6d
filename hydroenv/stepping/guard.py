"""The CFL guard: how many steps to take in an action's interval.

The CFL number is dt times the rate of what is explicit: convection by `u - base_flow`, fluid that
enters through an open boundary, and buoyancy; along a span, convection by w, and diffusion. A
scalar that leaves its bounds counts as an infinite rate: see `bounds.py`.
"""

from math import ceil
from typing import Any

import numpy as np

from hydroenv.runtime.errors import InputError

LIMIT = 0.32  # Past this, an interval is rolled back.
TARGET = 0.305  # What a choice aims to stay under; the gap is room for the flow to speed up.
# Of both, without an outlet: a stream carries a growing ripple off, but a closed flow keeps it.
CLOSED_SHARE = 0.5
MOST_DAMPING = 0.5  # Times dt, at the limit. Explicit decay is unstable past 12/17.
PATIENCE = 20  # Steps for which a longer one must have done, before it is taken.
WARINESS = 400  # Further ones after a rollback: a burst that came unforeseen will come again.
CHECK_EVERY = 4  # A check costs a tenth of a step, and the rate changes little in four.
DEFAULT_BUDGET = 100  # In units of the fewest steps that an interval can take.
MAX_SUBSTEPS = 10**6  # Of any budget.
MIN_DT, NOISY_DT = 1e-9, 1e-4  # The pressure's errors, and so the forces', grow as 1/dt.

# The work of an actuator is within 5 % if its lag has so many time steps. A span's projection
# answers short waves along z over several steps, and so needs more.
_STEPS_IN_LAG_BY_DIMENSIONS = {2: 1.5, 3: 6}
_FEWEST_FOR_WORK = 8  # In an interval, so that the last action's ringing has died away.
_MOST_FOR_WORK = 16  # In units of the fewest steps. It serves a lag of 0 too.

# Few rungs mean few factorisations, and few solves in a step of a batch.
_LADDER = np.outer(2.0 ** np.arange(30), [1, 1.25, 1.5]).ravel()


class Guard:
    """Chooses from a ladder of step counts. It keeps nothing: its memory is in the `State`.

    Attributes:
        ladder: The counts, ascending. The first is the fewest that `max_dt` allows.
        budget: The most steps that one action may cost, those rolled back included.
        limit: The CFL number past which an interval is rolled back.
    """

    def __init__(
        self, interval: float, max_dt: float, max_substeps: int | None = None, closed: bool = False
    ) -> None:
        share = CLOSED_SHARE if closed else 1
        self.interval, self.limit, self._target = interval, share * LIMIT, share * TARGET
        if interval / max_dt > MAX_SUBSTEPS or min(interval, max_dt) < MIN_DT:
            raise InputError(
                f"An action_interval of {interval:g} in steps of at most {max_dt:g} is past the "
                f"limits: up to {MAX_SUBSTEPS:,} steps, of {MIN_DT:g} or more."
            )
        fewest = ceil(interval / max_dt * (1 - 1e-12))
        if max_substeps is not None and max_substeps < fewest:
            raise InputError(
                f"max_substeps must be at least {fewest}, or every step would fail: an action of "
                f"{interval:g} takes that many time steps of {max_dt:g}."
            )
        self.substep_counts = np.unique(np.ceil(fewest * _LADDER)).astype(int)
        self._from_zero = np.append(0, self.substep_counts)
        self.budget = min(max_substeps or DEFAULT_BUDGET * fewest, MAX_SUBSTEPS)

    def offers(self, dt: float) -> bool:
        """Whether the guard could have chosen this step."""
        return dt in self.interval / self.substep_counts[self.substep_counts <= self.budget]

    def least_rate(self, damping: float) -> float:
        """The crossing rate that an explicit decay counts as."""
        return self.limit * damping / MOST_DAMPING

    def rates_for_work(self, lags: np.ndarray, dimensions: int) -> np.ndarray:
        """Return for each lag the rate that asks for enough steps to find its actuator's work.

        Raises:
            InputError: If the budget does not allow so many.
        """
        steps_in_lag = _STEPS_IN_LAG_BY_DIMENSIONS[dimensions]
        most = max(_MOST_FOR_WORK * self.substep_counts[0], 8 * _FEWEST_FOR_WORK)
        resolving = steps_in_lag * self.interval / lags.clip(min=MIN_DT)
        steps = resolving.clip(_FEWEST_FOR_WORK, most)
        rates = steps * (1 - 1e-9) * self._target / self.interval
        needed = self.needed(rates.max())
        if needed > self.budget:
            raise InputError(
                f"The actuators' power needs {needed:,} time steps in an action, and max_substeps "
                f"is {self.budget:,}: raise that, or the actuators' lag."
            )
        return rates

    def needed(self, rate: np.ndarray) -> np.ndarray:
        """The fewest steps that keep a crossing rate on target."""
        return self._at_least(self.interval * rate / self._target)

    def choose(
        self, dt: np.ndarray, rate: np.ndarray, safe_steps: np.ndarray, rolled_back: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The steps for the coming interval, and the new slack and wariness.

        More steps are taken at once, but fewer only by one rung, and after a spell in which they
        would have done. A wary guard waits longer, and stays wary while bursts need its rung.
        """
        last, needed = self._at_least(np.round(self.interval / dt)), self.needed(rate)
        could_relax = needed < last
        relaxes = could_relax & (safe_steps + last >= PATIENCE + WARINESS * rolled_back)
        steps = np.where(relaxes, self._at_most(last - 1), np.maximum(needed, last))
        safe_steps = np.where(could_relax & ~relaxes, safe_steps + last, 0)
        reassured = rolled_back & (safe_steps >= WARINESS)
        steps = self._at_most(steps.clip(max=self.budget))
        return steps, safe_steps - WARINESS * reassured, rolled_back & ~reassured

    def retry(self, steps: np.ndarray, breaches: np.ndarray, spent: np.ndarray) -> np.ndarray:
        """The steps for another try, or 0 if the budget allows none. It climbs a rung for each of
        the interval's breaches so far, whatever their rates: a blow-up's is amplified round-off."""
        rung = (np.searchsorted(self.substep_counts, steps) + breaches).clip(
            max=len(self.substep_counts) - 1
        )
        affordable = self._at_most(np.minimum(self.substep_counts[rung], self.budget - spent))
        return np.where(affordable > steps, affordable, 0)

    @staticmethod
    def checks(step: Any, steps: Any) -> Any:
        """Whether to measure the rate after a step, of so many in all. The last always is."""
        return (step % CHECK_EVERY == 0) | (step == steps)

    def is_safe(self, cfl: np.ndarray) -> np.ndarray:
        return cfl <= self.limit  # False for NaN.

    def _at_least(self, steps: np.ndarray) -> np.ndarray:
        return self.substep_counts[np.searchsorted(self.substep_counts[:-1], steps)]

    def _at_most(self, steps: np.ndarray) -> np.ndarray:
        return self._from_zero[np.searchsorted(self.substep_counts, steps, side="right")]
