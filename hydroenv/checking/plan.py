"""The runs of a check: which there are, what they cost, and carrying them out."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from math import ceil

from hydroenv.checking.cost import PlannedRun, estimated_seconds, in_words
from hydroenv.checking.errors import BOX_FACTOR, Outcomes, errors_of
from hydroenv.checking.report import Report, Result
from hydroenv.checking.trial import Outcome, Trial
from hydroenv.config.config import Config
from hydroenv.evaluation.candidate import Candidate, no_control
from hydroenv.evaluation.runs import EPISODES, TestEpisodes
from hydroenv.geometry.mesh import with_larger_box
from hydroenv.runtime.errors import InputError, ResolutionWarning, SolverError
from hydroenv.runtime.progress import announce
from hydroenv.spec.meshing import is_channel

_CASE = "the case"
_SHORTER_STEP = "half the step"
_LARGER_BOX = "twice the box"
_STEP_FACTOR = 2
# The length of a check without a policy. Each half of the window then holds a few periods.
_UNCONTROLLED_EPISODES = 4
_UNCONTROLLED_SETTLING_TIMES = 4
_MIN_STEPS = 8


class Plan:
    """The versions of a case that a check runs. The constructor makes all meshes, and runs nothing.

    Args:
        refinements: The factors of refinement of the other meshes.
        episodes, steps: The number and the length of the episodes, or None for the defaults.
    """

    def __init__(
        self,
        id: str,
        config: Config,
        candidate: Candidate,
        refinements: Sequence[float],
        episodes: int | None,
        steps: int | None,
    ) -> None:
        self._id = id
        self._candidate = candidate
        self._is_controlled = candidate.make_controller is not no_control
        self._count = episodes or (EPISODES if self._is_controlled else _UNCONTROLLED_EPISODES)
        self._case = self._trial(_CASE, config)
        setup = self._case.setup
        if len(set(setup.reynolds)) > 1:
            raise InputError("A check is of one Reynolds number, and reynolds lists several.")
        self._episodes = self._test_episodes(config, steps)
        self._config = config

        self._refined = {}
        for factor in refinements:
            refine = factor * (config.refine or 1)
            self._refined[factor] = self._trial(
                f"refine={refine:.3g}", replace(config, refine=refine)
            )
        self._boxed = None
        larger_mesh = with_larger_box(setup.mesh, BOX_FACTOR)
        if larger_mesh is not None and not is_channel(setup.flow):  # Its walls are the case's own.
            self._boxed = self._trial(_LARGER_BOX, replace(config, mesh=larger_mesh, refine=None))

    def __str__(self) -> str:
        runs = self._planned_runs()
        setup = self._case.setup
        longest_dt = min(setup.max_dt, setup.action_interval)
        lines = [
            f"The check takes {len(runs)} runs, each of {self._count} episodes of "
            f"{self._episodes.steps:,} actions:",
            *(f"  {run.title}, on {run.trial.cells:,} cells" for run in runs),
            f"That costs about {self._duration(runs, longest_dt)} on one core, and more if the "
            f"flow needs a time step under {longest_dt:g}.",
        ]
        return "\n".join(lines)

    def run(self) -> Report:
        """Run every version of the case, and return the report."""
        case = self._run(self._case)
        announce(f"The other runs take about {self._duration(self._planned_runs()[1:], case.dt)}.")
        runs = {_CASE: case}
        runs[_SHORTER_STEP] = self._run(self._with_shorter_step(case))
        by_refinement = {1.0: case}
        for factor, trial in sorted(self._refined.items()):
            try:
                runs[trial.title] = by_refinement[factor] = self._run(trial)
            except SolverError as error:
                if factor > 1:
                    raise
                announce(f"The coarser mesh gave no result, so no order is observed. {error}")
        if self._boxed:
            try:
                runs[_LARGER_BOX] = self._run(self._boxed)
            except SolverError:
                announce("The flow diverged in the larger box. Does the inflow suit that box?")
        return self._report(
            Outcomes(by_refinement, runs[_SHORTER_STEP], runs.get(_LARGER_BOX)), runs
        )

    def _planned_runs(self) -> list[PlannedRun]:
        """Return the sizes of the runs, with the case itself first."""
        runs = [
            PlannedRun(_CASE, self._case, step_factor=1, needs_spin_up=True),
            PlannedRun(_SHORTER_STEP, self._case, _STEP_FACTOR, needs_spin_up=False),
        ]
        for factor, trial in sorted(self._refined.items()):
            runs.append(PlannedRun(trial.title, trial, step_factor=factor, needs_spin_up=True))
        if self._boxed:
            runs.append(PlannedRun(_LARGER_BOX, self._boxed, step_factor=1, needs_spin_up=True))
        return runs

    def _duration(self, runs: Sequence[PlannedRun], dt: float) -> str:
        passes = 2 if self._is_controlled else 1
        return in_words(estimated_seconds(runs, self._episodes, passes, dt))

    def _trial(self, title: str, config: Config) -> Trial:
        return Trial(title, self._id, config, self._count)

    def _run(self, trial: Trial) -> Outcome:
        announce(f"Running {trial.title}, on {trial.cells:,} cells.")
        with warnings.catch_warnings():
            # The report shows each mesh's roughness, and one mesh is meant to be too coarse.
            warnings.simplefilter("ignore", ResolutionWarning)
            return trial.run(self._episodes, self._candidate)

    def _test_episodes(self, config: Config, steps: int | None) -> TestEpisodes:
        """Return the episodes. Under a policy, they are those of `evaluate`."""
        setup = self._case.setup
        if self._is_controlled:
            default_steps = self._case.evaluator.protocol_steps
            default_perturbation = self._case.evaluator.protocol_perturbation
        else:
            settling_time = self._case.physics.settling_time
            duration = _UNCONTROLLED_SETTLING_TIMES * settling_time
            default_steps = max(ceil(duration / setup.scaled_action_interval), _MIN_STEPS)
            default_perturbation = 0.0
        if steps is not None and steps < _MIN_STEPS:
            raise InputError(f"A check needs at least {_MIN_STEPS} steps, not {steps}.")
        perturbation = default_perturbation if config.perturbation is None else config.perturbation
        return TestEpisodes(
            count=self._count, steps=steps or default_steps, perturbation=perturbation
        )

    def _with_shorter_step(self, case: Outcome) -> Trial:
        """Return the case with half of the time step that it took, and with twice its budget."""
        budget = _STEP_FACTOR * self._case.evaluator.batch.simulations.guard.budget
        config = replace(self._config, max_dt=case.dt / _STEP_FACTOR, max_substeps=budget)
        return self._trial(_SHORTER_STEP, config)

    def _report(self, outcomes: Outcomes, runs: dict[str, Outcome]) -> Report:
        case = outcomes.case
        setup = self._case.setup
        errors = {name: errors_of(name, outcomes) for name in case.averages}
        interval = setup.action_interval
        steps = self._episodes.steps
        finest = self._refined[max(self._refined)]
        return Report(
            id=self._id,
            policy=self._candidate.title,
            episodes=self._count,
            window=(steps // 2 * interval, steps * interval),
            estimates={name: Result(case.value(name), errors[name].total) for name in errors},
            errors=errors,
            runs=runs,
            remedies={
                "mesh": f"use a finer mesh, as with {finest.title}",
                "step": f"use a shorter time step, as with max_dt={case.dt / _STEP_FACTOR:.3g}",
                "averaging": f"average for longer, as with steps={2 * steps} or more episodes",
                "box": "give mesh_around a larger box, unless the case is meant to be confined",
            },
            not_checked=self._not_checked(outcomes),
            is_reliable=outcomes.finest.is_resolved,
        )

    def _not_checked(self, outcomes: Outcomes) -> list[str]:
        """Return the sources of error that no run of this check shows."""
        flow = self._case.setup.flow
        sources = []
        if outcomes.larger_box is None:
            sources.append("the size of the domain")
        if flow.span:
            sources.append("the number of the span's planes")
        else:
            sources.append("whether the real flow stays two-dimensional")
        for name in outcomes.case.undersampled:
            sources.append(f"the oscillation of {name}, which needs a shorter action_interval")
        return sources
