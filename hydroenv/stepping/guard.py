"""The CFL guard, which chooses the number of substeps in an action's interval.

The CFL number is dt times the rate of the fastest explicit term, called the crossing rate. The
explicit terms are convection by `u - base_flow`, inflow through an open boundary, and buoyancy.
Along a span, convection by w and diffusion are explicit too. A scalar that leaves its bounds counts
as an infinite rate: see `bounds.py`.
"""

from math import ceil
from typing import overload

import numpy as np

from hydroenv.runtime.errors import InputError

LIMIT = 0.32  # An interval is rolled back if its CFL number passes this.
TARGET = 0.305  # The CFL number to stay under. The gap to the limit lets the flow speed up.
# Without an outlet, the limit and the target are multiplied by this. A stream carries a growing
# ripple off, but a closed flow keeps it.
CLOSED_SHARE = 0.5
# The explicit decay rate times dt that counts as the CFL limit. Past 12/17, the decay is unstable.
MAX_DAMPING = 0.5
# The guard lengthens dt only after this many substeps at which a longer dt would have been safe.
SAFE_STEPS_TO_COARSEN = 20
# After a rollback it waits for this many more, since a burst that came unforeseen will come again.
EXTRA_SAFE_STEPS_AFTER_ROLLBACK = 400
CHECK_EVERY = 4  # A check costs a tenth of a substep, and the rate changes little in four.
DEFAULT_BUDGET = 100  # In units of the smallest substep count.
MAX_SUBSTEPS = 10**6  # The cap on any budget.
# The errors of the pressure, and so of the forces, grow as 1/dt.
MIN_DT = 1e-9
NOISY_DT = 1e-4

# An actuator's work is within 5 % if its lag time has this many substeps. A span's projection
# takes several substeps to answer short waves along z, and so needs more.
_STEPS_IN_LAG_BY_DIMENSIONS = {2: 1.5, 3: 6}
_MIN_STEPS_FOR_WORK = 8  # In an interval, so that the last action's ringing has died away.
_MAX_REFINEMENT_FOR_WORK = 16  # In units of the smallest substep count. A lag of 0 gets this too.

# The allowed substep counts, in units of the smallest. Few counts mean few factorisations, and few
# solves in a step of a batch.
_REFINEMENTS = np.outer(2.0 ** np.arange(30), [1, 1.25, 1.5]).ravel()


class Guard:
    """The rule that picks each interval's substep count. All of its memory is in the `State`.

    Args:
        interval: The simulated time of one action.
        max_dt: The longest substep allowed.
        max_substeps: The budget, or None for the default.
        closed: Whether the flow has no outlet.
        time_unit: The user's time at a scaled time of 1, for error messages.

    Attributes:
        substep_counts: The allowed counts, ascending. The first is the fewest that `max_dt` allows.
        budget: The most substeps that one action may cost, including those that are rolled back.
        limit: The CFL number past which an interval is rolled back.
    """

    def __init__(
        self,
        interval: float,
        max_dt: float,
        max_substeps: int | None = None,
        closed: bool = False,
        time_unit: float = 1,
    ) -> None:
        user_interval = interval * time_unit
        user_dt = max_dt * time_unit
        if interval / max_dt > MAX_SUBSTEPS or min(interval, max_dt) < MIN_DT:
            raise InputError(
                f"An action_interval of {user_interval:g} in steps of at most {user_dt:g} is past "
                f"the limits: up to {MAX_SUBSTEPS:,} steps, of {MIN_DT * time_unit:g} or more."
            )
        fewest = ceil(interval / max_dt * (1 - 1e-12))
        if max_substeps is not None and max_substeps < fewest:
            raise InputError(
                f"max_substeps must be at least {fewest}, or every step would fail: an action of "
                f"{user_interval:g} takes that many time steps of {user_dt:g}."
            )
        share = CLOSED_SHARE if closed else 1
        self.interval = interval
        self.limit = share * LIMIT
        self._cfl_target = share * TARGET
        self.substep_counts = np.unique(np.ceil(fewest * _REFINEMENTS)).astype(int)
        self._zero_and_counts = np.append(0, self.substep_counts)
        self.budget = min(max_substeps or DEFAULT_BUDGET * fewest, MAX_SUBSTEPS)
        self._last_affordable = np.count_nonzero(self.substep_counts <= self.budget) - 1

    def could_choose(self, dt: float) -> bool:
        """Return whether `dt` belongs to an allowed substep count within the budget."""
        affordable_counts = self.substep_counts[self.substep_counts <= self.budget]
        return dt in self.interval / affordable_counts

    def least_rate(self, damping: float) -> float:
        """Return the crossing rate that limits dt as much as an explicit decay rate does."""
        return self.limit * damping / MAX_DAMPING

    def rates_for_work(self, lags: np.ndarray, dimensions: int) -> np.ndarray:
        """Return [actuator] crossing rates that ask for enough substeps to measure the work.

        The mechanical work of an actuator is accurate only if dt resolves the lag of its control.
        That demand is expressed as a rate, so that `needed` treats it like the flow's own rate.

        Args:
            lags: [actuator] the time constant with which each control follows its target.
            dimensions: The number of the flow's dimensions, 2 or 3.

        Raises:
            InputError: If the budget does not allow so many substeps.
        """
        steps_in_lag = _STEPS_IN_LAG_BY_DIMENSIONS[dimensions]
        # The second term keeps the cap from being too low where `max_dt` allows few substeps.
        max_steps = max(_MAX_REFINEMENT_FOR_WORK * self.substep_counts[0], 8 * _MIN_STEPS_FOR_WORK)
        steps_to_resolve_lags = steps_in_lag * self.interval / lags.clip(min=MIN_DT)
        steps = steps_to_resolve_lags.clip(_MIN_STEPS_FOR_WORK, max_steps)
        # Just below a whole number, so that round-off cannot raise the count to the next one.
        rates = steps * (1 - 1e-9) * self._cfl_target / self.interval
        needed = self.needed(rates.max())
        if needed > self.budget:
            raise InputError(
                f"The actuators' power needs {needed:,} time steps in an action, and max_substeps "
                f"is {self.budget:,}: raise that, or the actuators' lag."
            )
        return rates

    def needed(self, rate: np.ndarray) -> np.ndarray:
        """Return the smallest allowed count that meets the CFL target at a crossing rate."""
        return self._round_up(self.interval * rate / self._cfl_target)

    def choose(
        self, dt: np.ndarray, rate: np.ndarray, safe_steps: np.ndarray, rolled_back: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Choose each environment's substep count for the coming interval.

        The count rises as soon as the rate requires it. It falls only to the next allowed count,
        and only after `SAFE_STEPS_TO_COARSEN` substeps in a row at which that would have been safe.
        After a rollback, `EXTRA_SAFE_STEPS_AFTER_ROLLBACK` such substeps must pass first. So the
        count stays up for as long as bursts keep needing it.

        Args:
            dt: The length of the last interval's substeps.
            rate: The crossing rate that is expected in the coming interval.
            safe_steps: The substeps in a row at which a longer dt would have been safe.
            rolled_back: Whether an interval was rolled back recently.

        Returns:
            The substep counts, and the new values of `safe_steps` and of `rolled_back`.
        """
        last = self._index_of_at_least(np.rint(self.interval / dt))
        needed = self._index_of_at_least(self.interval * rate / self._cfl_target)
        safe_steps = (safe_steps + self.substep_counts[last]) * (needed < last)
        wait = SAFE_STEPS_TO_COARSEN + EXTRA_SAFE_STEPS_AFTER_ROLLBACK * rolled_back
        coarsens = safe_steps >= wait
        chosen = np.maximum(needed, last) - coarsens
        safe_steps[coarsens] = 0
        has_recovered = rolled_back & (safe_steps >= EXTRA_SAFE_STEPS_AFTER_ROLLBACK)
        safe_steps[has_recovered] -= EXTRA_SAFE_STEPS_AFTER_ROLLBACK
        steps = self.substep_counts[np.minimum(chosen, self._last_affordable)]
        return steps, safe_steps, rolled_back & ~has_recovered

    def retry(self, steps: np.ndarray, breaches: np.ndarray, steps_used: np.ndarray) -> np.ndarray:
        """Return the substep count for another attempt, or 0 where the budget allows none.

        The count moves up the allowed counts by one place for each breach so far. The size of a
        breach is ignored, since the rate in a blow-up is amplified round-off.

        Args:
            steps: The substep count of the attempt that breached the limit.
            breaches: The number of breaches in this interval, including the last.
            steps_used: The substeps that this interval's attempts have cost so far.
        """
        index = np.searchsorted(self.substep_counts, steps) + breaches
        wanted = self.substep_counts[index.clip(max=len(self.substep_counts) - 1)]
        affordable = self._round_down(np.minimum(wanted, self.budget - steps_used))
        return np.where(affordable > steps, affordable, 0)

    @overload
    @staticmethod
    def checks(step: int, steps: int) -> bool: ...

    @overload
    @staticmethod
    def checks(step: np.ndarray, steps: int | np.ndarray) -> np.ndarray: ...

    @staticmethod
    def checks(step: int | np.ndarray, steps: int | np.ndarray) -> bool | np.ndarray:
        """Return whether to measure the rate after substep `step` of `steps`, counted from 1.

        The last substep is always checked.
        """
        return (step % CHECK_EVERY == 0) | (step == steps)

    def is_safe(self, cfl: np.ndarray) -> np.ndarray:
        """Return whether each CFL number is within the limit. NaN is not."""
        return cfl <= self.limit

    def _round_up(self, steps: np.ndarray) -> np.ndarray:
        """Return the smallest allowed count of at least `steps`, or else the largest of all."""
        return self.substep_counts[self._index_of_at_least(steps)]

    def _index_of_at_least(self, steps: np.ndarray) -> np.ndarray:
        """Return the index of `_round_up` among the allowed counts. NaN gets the largest."""
        return self.substep_counts[:-1].searchsorted(steps)

    def _round_down(self, steps: np.ndarray) -> np.ndarray:
        """Return the largest allowed count of at most `steps`, or 0 if there is none."""
        return self._zero_and_counts[np.searchsorted(self.substep_counts, steps, side="right")]
