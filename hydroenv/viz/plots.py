"""Plots, drawn without pyplot: they need no display, and leave no figure open."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hydroenv.viz.traces import Curves, draw_traces


def plot_training(
    path: Path,
    steps: np.ndarray,
    history: np.ndarray,
    episodes: np.ndarray,
    uncontrolled: Curves,
    controlled: Curves,
) -> None:
    """Plot the objective and the returns during a training, beside a run of the trained policy.

    Args:
        path: The picture's file.
        steps, history: Counts of the training's steps, and the batch's mean objective at each.
        episodes: A row for each finished episode, with its last step first and its return last.
        uncontrolled, controlled: A run without control, and a run with the trained policy.
    """
    figure = Figure(figsize=(11, 6), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False).flat
    objective_panel, return_panel = left.subplots(2, sharex=True)
    objective_panel.plot(steps, history, linewidth=0.8)
    objective_name, uncontrolled_objective = uncontrolled.quantities[0]
    objective_panel.axhline(uncontrolled_objective.mean(), color="0.6")
    objective_panel.set(
        title="Training, episode after episode", ylabel=f"mean {objective_name} of the batch"
    )
    return_panel.plot(episodes[:, 0], episodes[:, -1], ".")
    return_panel.set(xlabel="steps", ylabel="return of an episode")

    panels = right.subplots(3, sharex=True)
    _draw_curves(panels, uncontrolled, color="0.6", label="no control")
    _draw_curves(panels, controlled)
    panels[0].set(title="The trained policy, from a fresh seed")
    panels[0].legend(loc="center right")
    figure.savefig(path, dpi=120)


def plot_run(path: Path, trace: Curves) -> None:
    """Plot a run's two quantities, such as its drag and lift, above its control."""
    figure = Figure(figsize=(8, 6), layout="constrained")
    _draw_curves(figure.subplots(3, sharex=True), trace)
    figure.savefig(path, dpi=120)


def _draw_curves(panels: Sequence[Axes], curves: Curves, **style: str) -> None:
    """Draw each quantity of a run in a panel, and the control in the last panel."""
    series = [*curves.quantities, ("control", curves.control)]
    for axes, (name, values) in zip(panels, series, strict=True):
        draw_traces(axes, curves.time, values, **style)
        axes.set(ylabel=name)
    panels[-1].set(xlabel="time")
