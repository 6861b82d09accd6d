"""The stages of the method "auto": probe, search, follow gradients, evolve, and confirm."""

import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

from hydroenv.config.config import Config
from hydroenv.envs.base import save_checkpoint_with
from hydroenv.envs.registry import native_batch
from hydroenv.io import hdf5
from hydroenv.io.training_file import EPISODE_COLUMNS, as_datasets, read_like
from hydroenv.open_loop import Signal
from hydroenv.policies.policy import Policy
from hydroenv.runtime.progress import announce
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.training.agents import AgentLayout
from hydroenv.training.auto.adjoint import UPDATES_IN_ROUND, gradient_round
from hydroenv.training.auto.ascent import SHORTEST_HORIZON, Ascent, Pace, least_gain
from hydroenv.training.auto.budget import (
    episode_length,
    gradient_batch_size,
    has_done_its_work,
    horizons,
    pace_of,
    search_within,
    work_of,
)
from hydroenv.training.auto.constant import settled_constant
from hydroenv.training.auto.evolution import evolution_round, steps_of_evolution_round
from hydroenv.training.auto.feedback import Feedback
from hydroenv.training.auto.progress import Best, Progress, Stage
from hydroenv.training.auto.validation import Merit, merit_of
from hydroenv.training.defaults import UNLIMITED
from hydroenv.training.method import Method
from hydroenv.training.probing import TaskScales, probe_task
from hydroenv.training.returns import Returns
from hydroenv.training.runner import Runner

# Feedback is added to an oscillating signal only if that saves this share of what feedback saves.
_PROMISING_SIGNAL = 0.5
# The best of many policies may be lucky. With a smaller lead than the first number of standard
# errors, it must show the second from new starts.
_CLEAR_LEAD = 6
_CONFIRMED_LEAD = 2
_LEAST_UPDATES = 7  # However dear a flow is, it gets the probing, the search and five rounds.
_MOST_STORED = 10**7  # The limit on a file's rows of episodes, and on its bytes of text.

_TITLES = {
    Stage.PROBING: "no control",
    Stage.OPEN_LOOP_SEARCH: "the open-loop signal",
    Stage.GRADIENTS_FROM_SIGNAL: "gradients from the signal",
    Stage.GRADIENTS_FROM_NO_CONTROL: "gradients from no control",
    Stage.EVOLUTION: "evolution without gradients",
    Stage.SETTLED_CONSTANT: "the constant at the limits",
}


class AutoTraining(Method):
    """The training of a policy with memory, by whichever means work on the task.

    Every update starts new episodes, so the batch's state is no part of the training's. `returns`
    and the curve are those of the validations.
    """

    objective = "cost"

    def __init__(
        self, env_id: str, config: Config, hyperparameters: Hyperparameters, seed: int
    ) -> None:
        self._env_id = env_id
        self._config = config
        self._seed = seed
        self._budget = hyperparameters.steps
        self._runner = Runner(native_batch(env_id, hyperparameters.num_envs, config))
        batch = self._runner.batch
        self._flow = batch.setup.flow
        self._layout = AgentLayout.of(batch)
        self._episode_steps = episode_length(batch, self._budget)
        self._validation_seeds = self._runner.draw_seeds(np.random.default_rng([seed, 0]))

        scales = TaskScales.unknown(self._layout.entries, self._layout.outputs)
        no_signal = np.zeros((2, batch.physics.num_actions))
        feedback = Feedback.of(scales, self._layout, no_signal, 0.0)
        no_control = np.zeros(feedback.network.parameter_count)
        self._progress = Progress(
            stage=Stage.PROBING,
            updates=0,
            gradient_steps=0,
            scales=scales,
            signal=no_signal,
            signal_frequency=0.0,
            signal_merit=0.0,
            uncontrolled_costs=np.zeros((batch.size, self._episode_steps)),
            ascent=Ascent.start(feedback, no_control, 0.0, (0, 0)),
            best=Best(parameters=no_control),
        )
        self._choices: list[str] = []
        self._curve = np.empty((0, 2))
        self.returns = Returns(batch.size)
        self.seconds = 0.0
        self.fresh_seed = seed

    @property
    def steps_done(self) -> int:  # type: ignore[override]
        """The actions that have been simulated, summed over the environments."""
        return self._runner.steps_done

    @property
    def total_steps(self) -> int | None:
        return None if self._budget == UNLIMITED else self._budget

    @property
    def is_finished(self) -> bool:
        return self._progress.stage == Stage.FINISHED

    @property
    def status(self) -> str:
        return f"best saving {100 * self._progress.best.merit:.1f} %"

    def update(self, on_step: Callable[[], object]) -> None:
        start_time = time.process_time()
        progress = self._progress
        self._runner.on_step = on_step
        progress.updates += 1
        # Each update seeds its generator anew, so no generator needs to be saved.
        rng = np.random.default_rng([self._seed, progress.updates])
        updates = {
            Stage.PROBING: self._probe,
            Stage.OPEN_LOOP_SEARCH: self._search,
            Stage.SETTLED_CONSTANT: self._try_constant,
            Stage.CONFIRMATION: self._confirm,
        }
        with single_threaded_blas():
            updates.get(progress.stage, self._ascend)(rng)
        self.seconds += time.process_time() - start_time

    def policy(self) -> Policy:
        config_as_stored = Config.from_json(self._config.to_json())
        parameters = self._progress.best.parameters
        return self._feedback.as_policy(parameters, self._env_id, config_as_stored)

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        steps, costs = self._curve.T
        return steps.astype(int), costs

    def choices(self) -> list[str]:
        return list(self._choices)

    def save(self, path: Path) -> None:
        datasets = as_datasets(self._progress, "training/auto") | {
            "training/steps": np.array(self.steps_done),
            "training/seconds": np.array(self.seconds),
            "training/episodes": self.returns.ended,
            "training/curve": self._curve,
            "training/choices": np.frombuffer("\n".join(self._choices).encode(), np.uint8),
        }
        save_checkpoint_with(self._runner.envs, path, datasets)

    def load(self, path: Path) -> None:
        with hdf5.reading(path, "training") as file:
            self._progress = read_like(self._progress, file, "training/auto")
            self._runner.steps_done = read_like(0, file, "training/steps")
            self.seconds = read_like(0.0, file, "training/seconds")
            columns = (len(EPISODE_COLUMNS),)
            self.returns.ended = hdf5.rows(file, "training/episodes", _MOST_STORED, columns)
            self._curve = hdf5.rows(file, "training/curve", _MOST_STORED, (2,))
            text = hdf5.rows(file, "training/choices", _MOST_STORED, dtype=np.uint8)
            self._choices = text.tobytes().decode().splitlines()
        self._runner.reset(self._validation_seeds)  # A batch without a state could not be saved.

    @property
    def _feedback(self) -> Feedback:
        progress = self._progress
        return Feedback.of(
            progress.scales, self._layout, progress.signal, progress.signal_frequency
        )

    @cached_property
    def _gradient_runner(self) -> Runner:
        """The batch for the gradients, whose size follows from the probing."""
        num_envs = gradient_batch_size(self._progress.uncontrolled_costs)
        if num_envs >= self._runner.size:
            return self._runner
        runner = Runner(native_batch(self._env_id, num_envs, self._config))
        runner.on_step = lambda: self._runner.count_step(num_envs)
        return runner

    @property
    def _steps_of_a_run(self) -> int:
        """The actions in one episode of each environment."""
        return self._runner.size * self._episode_steps

    @property
    def _steps_left(self) -> int:
        """The budget that is left, less the two runs that the confirmation may need."""
        return self._budget - self.steps_done - 2 * self._steps_of_a_run

    @property
    def _work_done(self) -> float:
        progress = self._progress
        work_per_action = progress.scales.work_per_action
        return work_of(self._flow, self.steps_done, progress.gradient_steps, work_per_action)

    @property
    def _pace(self) -> Pace:
        return pace_of(self._runner.batch.setup, self._budget, self._work_done)

    @property
    def _has_done_enough(self) -> bool:
        """Whether the default amount of work is done, with some rounds and a saving to show."""
        progress = self._progress
        has_result = progress.updates >= _LEAST_UPDATES and progress.best.merit > 0
        setup = self._runner.batch.setup
        return has_result and has_done_its_work(setup, self._budget, self._work_done)

    def _probe(self, rng: np.random.Generator) -> None:
        """Find the task's scales, and the validation's costs without control."""
        progress = self._progress
        scales = probe_task(self._runner, rng)
        progress.scales = scales
        progress.uncontrolled_costs = self._costs(progress.best.parameters, self._validation_seeds)
        self._log_validation(progress.uncontrolled_costs)
        self._note(f"scales: {scales}")
        progress.stage = Stage.OPEN_LOOP_SEARCH

    def _search(self, rng: np.random.Generator) -> None:
        """Search for an open-loop signal, and choose the start of the gradients."""
        progress = self._progress
        affordable = self._steps_left - self._steps_of_a_run  # The signal is validated too.
        signal = search_within(self._runner, progress.scales.work_per_action, affordable)
        if signal is None or not signal.amplitude:
            reason = "the budget allows no whole search" if signal is None else "none saves"
            self._note(f"open-loop signal: {reason}")
            self._begin(Stage.GRADIENTS_FROM_NO_CONTROL, rng)
            return
        self._remember(signal)
        merit = self._validate(self._without_feedback(rng, signal_gain=1))
        progress.signal_merit = merit.mean
        self._note(f"open-loop signal: {signal.title}, which saves {merit}")
        # Gradients can undo a constant. But a flow that has locked on to an oscillation is in a
        # local optimum, from which no gradient leads to pure feedback. So that is tried first.
        if signal.frequency or merit.mean <= 0:
            self._begin(Stage.GRADIENTS_FROM_NO_CONTROL, rng)
        else:
            self._begin(Stage.GRADIENTS_FROM_SIGNAL, rng)

    def _remember(self, signal: Signal) -> None:
        """Store a signal as the factors of a cosine and a sine."""
        layout = (len(self._flow.actuators), self._flow.segments)
        frequency = abs(signal.frequency)
        cosine = signal.action(0.0, *layout)
        sine = signal.action(0.25 / frequency, *layout) if frequency else np.zeros_like(cosine)
        self._progress.signal = np.array([cosine, sine])
        self._progress.signal_frequency = frequency * self._runner.batch.setup.action_interval

    def _without_feedback(self, rng: np.random.Generator, signal_gain: float) -> np.ndarray:
        """Return the parameters of a policy that applies only a multiple of the signal."""
        feedback = self._feedback
        parameters = feedback.network.silent_parameters(feedback.stirred_features, rng)
        feedback.network.split(parameters).signal_gain[:] = signal_gain
        return parameters

    def _begin(self, stage: Stage, rng: np.random.Generator) -> None:
        """Start the ascent of a stage."""
        progress = self._progress
        if stage == Stage.GRADIENTS_FROM_SIGNAL:
            start = (self._without_feedback(rng, signal_gain=1), progress.signal_merit)
        elif stage == Stage.EVOLUTION and progress.best.stage != Stage.PROBING:
            start = (progress.best.parameters, progress.best.merit)
        else:
            start = (self._without_feedback(rng, signal_gain=0), 0.0)
        first_and_longest = horizons(self._flow, progress.scales.period, self._episode_steps)
        progress.ascent = Ascent.start(self._feedback, *start, first_and_longest)
        progress.stage = stage

    def _ascend(self, rng: np.random.Generator) -> None:
        """Make one round of the present ascent, validate it, and decide how to go on."""
        progress = self._progress
        ascent = progress.ascent
        if not self._make_round(rng):
            self._note_end_of_ascent("the budget was spent")
            progress.stage = Stage.CONFIRMATION
            return
        merit = self._validate(ascent.average)
        pace = self._pace
        ascent.end_round(merit, pace)
        if self._has_done_enough:
            self._note_end_of_ascent("the default work was done. A budget of steps allows more")
            self._leave_the_ascents()
        elif ascent.horizon < SHORTEST_HORIZON and progress.stage != Stage.EVOLUTION:
            self._note_end_of_ascent("the gradients exploded, or misled at every horizon")
            self._go_to_next_stage(rng)
        elif ascent.has_stalled(progress.best.merit, progress.scales.work_per_action, pace):
            is_hurried = pace == Pace.HURRIED
            slowed = "the progress slowed. A large budget of steps allows more"
            self._note_end_of_ascent(slowed if is_hurried else "the progress stalled")
            self._go_to_next_stage(rng)

    def _make_round(self, rng: np.random.Generator) -> bool:
        """Make a round, or as much of one as the budget allows. Return whether it allowed any."""
        runner = self._runner
        ascent = self._progress.ascent
        affordable = self._steps_left - self._steps_of_a_run  # The round is validated too.
        if self._progress.stage == Stage.EVOLUTION:
            if steps_of_evolution_round(runner, self._episode_steps) > affordable:
                return False
            evolution_round(runner, self._feedback, ascent, self._episode_steps, rng)
            return True
        runner = self._gradient_runner
        updates = UPDATES_IN_ROUND
        if self._pace == Pace.PATIENT:  # A shorter horizon gets more updates, for the same work.
            updates *= ascent.longest_horizon // ascent.horizon
        updates = min(affordable // (ascent.horizon * runner.size), updates)
        if updates < 1:
            return False
        steps_before = self.steps_done
        gradient_round(runner, self._feedback, ascent, updates, self._episode_steps, rng)
        self._progress.gradient_steps += self.steps_done - steps_before
        return True

    def _go_to_next_stage(self, rng: np.random.Generator) -> None:
        progress = self._progress
        signal_is_promising = progress.signal_merit > _PROMISING_SIGNAL * progress.best.merit
        open_loop_merit = max(progress.signal_merit, 0)
        has_gained = progress.best.merit - open_loop_merit >= least_gain(open_loop_merit)
        has_exploded = progress.ascent.horizon < SHORTEST_HORIZON
        if progress.stage == Stage.GRADIENTS_FROM_NO_CONTROL and signal_is_promising:
            self._begin(Stage.GRADIENTS_FROM_SIGNAL, rng)
        elif progress.stage != Stage.EVOLUTION and (has_exploded or not has_gained):
            self._begin(Stage.EVOLUTION, rng)
        else:
            self._leave_the_ascents()

    def _leave_the_ascents(self) -> None:
        """Go on to the constant at the limits, or to the confirmation if no constant has saved."""
        progress = self._progress
        constant_has_saved = progress.signal_merit > 0 and not progress.signal_frequency
        progress.stage = Stage.SETTLED_CONSTANT if constant_has_saved else Stage.CONFIRMATION

    def _try_constant(self, rng: np.random.Generator) -> None:
        """Validate the constant at the actuators' limits that is nearest to the best policy."""
        progress = self._progress
        if self._steps_left >= 2 * self._steps_of_a_run:
            runner = self._gradient_runner
            best = progress.best.parameters
            seeds = runner.draw_seeds(rng)
            constant = settled_constant(runner, self._feedback, best, seeds, self._episode_steps)
            if constant is not None:
                self._note(f"{_TITLES[progress.stage]}: saves {self._validate(constant)}")
        progress.stage = Stage.CONFIRMATION

    def _confirm(self, rng: np.random.Generator) -> None:
        """Keep the best policy if it surely beats no control, and otherwise do nothing."""
        progress = self._progress
        best = progress.best
        no_control = np.zeros_like(best.parameters)
        merit = Merit(best.merit, best.error)
        is_sure = merit.exceeds_chance(_CLEAR_LEAD)
        if not is_sure and merit.exceeds_chance(0):
            seeds = self._runner.draw_seeds(rng)
            uncontrolled = self._costs(no_control, seeds)
            controlled = self._costs(best.parameters, seeds)
            merit = merit_of(uncontrolled, controlled, self._flow.episode_steps)
            is_sure = merit.exceeds_chance(_CONFIRMED_LEAD)
        if is_sure:
            self._note(f"chosen: the policy of {_TITLES[best.stage]}, which saves {merit}")
        else:
            progress.best = Best(parameters=no_control)
            self._note("chosen: a policy that does nothing, as nothing beat no control")
        progress.stage = Stage.FINISHED

    def _costs(self, parameters: np.ndarray, seeds: list[int]) -> np.ndarray:
        controller = self._feedback.controller(parameters, self._runner.size)
        return self._runner.costs(controller, seeds, self._episode_steps)

    def _validate(self, parameters: np.ndarray) -> Merit:
        """Run a policy from the validation's starts, and keep it if it is the best so far."""
        progress = self._progress
        costs = self._costs(parameters, self._validation_seeds)
        self._log_validation(costs)
        merit = merit_of(progress.uncontrolled_costs, costs, self._flow.episode_steps)
        if merit.mean > progress.best.merit:
            progress.best = Best(
                parameters=parameters, merit=merit.mean, error=merit.error, stage=progress.stage
            )
        return merit

    def _log_validation(self, costs: np.ndarray) -> None:
        """Add a validation's settled cost to the curve, and its episodes to the returns."""
        settled = costs[:, self._episode_steps // 2 :].mean()
        self._curve = np.vstack([self._curve, [self.steps_done, settled]])
        saved = self._progress.uncontrolled_costs - costs
        size = self._runner.size
        lengths = np.isfinite(saved).sum(axis=1)
        returns = np.nansum(saved, axis=1)
        columns = [np.full(size, self.steps_done), np.arange(size), lengths, returns]
        self.returns.ended = np.vstack([self.returns.ended, np.column_stack(columns)])

    def _note_end_of_ascent(self, reason: str) -> None:
        progress = self._progress
        saving = f"{100 * progress.ascent.best_merit:.1f} %"
        self._note(f"{_TITLES[progress.stage]}: saved {saving} when {reason}")

    def _note(self, choice: str) -> None:
        """Tell of a choice now, and keep it for the report."""
        self._choices.append(choice)
        announce(choice)
