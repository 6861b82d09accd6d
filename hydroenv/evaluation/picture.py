"""The contents of an evaluation's picture."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hydroenv.evaluation.result import Evaluation
from hydroenv.evaluation.runs import Runs
from hydroenv.measures.sampler import MeshData, Sampler
from hydroenv.runtime.checks import as_path
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import require_writable
from hydroenv.simulation.batch import Batch
from hydroenv.viz.cuts import contour_cuts, resolve_cuts
from hydroenv.viz.shown import FLAT_SCALARS, node_areas

_PLOT_SUFFIXES = (".png", ".pdf", ".svg")


def checked_plot_path(plot: object) -> Path:
    """Return the path for the plot, or raise if the plot could not be drawn or written."""
    path = as_path("plot", plot)
    if path.exists() or path.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(f"plot must name a new {', '.join(_PLOT_SUFFIXES)} file, not '{path}'.")
    require_writable(path)
    return path


def draw_evaluation(
    path: Path, result: Evaluation, batch: Batch, uncontrolled: Runs, controlled: Runs
) -> None:
    """Draw the first episode's last flow and all the episodes' signals, without and with control.

    The batch's `render_options` choose the field, the window, the range and the size.
    """
    from hydroenv.viz import evaluation_plot  # Matplotlib is optional.

    setup = batch.setup
    layout = batch.physics.layout.in_user_units
    options = resolve_cuts(setup.render_options, setup.flow, layout)
    mesh = MeshData.of(layout.plane)
    cuts = contour_cuts(layout, options) if layout.span else None
    scalar = cuts.scalars[0] if cuts else FLAT_SCALARS[options.field]
    sampler = Sampler(batch.physics.layout)
    names = _panel_names(result, controlled, setup.task.objective.signal)

    def shown(runs: Runs) -> "evaluation_plot.ShownRun":
        field = sampler.source(runs.last_fields)
        return evaluation_plot.ShownRun(
            views=cuts.sample(field) if cuts else [scalar.of(field)],
            view_time=runs.completed[0] * setup.action_interval,
            curves={name: runs.curves(name) for name in names},
        )

    pair = (shown(uncontrolled), shown(controlled))
    if options.range is None:
        values = np.array([run.views[0] for run in pair])
        areas = node_areas(mesh.points, mesh.cells, setup.flow.window)
        options = replace(options, range=scalar.default_range(values, areas))

    level = "" if result.level is None else f", {result.level}"
    notes = [f"{result.failed} of {result.episodes} episodes failed."] if result.failed else []
    if result.departures:
        notes.append(f"Departures from the protocol: {', '.join(result.departures)}.")
    contents = evaluation_plot.Contents(
        title=f"{result.id}{level}: {result.policy}",
        note=" ".join(notes),
        runs=pair,
        time=setup.action_interval * np.arange(1, result.steps + 1),
        is_scaled=setup.flow.scales is None,
        actions=controlled.control / batch.physics.limits,
        windows={
            f"score {result.score.in_percent()}": result.score_window,
            f"saving {result.saving.in_percent()}": result.window,
        },
    )
    evaluation_plot.plot_evaluation(path, contents, mesh, options, cuts)


def _panel_names(result: Evaluation, runs: Runs, signal: str) -> list[str]:
    """Return the quantities to draw: the cost unless it is the objective, and the flow's two."""
    means = runs.means
    is_objective = np.allclose(means["cost"], means[result.spent], atol=0, equal_nan=True)
    names = [result.spent, signal] if is_objective else ["cost", result.spent, signal]
    return [name for name in dict.fromkeys(names) if name in means]
