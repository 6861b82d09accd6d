"""Plots, drawn without pyplot: they need no display, and leave no figure open."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hydroenv.fem.linear import Modes
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import require
from hydroenv.viz.traces import Curves, draw_traces

require("matplotlib", extra="plot")

from matplotlib.figure import Figure  # noqa: E402


def plot_training(
    path: Path,
    history: Sequence[float],
    num_envs: int,
    episodes: np.ndarray,
    uncontrolled: Curves,
    controlled: Curves,
) -> None:
    """The objective and the episodes' returns during training, beside the trained policy's run."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False).flat
    axes, below = left.subplots(2, sharex=True)
    axes.plot(num_envs * np.arange(1, len(history) + 1), history, linewidth=0.8)
    objective, without_control = uncontrolled.quantities[0]
    axes.axhline(without_control.mean(), color="0.6")
    ylabel = f"mean {objective} of the batch"
    axes.set(title="Training, episode after episode", ylabel=ylabel)
    below.plot(episodes[:, 0], episodes[:, -1], ".")
    below.set(xlabel="steps", ylabel="return of an episode")

    panels = right.subplots(3, sharex=True)
    _draw(panels, uncontrolled, color="0.6", label="no control")
    _draw(panels, controlled)
    panels[0].set(title="The trained policy, from a fresh seed")
    panels[0].legend(loc="center right")
    figure.savefig(path, dpi=120)


def plot_run(path: Path, trace: Curves) -> None:
    """The forces, or the energy and the shear, above the control."""
    figure = Figure(figsize=(8, 6), layout="constrained")
    _draw(figure.subplots(3, sharex=True), trace)
    figure.savefig(path, dpi=120)


def plot_modes(path: Path, mesh: Triangulation, modes: Modes) -> None:
    """The vertical velocity of each."""
    width, height = np.ptp(mesh.cut.nodes, axis=0)
    rows = len(modes.values)
    figure = Figure(figsize=(7, rows * (0.6 + 6.4 * height / width)), layout="constrained")
    panels = figure.subplots(rows, squeeze=False)
    for axes, value, velocity in zip(panels.flat, *modes, strict=True):
        _draw_field(axes, mesh, _at_peak(velocity[:, 1]), _as_pair(value))
    figure.savefig(path, dpi=120)


def plot_waves(
    path: Path, mesh: Triangulation, waves: Mapping[float, Modes], are_multipliers: bool
) -> None:
    """u, v and w of each mode at the least stable wavenumber; above, any others' growth."""
    growth = np.abs if are_multipliers else np.real
    leading = {beta: growth(waves[beta].values[0]) for beta in sorted(waves)}
    worst = max(leading, key=leading.__getitem__)
    (width, height), rows = np.ptp(mesh.cut.nodes, axis=0), len(waves[worst].values)
    heights = [3.0] * (len(waves) > 1) + [0.6 + 3.6 * height / width] * rows
    figure = Figure(figsize=(12, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), 3, height_ratios=heights)
    if len(waves) > 1:
        axes = figure.add_subplot(grid[0, :], xlabel="wavenumber β")
        axes.set(ylabel="modulus of the multiplier" if are_multipliers else "growth rate")
        axes.axhline(float(are_multipliers), color="0.6")
        axes.plot(list(leading), list(leading.values()), "C0")
        for beta, (values, _) in waves.items():
            axes.plot([beta] * len(values), growth(values), "C0o")
    for row, (value, velocity) in enumerate(zip(*waves[worst], strict=True), start=-rows):
        for column, values in enumerate(_at_peak(velocity).T):
            title = f"{'uvw'[column]} of {_as_pair(value)}, at β = {worst:g}"
            _draw_field(figure.add_subplot(grid[row, column]), mesh, values, title)
    figure.savefig(path, dpi=120)


def _at_peak(mode: np.ndarray) -> np.ndarray:
    """At the phase of its greatest value, which is then 1."""
    return (mode / mode.flat[np.abs(mode).argmax()]).real


def _as_pair(value: complex) -> str:
    return f"{value.real:.4f} ± {value.imag:.4f}i"


def _draw_field(axes: Any, mesh: Triangulation, values: np.ndarray, title: str) -> None:
    cut, levels = mesh.cut, np.linspace(-1.01, 1.01, 32)
    axes.tricontourf(*cut.nodes.T, cut.quarters, values[mesh.of_cut], levels, cmap="RdBu_r")
    axes.set(title=title, aspect=1, facecolor="0.75")


def _draw(panels: Any, trace: Curves, **style: str) -> None:
    curves = [*trace.quantities, ("control", trace.control)]
    for axes, (name, values) in zip(panels, curves, strict=True):
        draw_traces(axes, trace.time, values, **style)
        axes.set(ylabel=name)
    panels[-1].set(xlabel="time")
