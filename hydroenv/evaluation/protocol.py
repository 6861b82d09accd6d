"""The protocol: the same test episodes with and without a controller, on a finer mesh."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydroenv.config.config import Config, MeshChoice
from hydroenv.config.mesh_choice import COARSE, is_other_coarse_mesh
from hydroenv.config.setup import Setup
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.candidate import PolicyChoice, candidate_for
from hydroenv.evaluation.evaluator import Evaluator, no_control
from hydroenv.evaluation.result import Evaluation
from hydroenv.evaluation.runs import Runs, TestEpisodes
from hydroenv.runtime.checks import as_path, count
from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.files import require_writable
from hydroenv.spec.flow import Flow, evaluation_steps
from hydroenv.spec.meshing import triangulate
from hydroenv.viz.traces import Curves

_PLOT_SUFFIXES = (".png", ".pdf", ".svg")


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
    """Evaluate a policy against no control, on test episodes that no training sees.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        policy: "shipped", "classical" or "none"; a training's folder or its loaded policy; or any
            function from one environment's observation to its action. A function is copied for
            each episode, and the copy's `reset` is called if it has one.
        episodes: The number of test episodes.
        level: The level of difficulty. By default the policy's own level, or else "easy".
        steps: The number of actions in an episode, of which the last half count. The default is
            400, or the episode length of a flow with a span if that is longer.
        plot: A new .png, .pdf or .svg file, for a picture of the first episode.
        keywords: The environment's keywords, which override those of the policy. The default mesh
            is one step finer than the mesh of the training, except that a flow with a span keeps
            its mesh. The default precision is single.
    """
    plot_path = None if plot is None else _checked_plot_path(plot)
    id = find_spec(id).id
    episodes = count("episodes", episodes)
    candidate = candidate_for(id, policy, level)
    overrides = Config.from_keywords(keywords | {"level": level})
    config = evaluation_config(id, candidate.config, overrides)
    if plot_path:
        config = replace(config, render_mode="rgb_array")
    evaluator = Evaluator(id, config, batch_size=episodes)
    if steps is None:
        steps = evaluation_steps(evaluator.batch.setup.flow)
    test = TestEpisodes(count=episodes, steps=count("steps", steps, least=2))

    # The controlled run comes first, so that a faulty policy fails early.
    controlled = evaluator.controlled(test, candidate.make_controller, candidate.is_batched)
    is_uncontrolled = candidate.make_controller is no_control
    uncontrolled = controlled if is_uncontrolled else evaluator.uncontrolled(test)
    result = evaluator.compare(uncontrolled, controlled)
    if plot_path:
        _plot_first_episode(plot_path, result, uncontrolled, controlled)
    return result


def evaluation_config(id: str, policy_config: Config, overrides: Config) -> Config:
    """Return the configuration on which the protocol evaluates a policy.

    Unless `overrides` says otherwise, this is the policy's configuration in single precision, on
    the flow's next finer mesh.
    """
    precision = "double" if overrides.engine == "firedrake" else "single"
    config = replace(policy_config, precision=precision).overridden_by(overrides)
    setup = Setup.of(find_spec(id).kwargs["flow"], config)
    # A span on a finer mesh would first need a spin-up of up to an hour.
    if overrides.mesh is not None or setup.flow.span:
        return config
    finer_mesh = _next_finer_mesh(setup.flow, setup.config.mesh)
    return config if finer_mesh is None else replace(config, mesh=finer_mesh)


def _next_finer_mesh(flow: Flow, training_mesh: MeshChoice | None) -> str | None:
    """Return the name of the flow's mesh that is listed nearest to this one, and has more cells.

    A flow may list its meshes in any order, so cells must be counted. That means reading or making
    a mesh, so the search stops at the first finer one. Of two meshes that are equally near, the
    later one is tried first. The result is None if no mesh is finer, or if the training's mesh is
    not one of the flow's.

    All coarse meshes count as listed where "coarse" is, and none is finer than another.
    """
    if not isinstance(training_mesh, str) or training_mesh not in flow.meshes:
        return None
    names = [name for name in flow.meshes if not is_other_coarse_mesh(name)]
    listed_name = COARSE if is_other_coarse_mesh(training_mesh) else training_mesh

    def cell_count(name: str) -> int:
        return len(triangulate(flow, flow.meshes[name]).cells)

    position = names.index(listed_name) if listed_name in names else 0
    others = [name for name in reversed(names) if name != listed_name]
    others.sort(key=lambda name: abs(names.index(name) - position))
    training_cells = cell_count(training_mesh)
    return next((name for name in others if cell_count(name) > training_cells), None)


def _plot_first_episode(
    path: Path, result: Evaluation, uncontrolled: Runs, controlled: Runs
) -> None:
    from hydroenv.viz.evaluation_plot import plot_evaluation  # Matplotlib is optional.

    def curves(runs: Runs) -> Curves:
        names = dict.fromkeys([result.spent, *runs.signals])
        quantities = [(name, runs.first_curve(name)) for name in names]
        return Curves(runs.time[0], quantities, runs.control[0])

    title = str(result).partition("\n")[0]
    frames = (uncontrolled.frames[0], controlled.frames[0])
    plot_evaluation(path, title, frames, curves(uncontrolled), curves(controlled))


def _checked_plot_path(plot: object) -> Path:
    """Return the path for the plot, or raise if the plot could not be drawn or written."""
    path = as_path("plot", plot)
    if path.exists() or path.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(f"plot must name a new {', '.join(_PLOT_SUFFIXES)} file, not '{path}'.")
    require_writable(path)
    require("matplotlib", extra="plot")
    return path
