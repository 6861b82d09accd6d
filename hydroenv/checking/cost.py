"""What a check will cost, from the sizes of its runs."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from hydroenv.checking.trial import Trial
from hydroenv.evaluation.runs import TestEpisodes

# The time of one time step for each cell, on one core of a processor from 2020 or so.
_SECONDS_FOR_ONE_ENVIRONMENT = 1e-7
_SECONDS_FOR_EACH_FURTHER_ONE = 4e-8
_SECONDS_TO_SET_UP = 6e-4  # For each cell: the steady flow and the factorisations.
_SETTLING_TIMES_OF_SPIN_UP = 16  # For a periodic flow. A chaotic one takes several times as many.


class PlannedRun(NamedTuple):
    """The size of one run.

    Attributes:
        step_factor: The factor by which the time step is shorter than the case's.
        needs_spin_up: Whether the run's flow is not that of an earlier run.
    """

    title: str
    trial: Trial
    step_factor: float
    needs_spin_up: bool


def estimated_seconds(
    runs: Sequence[PlannedRun], episodes: TestEpisodes, passes: int, dt: float
) -> float:
    """Return about how long some runs take on one core.

    Args:
        passes: How often each run goes through the episodes: 2 with a policy, and 1 without.
        dt: The case's time step, in the user's units.
    """
    further_environments = episodes.count - 1
    of_batch = _SECONDS_FOR_ONE_ENVIRONMENT + _SECONDS_FOR_EACH_FURTHER_ONE * further_environments
    seconds = 0.0
    for run in runs:
        setup = run.trial.setup
        physics = run.trial.physics
        cells = run.trial.cells * prod(physics.span.shape)
        cell_steps_in_unit_time = cells * run.step_factor / dt
        episode_time = episodes.steps * setup.action_interval
        seconds += cell_steps_in_unit_time * passes * episode_time * of_batch
        seconds += cells * _SECONDS_TO_SET_UP
        if run.needs_spin_up and setup.spin_up:
            spin_up_time = _SETTLING_TIMES_OF_SPIN_UP * physics.settling_time * setup.scales.time
            seconds += cell_steps_in_unit_time * spin_up_time * _SECONDS_FOR_ONE_ENVIRONMENT
    return seconds


def in_words(seconds: float) -> str:
    """Return a rough duration, such as "40 s", "6 min" or "2.5 h"."""
    if seconds < 90:
        return f"{max(round(seconds, -1), 10):.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
