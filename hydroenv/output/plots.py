"""Plots, drawn without pyplot: they need no display, and leave no figure open."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hydroenv.control.rollout import Trace
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import require

require("matplotlib", extra="plot")

from matplotlib.figure import Figure  # noqa: E402


def plot_training(
    path: Path,
    history: Sequence[float],
    num_envs: int,
    episodes: np.ndarray,
    uncontrolled: Trace,
    controlled: Trace,
) -> None:
    """The objective and the episodes' returns during training, beside the trained policy's run."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    left, right = figure.subfigures(1, 2, squeeze=False).flat
    axes, below = left.subplots(2, sharex=True)
    axes.plot(num_envs * np.arange(1, len(history) + 1), history, linewidth=0.8)
    axes.axhline(uncontrolled.objective.mean(), color="0.6")
    ylabel = f"mean {controlled.names[0]} of the batch"
    axes.set(title="Training, episode after episode", ylabel=ylabel)
    below.plot(episodes[:, 0], episodes[:, -1], ".")
    below.set(xlabel="steps", ylabel="return of an episode")

    panels = right.subplots(3, sharex=True)
    _draw(panels, uncontrolled, color="0.6", label="no control")
    _draw(panels, controlled)
    panels[0].set(title="The trained policy, from a fresh seed")
    panels[0].legend(loc="center right")
    figure.savefig(path, dpi=120)


def plot_run(path: Path, trace: Trace) -> None:
    """The forces, or the energy and the shear, above the control."""
    figure = Figure(figsize=(8, 6), layout="constrained")
    _draw(figure.subplots(3, sharex=True), trace)
    figure.savefig(path, dpi=120)


def plot_modes(path: Path, mesh: Triangulation, eigenvalues: np.ndarray, modes: np.ndarray) -> None:
    """The vertical velocity of each mode, at the phase of its peak."""
    width, height = np.ptp(mesh.nodes, axis=0)
    figure = Figure(figsize=(7, len(modes) * (0.6 + 6.4 * height / width)), layout="constrained")
    panels = figure.subplots(
        len(modes), squeeze=False, subplot_kw={"aspect": 1, "facecolor": "0.75"}
    )
    for axes, value, v in zip(panels.flat, eigenvalues, modes[..., 1], strict=True):
        shown, levels = (v / v[np.abs(v).argmax()]).real, np.linspace(-1.01, 1.01, 32)
        axes.tricontourf(*mesh.nodes.T, mesh.quarters, shown, levels, cmap="RdBu_r")
        axes.set(title=f"{value.real:.4f} ± {value.imag:.4f}i")
    figure.savefig(path, dpi=120)


def _draw(panels: Any, trace: Trace, **style: str) -> None:
    series = trace.objective, trace.signal, trace.control
    for axes, values, name in zip(panels, series, [*trace.names, "control"], strict=True):
        axes.plot(trace.time, values, **style)
        axes.set(ylabel=name)
    panels[-1].set(xlabel="time")
