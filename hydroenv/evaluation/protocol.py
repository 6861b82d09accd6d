"""The protocol: the same test episodes of a task, with and without a controller."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from hydroenv.config.config import Config
from hydroenv.config.task_setup import reads_shared_probes
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.candidate import Candidate, PolicyChoice, candidate_for, no_control
from hydroenv.evaluation.departures import PRECISION, level_of, task_departures
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.evaluation.picture import checked_plot_path, draw_evaluation
from hydroenv.evaluation.result import Evaluation
from hydroenv.evaluation.runs import EPISODES, PERTURBATION, Runs, TestEpisodes, Wrap
from hydroenv.runtime.checks import count
from hydroenv.runtime.errors import InputError

_SENSOR_SETTINGS = ("observation", "probes")


def evaluate(
    id: str,
    policy: PolicyChoice,
    episodes: int = EPISODES,
    level: str | None = None,
    *,
    wrappers: Sequence[Wrap] = (),
    steps: int | None = None,
    plot: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> Evaluation:
    """Evaluate a policy against no control, on test episodes that no training sees.

    The defaults follow the protocol of docs/benchmark.md. The result lists every departure from it.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        policy: "shipped", "classical", "open-loop" or "none"; a training's folder or its loaded
            policy; a model with Stable-Baselines3's `predict`, which acts on the whole batch; or
            any function from one environment's observation to its action. Each episode gets its
            own copy of a function's memory and its own random numbers, and calls the function's
            `reset` if there is one.
        episodes: The number of test episodes.
        level: The level of difficulty. By default a trained policy's own level, or else "easy".
        wrappers: Gymnasium vector wrappers to put between the batch and the policy, innermost
            first. The figures are measured under them, on the flow itself.
        steps: The number of actions in a run. The default is 400, or the task's episode if that
            is longer.
        plot: A new .png, .pdf or .svg file, for a picture of the flow and the signals.
        keywords: The environment's keywords, which override those of a trained policy. The default
            mesh is the task's own, and the default precision is single.

    Raises:
        InputError: If the policy does not fit the environment, raises an exception, or returns a
            NaN or a wrong shape.
    """
    plot_path = None if plot is None else checked_plot_path(plot)
    benchmark = Benchmark(id, episodes, level, steps=steps, **keywords)
    comparison = benchmark.compare(policy, wrappers)
    if plot_path:
        batch = comparison.evaluator.batch
        result = comparison.result
        draw_evaluation(plot_path, result, batch, comparison.uncontrolled, comparison.controlled)
    return comparison.result


class Comparison(NamedTuple):
    """A policy's result, with the runs that it comes from."""

    result: Evaluation
    evaluator: Evaluator
    uncontrolled: Runs
    controlled: Runs


class Benchmark:
    """The test episodes of one task, on which several policies share each uncontrolled run.

    The arguments are those of `evaluate`.
    """

    def __init__(
        self,
        id: str,
        episodes: int = EPISODES,
        level: str | None = None,
        *,
        steps: int | None = None,
        **keywords: Any,
    ) -> None:
        self._id = find_spec(id).id
        self._episodes = count("episodes", episodes)
        self._level = level
        self._steps = None if steps is None else count("steps", steps, least=2)
        self._overrides = Config.from_keywords(keywords | {"level": level})
        self._uncontrolled_runs: dict[str, Runs] = {}

    def evaluate(self, policy: PolicyChoice, wrappers: Sequence[Wrap] = ()) -> Evaluation:
        """Return the result that the function `evaluate` gives for a policy."""
        return self.compare(policy, wrappers).result

    def compare(self, policy: PolicyChoice, wrappers: Sequence[Wrap] = ()) -> Comparison:
        """Run the episodes under a policy, and without control unless that has been done."""
        wrappers = _checked_wrappers(wrappers)
        candidate = candidate_for(self._id, policy, self._level)
        config = evaluation_config(self._id, candidate, self._overrides)
        evaluator = Evaluator(self._id, config, batch_size=self._episodes)
        episodes = TestEpisodes(
            count=self._episodes,
            steps=self._steps or evaluator.protocol_steps,
            perturbation=PERTURBATION if config.perturbation is None else config.perturbation,
        )
        controlled = None
        if wrappers or candidate.make_controller is not no_control:
            # The controlled run comes first, so that a faulty policy fails early.
            controlled = evaluator.controlled(episodes, candidate, wrappers)

        key = _uncontrolled_key(evaluator, config)
        if key not in self._uncontrolled_runs:
            self._uncontrolled_runs[key] = evaluator.uncontrolled(episodes)
        uncontrolled = self._uncontrolled_runs[key]
        controlled = controlled or uncontrolled
        result = evaluator.compare(uncontrolled, controlled, candidate)
        return Comparison(result, evaluator, uncontrolled, controlled)


def evaluation_config(id: str, candidate: Candidate, overrides: Config) -> Config:
    """Return the configuration on which the protocol evaluates a controller.

    It has the keywords that the controller brings, in single precision, unless `overrides` says
    otherwise. To another level than its own, a trained policy brings only the keywords in which
    it departed from its own task. All else, such as the Reynolds number, is then the new level's.
    """
    precision = "double" if overrides.engine == "firedrake" else PRECISION
    brought = replace(candidate.config, precision=precision)
    if overrides.observation is not None and not reads_shared_probes(overrides.observation):
        brought = brought.without("probes")
    config = brought.overridden_by(overrides)
    if level_of(id, config) == level_of(id, brought):
        return config
    at_own_level = brought.overridden_by(overrides.without("level", "mesh"))
    kept = {"precision", "quantities", "agents", *task_departures(id, at_own_level)}
    of_own_level = [name for name in brought.to_keywords() if name not in kept]
    return brought.without(*of_own_level).overridden_by(overrides)


def _uncontrolled_key(evaluator: Evaluator, config: Config) -> str:
    """Return a text that is equal for evaluators whose uncontrolled runs are the same."""
    departures = {
        name: value for name, value in evaluator.departures.items() if name not in _SENSOR_SETTINGS
    }
    reported = sorted(evaluator.batch.setup.task.reported)
    return repr((level_of(evaluator.id, config), departures, reported))


def _checked_wrappers(wrappers: Sequence[Wrap] | None) -> list[Wrap]:
    if wrappers is None:
        return []
    if not isinstance(wrappers, list | tuple) or not all(map(callable, wrappers)):
        raise InputError(
            f"wrappers must be a list of vector wrappers, or of functions that wrap a batch, not "
            f"{wrappers!r}."
        )
    return list(wrappers)
