"""The protocol: the same test episodes with and without a controller, on a finer mesh."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydroenv.config.config import Config
from hydroenv.config.setup import Setup
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.candidate import PolicyChoice, candidate_for
from hydroenv.evaluation.evaluator import Evaluator, no_control
from hydroenv.evaluation.result import Evaluation
from hydroenv.evaluation.runs import Runs, TestEpisodes
from hydroenv.runtime.checks import as_path, count
from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.files import require_writable
from hydroenv.spec.flow import evaluation_steps
from hydroenv.viz.traces import Curves

_PICTURES = (".png", ".pdf", ".svg")


def evaluate(
    id: str,
    policy: PolicyChoice,
    episodes: int = 10,
    level: str | None = None,
    *,
    steps: int | None = None,
    plot: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> Evaluation:
    """Evaluate a policy beside no control, on test episodes that no training meets.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        policy: "shipped", "classical" or "none"; a training's folder or its loaded policy; or any
            function from one environment's observation to its action. That is copied for each
            episode, and its `reset` is called if it has one.
        level: By default the policy's own, or else "easy".
        steps: The actions in an episode, of which the last half count. By default 400; or for a
            span, its own episode's if that is longer.
        plot: A new .png, .pdf or .svg file, for a picture of the first episode.
        keywords: The environment's, which override the policy's. The default mesh is the next
            finer than the one that it was trained on, but for a span the same. The default
            precision is single.
    """
    picture = _picture_path(plot)
    id = find_spec(id).id
    episodes = count("episodes", episodes)
    candidate = candidate_for(id, policy, level)
    config = evaluation_config(
        id, candidate.config, Config.from_keywords(keywords | {"level": level})
    )
    if picture:
        config = replace(config, render_mode="rgb_array")
    evaluator = Evaluator(id, config, batch_size=episodes)
    if steps is None:
        steps = evaluation_steps(evaluator.batch.setup.flow)
    test = TestEpisodes(count=episodes, steps=count("steps", steps, least=2))

    # With control first, as a bad policy shows in that run.
    controlled = evaluator.controlled(test, candidate.make_controller, candidate.is_batched)
    is_uncontrolled = candidate.make_controller is no_control
    uncontrolled = controlled if is_uncontrolled else evaluator.uncontrolled(test)
    result = evaluator.compare(uncontrolled, controlled)
    if picture:
        _draw(picture, result, uncontrolled, controlled)
    return result


def evaluation_config(id: str, policy_config: Config, overrides: Config) -> Config:
    """Return the configuration on which the protocol evaluates a policy."""
    precision = "double" if overrides.engine == "firedrake" else "single"
    config = replace(policy_config, precision=precision).overridden_by(overrides)
    setup = Setup.of(find_spec(id).kwargs["flow"], config)
    names = list(setup.flow.meshes)
    trained_on = setup.config.mesh
    # A span on a finer mesh would first need a spin-up of up to an hour.
    if overrides.mesh is None and trained_on in names[:-1] and not setup.flow.span:
        return replace(config, mesh=names[names.index(str(trained_on)) + 1])
    return config


def _draw(path: Path, result: Evaluation, uncontrolled: Runs, controlled: Runs) -> None:
    from hydroenv.viz.evaluation_plot import plot_evaluation  # Matplotlib is optional.

    def curves(runs: Runs) -> Curves:
        names = dict.fromkeys([result.spent, *runs.signals])
        quantities = [(name, runs.first_curve(name)) for name in names]
        return Curves(runs.time[0], quantities, runs.control[0])

    title = str(result).partition("\n")[0]
    frames = uncontrolled.frames[0], controlled.frames[0]
    plot_evaluation(path, title, frames, curves(uncontrolled), curves(controlled))


def _picture_path(plot: object) -> Path | None:
    if plot is None:
        return None
    if (path := as_path("plot", plot)).exists() or path.suffix.lower() not in _PICTURES:
        raise InputError(f"plot must name a new {', '.join(_PICTURES)} file, not '{path}'.")
    require_writable(path)
    require("matplotlib", extra="plot")
    return path
