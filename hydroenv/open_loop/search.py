"""The search for a task's best open-loop signal.

It has five stages:

1. Run the uncontrolled flow, for its dominant frequency.
2. Probe how large an action can be before nearly every signal does harm.
3. Survey constants, sinusoids and waves up to that size, in short trials from common starts.
4. Refine the leaders, by ever smaller changes.
5. Confirm the best few in long trials from new starts, so that luck does not win.

If no signal is confirmed, one more round tries strong oscillations for as long as an evaluation's
run. Forcing may do harm for many periods before it saves, as it does on the cavity.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice
from math import ceil, log2
from typing import NamedTuple

import numpy as np

from hydroenv.envs.base import batch_of
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.open_loop.candidates import Candidates, are_alike, by_priority
from hydroenv.open_loop.signal import NO_CONTROL, Signal
from hydroenv.open_loop.trials import Trials, seeds_by_attractor
from hydroenv.spec.flow import Flow, evaluation_steps

# The default budgets, in time steps of one cell. In a span, each plane's cells count.
BUDGET_IN_2D = 1.1e9
BUDGET_IN_SPAN = 1.4e9  # A time step costs about four times as much there.

# Far from the seeds of any training, and from those of the evaluation's protocol.
_SCREENING_SEED = 2**41
_CONFIRMING_SEED = 2**41 + 2**20

_FREQUENCY_STEPS = 64
_PROBE_STEPS = 20
_PROBE_SHARE = 0.15  # Once this share of the budget is spent, no larger size is probed.
_FIRST_SIZE = 1 / 4
_SMALLEST_SIZE = 1 / 64
# A size is useful while the best quarter of the probes raise the cost by less than this share.
_TOLERATED_HARM = 0.15

# The shares of the budget that is left after the probes. The confirmation has the rest.
_SURVEY_SHARE = 0.38
_REFINEMENT_SHARE = 0.3
_LEAST_ROUND = 4  # The signals in a round, if the batch is smaller than that.
_WANTED_ROUNDS = 8  # Trials are shortened until the survey and the refinement have this many.
_LEAST_TRIAL_STEPS = 40
_MOST_SURVEYED = 128
_MOST_REFINEMENTS = 8
_LAST_STEP = 0.2  # The refinement's changes shrink to this share of their first size.

_FINALISTS = 3
_LEAST_CONFIRMING_STARTS = 2
_MOST_CONFIRMING_STARTS = 8
# A signal must beat no control by this many standard errors, and by this share of the cost.
_STANDARD_ERRORS = 2
_LEAST_SAVING = 1e-3


class Finding(NamedTuple):
    """The result of a search.

    Attributes:
        signal: The best signal, or no control if nothing beat that.
        saving: The share of the settled cost that the signal saved in the confirming trials, less
            any share that it lost over the first episode.
        actions: The actions that the search simulated, summed over the environments.
    """

    signal: Signal
    saving: float
    actions: int


class Probe(NamedTuple):
    """The scales that the first two stages of a search find.

    Attributes:
        flow_frequency: The dominant frequency of the uncontrolled flow, or None if it has none.
        size: The largest amplitude at which some signals do little harm.
        work_per_action: The time steps of one cell that an action of that size takes.
    """

    flow_frequency: float | None
    size: float
    work_per_action: float


def default_budget(flow: Flow) -> float:
    """Return the work that a search may take, in time steps of one cell."""
    return BUDGET_IN_SPAN if flow.span else BUDGET_IN_2D


def search(
    envs: FlowVectorEnv,
    budget: float | None = None,
    on_work: Callable[[float], object] = lambda work: None,
) -> Finding:
    """Return the best constant, sinusoid or wave that a search on a batch finds.

    The same batch and budget always give the same result. The batch is left in some trial's state.

    Args:
        envs: A batch whose episodes have no step limit. 16 environments suit a flow in two
            dimensions, and one suits a span.
        budget: The work to aim for, in time steps of one cell. Every stage runs at least once,
            however small the budget is, and the round for slow effects comes on top.
        on_work: A function that is told the work of each step, for a progress bar.
    """
    flow = batch_of(envs).setup.flow
    return _Search(envs, budget or default_budget(flow), on_work).run()


def probe(envs: FlowVectorEnv, on_work: Callable[[float], object]) -> Probe:
    """Run only the first two stages of a `search`, with its default budget."""
    return _Search(envs, default_budget(batch_of(envs).setup.flow), on_work).probe()


def most_probing_actions(batch_size: int) -> int:
    """Return the most actions that `probe` simulates, summed over the environments."""
    most_sizes = round(log2(_FIRST_SIZE / _SMALLEST_SIZE))
    batches_per_size = ceil(_LEAST_ROUND / batch_size)
    return batch_size * (_FREQUENCY_STEPS + most_sizes * batches_per_size * _PROBE_STEPS)


class _Search:
    """One search, with the merits of the signals that it has screened so far."""

    def __init__(
        self, envs: FlowVectorEnv, budget: float, on_work: Callable[[float], object]
    ) -> None:
        self._envs = envs
        self._setup = batch_of(envs).setup
        self._flow = self._setup.flow
        self._batch_size = envs.num_envs
        self._budget = budget
        self._trials = Trials(envs, on_work)
        # All signals are screened from the same starts, one on each attractor.
        self._seeds = seeds_by_attractor(envs, _SCREENING_SEED, each=1).ravel().tolist()
        self._round_size = max(envs.num_envs // len(self._seeds), _LEAST_ROUND)
        self._merits: dict[Signal, float] = {}
        self._work_per_action = 0.0  # The probes measure it.

    def probe(self) -> Probe:
        flow_frequency = self._trials.flow_frequency(self._seeds[0], _FREQUENCY_STEPS)
        size = self._useful_size(self._candidates(flow_frequency))
        work_per_action = self._work_per_action or self._trials.work / self._trials.actions
        return Probe(flow_frequency, size, work_per_action)

    def run(self) -> Finding:
        flow_frequency, size, _ = self.probe()
        candidates = self._candidates(flow_frequency)

        affordable_actions = self._affordable_actions()
        screening_actions = (_SURVEY_SHARE + _REFINEMENT_SHARE) * affordable_actions
        trials_in_round = self._round_size * len(self._seeds)
        steps = self._trial_steps(screening_actions / (_WANTED_ROUNDS * trials_in_round))
        candidates = replace(candidates, trial_steps=steps)
        affordable_rounds = affordable_actions / (steps * trials_in_round)

        survey_rounds = max(round(_SURVEY_SHARE * affordable_rounds), 1)
        surveyed = min(survey_rounds * self._round_size, _MOST_SURVEYED)
        # No control takes one place of the survey, as the reference for all merits.
        self._screen(islice(candidates.survey(size), surveyed - 1), steps)
        refinements = int(
            np.clip(round(_REFINEMENT_SHARE * affordable_rounds), 1, _MOST_REFINEMENTS)
        )
        for step in np.geomspace(1, _LAST_STEP ** min(refinements / 3, 1), refinements):
            self._refine(candidates, float(step))

        signal, saving = self._confirm(steps)
        longest = evaluation_steps(self._flow)
        has_cheap_rounds = self._batch_size >= _LEAST_ROUND
        if signal == NO_CONTROL and steps < longest and has_cheap_rounds:
            signal, saving = self._try_slow_effects(candidates, size, longest)
        return Finding(signal, saving, self._trials.actions)

    def _candidates(self, flow_frequency: float | None) -> Candidates:
        return Candidates(
            flow=self._flow,
            interval=self._setup.action_interval,
            trial_steps=_FREQUENCY_STEPS,
            flow_frequency=flow_frequency,
        )

    def _try_slow_effects(
        self, candidates: Candidates, size: float, steps: int
    ) -> tuple[Signal, float]:
        """Screen one round of oscillations of one size in long trials, and confirm the best."""
        oscillating = (signal for signal in candidates.survey(size) if signal.frequency)
        # No control takes one place of the round.
        signals = islice(oscillating, self._round_size - 1)
        self._merits.clear()
        self._screen((replace(signal, amplitude=size) for signal in signals), steps)
        if max(self._merits.values(), default=0) <= _LEAST_SAVING:
            return NO_CONTROL, 0.0
        return self._confirm(steps)

    def _useful_size(self, candidates: Candidates) -> float:
        """Return the largest amplitude, among powers of two, at which some signals do little harm.

        The probes start small, since a large action may need many times as many time steps.
        """
        size = _FIRST_SIZE
        if self._is_tolerated(candidates, size):
            while size < 1 and self._trials.work < _PROBE_SHARE * self._budget:
                if not self._is_tolerated(candidates, 2 * size):
                    break
                size *= 2
            return size
        size /= 2
        while size > _SMALLEST_SIZE and not self._is_tolerated(candidates, size):
            size /= 2
        return size

    def _is_tolerated(self, candidates: Candidates, size: float) -> bool:
        """Probe signals of one amplitude briefly, and note the work of an action if they pass."""
        trials = self._trials
        shapes = islice(candidates.survey(size), max(self._batch_size, _LEAST_ROUND))
        probes = [replace(shape, amplitude=size) for shape in shapes]
        work_before = trials.work
        actions_before = trials.actions
        costs = trials.costs(probes, self._seeds[:1], _PROBE_STEPS).mean(axis=(1, 2))
        work_per_action = (trials.work - work_before) / (trials.actions - actions_before)

        uncontrolled = trials.costs([NO_CONTROL], self._seeds[:1], _FREQUENCY_STEPS).ravel()
        harms = np.nan_to_num(costs - uncontrolled[:_PROBE_STEPS].mean(), nan=np.inf)
        harm_of_best_quarter = np.quantile(harms, 0.25, method="lower")
        is_tolerated = harm_of_best_quarter <= _TOLERATED_HARM * np.abs(uncontrolled).mean()
        if is_tolerated:
            self._work_per_action = work_per_action
        return bool(is_tolerated)

    def _affordable_actions(self) -> float:
        """Return the number of actions that the rest of the budget pays for."""
        trials = self._trials
        work_per_action = self._work_per_action or trials.work / trials.actions
        return max(self._budget - trials.work, 0) / max(work_per_action, 1)

    def _trial_steps(self, affordable: float) -> int:
        """Return the length of a screening trial, which is at most that of an evaluation's run.

        Longer is safer: a signal can save for many periods, and do harm once the flow locks on.
        """
        return int(np.clip(affordable, _LEAST_TRIAL_STEPS, evaluation_steps(self._flow)))

    def _screen(self, signals: Iterable[Signal], steps: int) -> None:
        signals = list(signals)
        merits = self._merits_of(signals, self._seeds, steps).mean(axis=1)
        self._merits.update(zip(signals, merits.tolist(), strict=True))

    def _refine(self, candidates: Candidates, step: float) -> None:
        """Screen one round of the leaders' neighbours, most of them those of the best."""
        neighbours = [candidates.neighbours(leader, step) for leader in self._leaders()]
        ranks = [rank**2 for rank in range(1, len(neighbours) + 1)]
        in_order = dict.fromkeys(by_priority(neighbours, ranks))
        untried = [signal for signal in in_order if signal not in self._merits]
        self._screen(untried[: self._round_size], candidates.trial_steps)

    def _leaders(self) -> list[Signal]:
        """Return the best few signals so far, in order of merit. No two are alike.

        A constant and an oscillating signal are always among them. Otherwise weak signals of one
        kind, which merely do no harm, could crowd out a signal that only needs refining.
        """
        ranking = sorted(self._merits, key=lambda signal: -self._merits[signal])
        constants = [signal for signal in ranking if not signal.frequency]
        oscillating = [signal for signal in ranking if signal.frequency]
        leaders = constants[:1] + oscillating[:1]
        for signal in ranking:
            is_distinct = not any(are_alike(signal, leader) for leader in leaders)
            if is_distinct and len(leaders) < _FINALISTS:
                leaders.append(signal)
        return sorted(leaders, key=ranking.index)

    def _confirm(self, screening_steps: int) -> tuple[Signal, float]:
        """Run the leaders from new starts. Return the best that is sure to help, and its merit."""
        finalists = self._leaders()
        attractors = len(self._seeds)
        affordable_actions = self._affordable_actions()
        if self._batch_size < _LEAST_ROUND and affordable_actions < 16 * screening_steps:
            finalists = finalists[:1]  # Too little is left to choose among several.
        signals = len(finalists) + 1

        # Starts are added only once the trials are as long as an evaluation's run. But a batch is
        # always filled, which costs nothing.
        longest = evaluation_steps(self._flow)
        batches = max(int(affordable_actions / (longest * self._batch_size)), 1)
        wanted_trials = max(
            batches * self._batch_size, min(affordable_actions / screening_steps, 12)
        )
        starts = min(wanted_trials // signals, _MOST_CONFIRMING_STARTS)
        each = max(int(starts // attractors), _LEAST_CONFIRMING_STARTS)
        simulated = max(signals * attractors * each, self._batch_size)
        steps = int(np.clip(affordable_actions / simulated, screening_steps, longest))

        seeds = seeds_by_attractor(self._envs, _CONFIRMING_SEED, each)
        merits = self._merits_of(finalists, seeds.ravel().tolist(), steps)
        means = merits.mean(axis=1)
        # The difference between attractors is no matter of chance, so it is no part of the error.
        variances = merits.reshape(-1, *seeds.shape).var(axis=2, ddof=1).mean(axis=1)
        errors = np.sqrt(variances / seeds.size)
        is_sure = means > np.maximum(_STANDARD_ERRORS * errors, _LEAST_SAVING)
        if not is_sure.any():
            return NO_CONTROL, 0.0
        best = int(np.where(is_sure, means, -np.inf).argmax())
        return finalists[best], float(means[best])

    def _merits_of(self, signals: list[Signal], seeds: list[int], steps: int) -> np.ndarray:
        """Return [signal, seed] the settled saving, less any mean loss over the first episode.

        A signal with a failed step in any trial ranks below all the others.
        """
        costs = self._trials.costs([NO_CONTROL, *signals], seeds, steps)
        savings = _shares_saved(costs[..., steps // 2 :])
        scores = _shares_saved(costs[..., : self._flow.episode_steps])
        # A trial that is shorter than an episode is taken to go on as it has settled.
        share_simulated = min(steps / self._flow.episode_steps, 1)
        scores = share_simulated * scores + (1 - share_simulated) * savings
        merits = savings + np.minimum(scores.mean(axis=1, keepdims=True), 0)
        worst = np.min(merits, initial=0, where=np.isfinite(merits))
        return np.nan_to_num(merits, nan=worst - 1)


def _shares_saved(costs: np.ndarray) -> np.ndarray:
    """Return [signal, seed] savings, from costs [signal, seed, action] with no control first."""
    means = costs.mean(axis=-1)
    uncontrolled = means[0]
    return (uncontrolled - means[1:]) / (abs(uncontrolled.mean()) or 1)
