"""Plots, drawn without pyplot: they need no display, and leave no figure open."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from hydroenv.fem.linear import Modes
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import require
from hydroenv.viz.traces import Curves, draw_traces

require("matplotlib", extra="plot")

from matplotlib import tri  # noqa: E402
from matplotlib.axes import Axes  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402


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


def plot_modes(path: Path, mesh: Triangulation, modes: Modes) -> None:
    """Plot the vertical velocity of each mode, with its eigenvalue or multiplier as the title."""
    width, height = np.ptp(mesh.cut.nodes, axis=0)
    mode_count = len(modes.values)
    row_height = 0.6 + 6.4 * height / width
    figure = Figure(figsize=(7, mode_count * row_height), layout="constrained")
    panels = figure.subplots(mode_count, squeeze=False)
    for axes, value, velocity in zip(panels.flat, modes.values, modes.velocities, strict=True):
        _draw_field(axes, mesh, _at_peak_phase(velocity[:, 1]), _format_conjugate_pair(value))
    figure.savefig(path, dpi=120)


def plot_waves(
    path: Path, mesh: Triangulation, waves: Mapping[float, Modes], are_multipliers: bool
) -> None:
    """Plot u, v and w of each mode at the least stable wavenumber.

    With several wavenumbers, a panel above the modes shows the growth at each wavenumber.

    Args:
        path: The picture's file.
        mesh: The mesh of one plane.
        waves: The modes at each spanwise wavenumber β.
        are_multipliers: Whether the modes' values are Floquet multipliers, and not eigenvalues.
    """
    growth = _growth_measure(are_multipliers)
    least_stable_beta = max(sorted(waves), key=lambda beta: growth(waves[beta].values[0]))
    modes = waves[least_stable_beta]
    mode_count = len(modes.values)
    has_growth_panel = len(waves) > 1

    width, height = np.ptp(mesh.cut.nodes, axis=0)
    heights = [3.0] if has_growth_panel else []
    first_mode_row = len(heights)
    heights += [0.6 + 3.6 * height / width] * mode_count
    figure = Figure(figsize=(12, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(heights), 3, height_ratios=heights)
    if has_growth_panel:
        _draw_growth(figure.add_subplot(grid[0, :]), waves, are_multipliers)
    for index, (value, velocity) in enumerate(zip(modes.values, modes.velocities, strict=True)):
        for column, component in enumerate(_at_peak_phase(velocity).T):
            axes = figure.add_subplot(grid[first_mode_row + index, column])
            title = (
                f"{'uvw'[column]} of {_format_conjugate_pair(value)}, at β = {least_stable_beta:g}"
            )
            _draw_field(axes, mesh, component, title)
    figure.savefig(path, dpi=120)


def _growth_measure(are_multipliers: bool) -> Callable[..., np.ndarray]:
    """Return the function that measures growth: a multiplier's modulus, or else the real part."""
    return np.abs if are_multipliers else np.real


def _draw_growth(axes: Axes, waves: Mapping[float, Modes], are_multipliers: bool) -> None:
    """Draw every mode's growth against the wavenumber, with a line through the leading modes."""
    growth = _growth_measure(are_multipliers)
    axes.set(xlabel="wavenumber β")
    axes.set(ylabel="modulus of the multiplier" if are_multipliers else "growth rate")
    neutral_growth = 1.0 if are_multipliers else 0.0
    axes.axhline(neutral_growth, color="0.6")
    betas = sorted(waves)
    axes.plot(betas, [growth(waves[beta].values[0]) for beta in betas], "C0")
    for beta, modes in waves.items():
        axes.plot([beta] * len(modes.values), growth(modes.values), "C0o")


def _at_peak_phase(mode: np.ndarray) -> np.ndarray:
    """Return a complex mode's real part, with the phase and scale that make its largest entry 1."""
    peak = mode.flat[np.abs(mode).argmax()]
    return (mode / peak).real


def _format_conjugate_pair(value: complex) -> str:
    return f"{value.real:.4g} ± {value.imag:.4g}i"


def _draw_field(axes: Axes, mesh: Triangulation, values: np.ndarray, title: str) -> None:
    """Draw filled contours of values at the nodes, which lie from -1 to 1."""
    x, y = mesh.cut.nodes.T
    triangles = tri.Triangulation(x, y, mesh.cut.quarters)
    levels = np.linspace(-1.01, 1.01, 32)
    axes.tricontourf(triangles, values[mesh.node_of_cut_node], levels, cmap="RdBu_r")
    axes.set(title=title, aspect=1, facecolor="0.75")


def _draw_curves(panels: Sequence[Axes], curves: Curves, **style: str) -> None:
    """Draw each quantity of a run in a panel, and the control in the last panel."""
    series = [*curves.quantities, ("control", curves.control)]
    for axes, (name, values) in zip(panels, series, strict=True):
        draw_traces(axes, curves.time, values, **style)
        axes.set(ylabel=name)
    panels[-1].set(xlabel="time")
