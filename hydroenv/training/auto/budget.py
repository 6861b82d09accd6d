"""How the method divides a budget of steps."""

from collections.abc import Callable

import numpy as np

from hydroenv.config.setup import Setup
from hydroenv.open_loop.search import default_budget, search
from hydroenv.open_loop.signal import Signal
from hydroenv.runtime.checks import count
from hydroenv.runtime.errors import InputError
from hydroenv.simulation.batch import Batch
from hydroenv.spec.flow import Flow, evaluation_steps
from hydroenv.training.auto.ascent import SHORTEST_HORIZON, Pace
from hydroenv.training.defaults import UNLIMITED
from hydroenv.training.probing import most_probing_steps
from hydroenv.training.runner import Runner

_WANTED_RUNS = 12  # Episodes are shortened until the budget pays for this many runs of the batch.
_SHORTEST_EPISODE = 24
# A run without control, a round with its validation, and the two runs of the confirmation.
_LEAST_RUNS = 5

# A gradient first looks ahead by so many periods, or by half of the task's episode if that is more,
# but by no more than so many actions. Later it looks twice as far.
_HORIZON_PERIODS = 4
_LONGEST_FIRST_HORIZON = 100

# The search only has to find a start, so it gets a share of the open-loop baseline's work.
_SHARE_OF_BASELINE_WORK = 0.3
_AIMED_SEARCH_SHARE = 0.25  # Of the steps that are left.
_LARGEST_SEARCH_SHARE = 0.5

# The adjoint gains little from a wide batch, so gradients get a narrow one and more updates. It has
# the second size if the uncontrolled episodes' costs scatter by more than a share of their mean.
GRADIENT_BATCH_SIZES = (2, 4)
_SCATTER = 0.05

# Work is counted in time steps of one cell. In two dimensions, an action in a gradient's narrow
# batch takes as long with its adjoint as this many in a wide batch.
_WEIGHT_OF_GRADIENTS_IN_2D = 10
# A harder task is trained patiently until it has taken this much work.
_PATIENT_WORK_IN_2D = 1.3e11
_PATIENT_WORK_IN_SPAN = 1.2e10  # A time step costs several times as much there.
_PATIENT_BUDGET = 200_000  # In steps. That is more than a training takes by itself.
# Any other task is hurried after this much, which takes five to seven minutes on one core.
_UNHURRIED_WORK = 1.7e10


class _OutOfSteps(Exception):
    """The search has used all the steps that it may."""


def check_settings(batch: Batch, steps: int, spell: Callable[[str], str]) -> None:
    """Raise unless the batch gives an error bar, and the budget pays for the probing and a round.

    Args:
        spell: The function that gives a setting's name as the user writes it.
    """
    count(spell("num_envs"), batch.size, least=2)
    least = most_probing_steps(batch) + _LEAST_RUNS * _SHORTEST_EPISODE * batch.size
    if steps < least:
        raise InputError(
            f"{spell('steps')} must be at least {least:,} for the method auto, which first "
            f"probes the task with {batch.size} environments."
        )


def episode_length(batch: Batch, steps: int) -> int:
    """Return the actions in each episode of the training and of the validation.

    If the budget allows, an episode lasts as long as an evaluation's run. A policy that has seen
    only shorter episodes may lose its hold on the flow later.
    """
    flow = batch.setup.flow
    wanted = max(evaluation_steps(flow), flow.episode_steps)
    affordable = (steps - most_probing_steps(batch)) // (_WANTED_RUNS * batch.size)
    return max(min(wanted, affordable), _SHORTEST_EPISODE)


def horizons(flow: Flow, period: float, episode_steps: int) -> tuple[int, int]:
    """Return the actions that a gradient looks ahead at first, and at most.

    Args:
        period: The actions in a period of the flow.
        episode_steps: The actions in an episode of the training.
    """
    wanted = max(_HORIZON_PERIODS * period, flow.episode_steps / 2)
    first = round(min(wanted, _LONGEST_FIRST_HORIZON))
    limit = episode_steps // 2
    if flow.span:  # Its steps are dear.
        limit = min(limit, flow.episode_steps // 2)
    first, longest = np.clip([first, 2 * first], SHORTEST_HORIZON, limit).tolist()
    return first, longest


def work_of(flow: Flow, steps: int, gradient_steps: int, work_per_action: float) -> float:
    """Return an estimate of a training's work, in time steps of one cell.

    Args:
        steps: The simulated actions, summed over the environments.
        gradient_steps: Those among them that were differentiated.
        work_per_action: The time steps of one cell that an action takes.
    """
    weight = 1 if flow.span else _WEIGHT_OF_GRADIENTS_IN_2D
    other_steps = steps - gradient_steps
    return (other_steps + weight * gradient_steps) * work_per_action


def pace_of(setup: Setup, steps: int, work_done: float) -> Pace:
    """Return how much slow gains are still worth.

    By default a training is to end within ten minutes. A harder level or a span may take most of an
    hour, and a user who gives a large budget is willing to spend it.

    Args:
        steps: The budget.
        work_done: The `work_of` the training so far.
    """
    patient_work = _patient_work(setup)
    if _PATIENT_BUDGET <= steps < UNLIMITED or work_done < patient_work:
        return Pace.PATIENT
    if not patient_work and work_done >= _UNHURRIED_WORK:
        return Pace.HURRIED
    return Pace.BRISK


def has_done_its_work(setup: Setup, steps: int, work_done: float) -> bool:
    """Return whether a harder level or a span has had its work, and the user gave no budget.

    Args:
        steps: The budget.
        work_done: The `work_of` the training so far.
    """
    return steps == UNLIMITED and 0 < _patient_work(setup) <= work_done


def _patient_work(setup: Setup) -> float:
    """Return the work that a task is trained patiently for, by default."""
    if setup.flow.span:
        return _PATIENT_WORK_IN_SPAN
    is_harder = setup.config.flow_keywords.get("level") not in (None, "easy")
    return _PATIENT_WORK_IN_2D if is_harder else 0


def gradient_batch_size(uncontrolled_costs: np.ndarray) -> int:
    """Return the number of episodes for a gradient, from [episode, action] costs."""
    mean_costs = np.nan_to_num(uncontrolled_costs).mean(axis=1)
    narrow, wider = GRADIENT_BATCH_SIZES
    return wider if mean_costs.std() > _SCATTER * abs(mean_costs.mean()) else narrow


def search_within(runner: Runner, work_per_action: float, steps: int) -> Signal | None:
    """Search for an open-loop signal with a share of some steps. Return None if that is too few."""
    most_steps = _LARGEST_SEARCH_SHARE * steps
    if most_steps < 2 * most_probing_steps(runner.batch):
        return None
    last_step = runner.steps_done + most_steps - runner.size

    def count_step(work: float) -> None:
        runner.count_step()
        if runner.steps_done > last_step:
            raise _OutOfSteps

    work = min(
        _SHARE_OF_BASELINE_WORK * default_budget(runner.batch.setup.flow),
        _AIMED_SEARCH_SHARE * steps * work_per_action,
    )
    try:
        return search(runner.envs, work, count_step).signal
    except _OutOfSteps:
        return None
