"""The one evaluator, which `evaluate`, `hydroenv train` and the page of results all use."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from hydroenv.config.config import Config
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, native_batch
from hydroenv.evaluation.actions import EpisodesInterfere
from hydroenv.evaluation.candidate import Candidate, no_control
from hydroenv.evaluation.departures import described, flow_defaults, level_of, task_departures
from hydroenv.evaluation.figures import episode_figures, shares_saved
from hydroenv.evaluation.result import Estimate, Evaluation
from hydroenv.evaluation.runs import (
    EPISODES,
    FIRST_SEED,
    PERTURBATION,
    Runs,
    TestEpisodes,
    Wrap,
    run_episodes,
)
from hydroenv.runtime.errors import InputError
from hydroenv.simulation.batch import Batch
from hydroenv.spec.flow import evaluation_steps


class Evaluator:
    """A batch that runs the same episodes with and without a controller, and compares them.

    The constructor checks the configuration, before anything is simulated. One uncontrolled run
    serves any number of controllers, and any evaluator that differs only in its sensors.

    Args:
        batch_size: The number of episodes that run at once.

    Attributes:
        id: The id, with its namespace and version.
        episode_steps: The number of actions in the task's episode.
        protocol_steps: The number of actions in a run that follows the protocol.
        protocol_perturbation: The protocol's perturbation of a start, in the user's units.
        departures: The keywords that make the batch differ from the task.
    """

    def __init__(self, id: str, config: Config, batch_size: int) -> None:
        spec = find_spec(id)
        self.id = spec.id
        self._config = config
        self._envs = native_batch(self.id, batch_size, config)
        self.departures = task_departures(self.id, config)
        if self._quantities_shorten_the_step():
            self.departures["quantities"] = described(config.quantities)
        is_power_reported = "power" in self.batch.setup.task.reported
        if self.batch.physics.controls and not is_power_reported and _is_power_free(self.batch):
            self._config = config.also_reporting("power")  # For the net saving.
            self._envs = native_batch(self.id, batch_size, self._config)

        flow = self.batch.setup.flow
        self.episode_steps = spec.max_episode_steps or flow.episode_steps
        self.protocol_steps = max(evaluation_steps(flow), self.episode_steps)
        self.protocol_perturbation = PERTURBATION * self.batch.setup.scales.speed

    @property
    def batch(self) -> Batch:
        """The batch that runs the episodes."""
        return batch_of(self._envs)

    def test_episodes(self, count: int, steps: int | None = None) -> TestEpisodes:
        """Return so many of the protocol's episodes, with another length if `steps` is given."""
        perturbation = self._config.perturbation
        if perturbation is None:
            perturbation = self.protocol_perturbation
        steps = steps or self.protocol_steps
        return TestEpisodes(count=count, steps=steps, perturbation=perturbation)

    def departures_of(self, episodes: TestEpisodes) -> dict[str, object]:
        """Return the departures of the batch and of some episodes."""
        used_and_official = {
            "episodes": (episodes.count, EPISODES),
            "steps": (episodes.steps, self.protocol_steps),
            "first_seed": (episodes.first_seed, FIRST_SEED),
            "perturbation": (episodes.perturbation, self.protocol_perturbation),
        }
        departures = dict(self.departures)
        for name, (used, official) in used_and_official.items():
            if used != official:
                departures[name] = used
        return departures

    def uncontrolled(self, episodes: TestEpisodes) -> Runs:
        """Run the episodes with actions of zero."""
        return run_episodes(self._envs, no_control, episodes, "Without control")

    def controlled(
        self, episodes: TestEpisodes, candidate: Candidate, wrappers: Sequence[Wrap] = ()
    ) -> Runs:
        """Run the episodes under a controller: side by side, or in turn if they interfere."""
        make_controller = candidate.make_controller
        try:
            return run_episodes(self._envs, make_controller, episodes, "With control", wrappers)
        except EpisodesInterfere:
            envs = native_batch(self.id, 1, self._config)
        if not candidate.can_reset:
            warnings.warn(
                "The policy acts differently when an episode is repeated. It has memory that "
                "cannot be copied, or noise that cannot be seeded. Its episodes now run one after "
                "another. Give it a method reset() that clears its memory.",
                stacklevel=3,
            )
        runs = run_episodes(envs, make_controller, episodes, "With control", wrappers)
        if candidate.can_reset:
            return runs
        return replace(runs, departures={**runs.departures, "policy_repeats": False})

    def compare(self, uncontrolled: Runs, controlled: Runs, candidate: Candidate) -> Evaluation:
        """Return the evaluation of the same episodes, run without and with a controller."""
        episodes = controlled.episodes
        setup = self.batch.setup
        first_episode = range(min(self.episode_steps, episodes.steps))
        last_half = range(episodes.steps // 2, episodes.steps)
        without_control = episode_figures(uncontrolled, last_half)
        with_control = episode_figures(controlled, last_half)
        costs = (uncontrolled.means["cost"], controlled.means["cost"])
        outcomes = {
            "seed": np.array([episodes.first_seed + i for i in range(episodes.count)]),
            "score": shares_saved(*costs, first_episode),
            "saving": shares_saved(*costs, last_half),
            "net_saving": self._net_savings(uncontrolled, controlled, last_half),
            "failed": uncontrolled.failed | controlled.failed,
            "uncontrolled_cost": without_control["cost"],
        }

        def in_time(window: range) -> tuple[float, float]:
            return (window.start * setup.action_interval, window.stop * setup.action_interval)

        return Evaluation(
            id=self.id,
            level=level_of(self.id, self._config),
            keywords=self._keywords(episodes),
            policy=candidate.title,
            episodes=episodes.count,
            steps=episodes.steps,
            score_window=in_time(first_episode),
            window=in_time(last_half),
            controlled={name: Estimate.of(values) for name, values in with_control.items()},
            uncontrolled={name: Estimate.of(without_control[name]) for name in with_control},
            score=Estimate.of(outcomes["score"]),
            saving=Estimate.of(outcomes["saving"]),
            net_saving=Estimate.of(outcomes["net_saving"]),
            spent=setup.task.objective.quantity,
            failed=int(outcomes["failed"].sum()),
            per_episode=with_control | outcomes,
            departures=self._all_departures(controlled, candidate),
            version=version("hydroenv"),
        )

    def _net_savings(self, uncontrolled: Runs, controlled: Runs, window: range) -> np.ndarray:
        """Return [episode] the share of the objective saved with the power paid, if it is known."""
        if "power" not in controlled.means:
            return np.full(controlled.episodes.count, np.nan)
        name = self.batch.setup.task.objective.quantity
        objective = self.batch.simulations.first.task.measured.quantities[name]
        worth_of_power = objective.unit * objective.worth_of_power
        if np.isnan(worth_of_power):
            return np.full(controlled.episodes.count, np.nan)
        with_power = controlled.means[name] + worth_of_power * controlled.means["power"]
        return shares_saved(uncontrolled.means[name], with_power, window)

    def _keywords(self, episodes: TestEpisodes) -> dict[str, object]:
        """Return all the keywords that make the episodes again, in a form that JSON can hold."""
        setup = self.batch.setup
        keywords = flow_defaults(self.id) | setup.stored_keywords
        keywords["start"] = setup.start[0] if len(setup.start) == 1 else setup.start
        keywords["spin_up"] = setup.spin_up
        keywords["perturbation"] = episodes.perturbation
        if setup.flow.actuators:
            keywords["actuator_limit"] = [actuator.limit for actuator in setup.flow.actuators]
            keywords["actuator_lag"] = [actuator.lag for actuator in setup.flow.actuators]
        return {name: described(value) for name, value in keywords.items()}

    def _all_departures(self, controlled: Runs, candidate: Candidate) -> dict[str, object]:
        """Return the departures of the batch, of the episodes and of the controller."""
        departures = self.departures_of(controlled.episodes)
        if candidate.level not in (None, level_of(self.id, self._config)):
            departures["policy_level"] = candidate.level
        return departures | dict(controlled.departures)

    def _quantities_shorten_the_step(self) -> bool:
        """Return whether the keyword `quantities` gives other time steps than the task has."""
        if self._config.quantities is None or not _resolves_lags(self.batch):
            return False
        if _are_lags_always_resolved(self.batch):
            return False
        try:
            without_quantities = native_batch(self.id, 1, self._config.without("quantities"))
        except InputError:
            return True
        return not _resolves_lags(batch_of(without_quantities))


def _is_power_free(batch: Batch) -> bool:
    """Return whether measuring the actuators' power would leave every time step as it is."""
    does_work = any(control.does_work for control in batch.physics.controls)
    return not does_work or _resolves_lags(batch) or _are_lags_always_resolved(batch)


def _resolves_lags(batch: Batch) -> bool:
    """Return whether the guard shortens the time step until it resolves the actuators' lags."""
    return batch.simulations.first.task.measured.needs_resolved_lags


def _are_lags_always_resolved(batch: Batch) -> bool:
    """Return whether even the longest time step resolves the actuators' lags."""
    guard = batch.simulations.guard
    try:
        rates = guard.rates_for_work(batch.physics.lags, batch.physics.span.dimensions)
    except InputError:  # The lags need more substeps than the budget allows.
        return False
    return bool(guard.needed(rates.max()) <= guard.substep_counts[0])
