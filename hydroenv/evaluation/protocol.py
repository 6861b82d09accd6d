"""The protocol: the same test episodes of a task, with and without a controller."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hydroenv.config.config import Config
from hydroenv.config.task_setup import reads_shared_probes
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.candidate import Candidate, PolicyChoice, candidate_for, no_control
from hydroenv.evaluation.departures import PRECISION, level_of, task_departures
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.evaluation.picture import checked_plot_path, draw_evaluation
from hydroenv.evaluation.result import Evaluation
from hydroenv.evaluation.runs import EPISODES, Wrap
from hydroenv.runtime.checks import count
from hydroenv.runtime.errors import InputError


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
    id = find_spec(id).id
    episodes = count("episodes", episodes)
    if steps is not None:
        steps = count("steps", steps, least=2)
    wrappers = _checked_wrappers(wrappers)
    overrides = Config.from_keywords(keywords | {"level": level})
    candidate = candidate_for(id, policy, level, overrides)
    config = evaluation_config(id, candidate, overrides)
    evaluator = Evaluator(id, config, batch_size=episodes)
    test = evaluator.test_episodes(episodes, steps)

    # The controlled run comes first, so that a faulty policy fails early.
    controlled = evaluator.controlled(test, candidate, wrappers)
    is_uncontrolled = candidate.make_controller is no_control and not wrappers
    uncontrolled = controlled if is_uncontrolled else evaluator.uncontrolled(test)
    result = evaluator.compare(uncontrolled, controlled, candidate)
    if plot_path:
        draw_evaluation(plot_path, result, evaluator.batch, uncontrolled, controlled)
    return result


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
    at_own_level = brought.overridden_by(overrides.without("level", "mesh", "refine"))
    kept = {"precision", "quantities", "agents", *task_departures(id, at_own_level)}
    of_own_level = [name for name in brought.to_keywords() if name not in kept]
    return brought.without(*of_own_level).overridden_by(overrides)


def _checked_wrappers(wrappers: Sequence[Wrap] | None) -> list[Wrap]:
    if wrappers is None:
        return []
    if not isinstance(wrappers, list | tuple) or not all(map(callable, wrappers)):
        raise InputError(
            f"wrappers must be a list of vector wrappers, or of functions that wrap a batch, not "
            f"{wrappers!r}."
        )
    return list(wrappers)
