"""Rounds of an evolution strategy, which needs no gradient."""

from math import ceil

import numpy as np
from scipy.stats import rankdata

from hydroenv.training.auto.ascent import Ascent
from hydroenv.training.auto.feedback import Feedback
from hydroenv.training.runner import Runner

_GENERATIONS = 2  # In a round.
_LEAST_PAIRS = 8  # Of opposite changes, in a generation.
# A generation tries changes of this many steps of the ascent, and so moves further than a gradient.
_SPREAD = 4


def steps_of_evolution_round(runner: Runner, steps: int) -> int:
    """Return the actions that a round simulates, summed over the environments."""
    return _GENERATIONS * _batches_in_generation(runner) * runner.size * steps


def evolution_round(
    runner: Runner,
    feedback: Feedback,
    ascent: Ascent,
    steps: int,
    rng: np.random.Generator,
) -> None:
    """Try pairs of opposite changes in episodes of so many steps, and move towards the better."""
    metric = ascent.metric(feedback, caution=1)
    pairs = _batches_in_generation(runner) * (runner.size // 2)
    for _ in range(_GENERATIONS):
        changes = np.array([metric.random_change(rng) for _ in range(pairs)])
        changes = ascent.without_unused_signal(feedback, changes)
        spread = _SPREAD * ascent.step * feedback.action_size
        seed = runner.draw_seeds(rng)[0]  # One start for all, so that only the policies differ.
        costs = [
            _costs_of_pairs(runner, feedback, ascent.parameters, spread * some, seed, steps)
            for some in np.split(changes, _batches_in_generation(runner))
        ]
        # Ranks do not depend on the cost's scale, and a failed episode simply ranks last.
        ranks = rankdata(np.concatenate(costs)).reshape(pairs, 2)
        advantages = ranks[:, 1] - ranks[:, 0]
        ascent.move(metric, advantages @ changes, _SPREAD * feedback.action_size)
    ascent.average = ascent.parameters  # A round has too few moves for a mean to keep up.


def _batches_in_generation(runner: Runner) -> int:
    return ceil(_LEAST_PAIRS / (runner.size // 2))


def _costs_of_pairs(
    runner: Runner,
    feedback: Feedback,
    parameters: np.ndarray,
    changes: np.ndarray,
    seed: int,
    steps: int,
) -> np.ndarray:
    """Return [pair, 2] the settled costs with each change added, and with it subtracted."""
    pairs = len(changes)
    population = np.tile(parameters, (runner.size, 1))
    population[: 2 * pairs : 2] += changes
    population[1 : 2 * pairs : 2] -= changes
    costs = runner.costs(feedback.controller(population, runner.size), [seed] * runner.size, steps)
    settled = costs[: 2 * pairs, steps // 2 :].mean(axis=1)
    return np.nan_to_num(settled, nan=np.inf).reshape(pairs, 2)
