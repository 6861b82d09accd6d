"""Plots, drawn without pyplot: they need no display, and leave no figure open."""

from pathlib import Path

import numpy as np

from hydroenv.control.rollout import Trace
from hydroenv.fem.mesh import Mesh
from hydroenv.runtime.errors import require

require("matplotlib", extra="train")

from matplotlib.figure import Figure  # noqa: E402


def plot_training(
    path: Path, history: np.ndarray, num_envs: int, uncontrolled: Trace, controlled: Trace
) -> None:
    """The objective during training, beside the trained policy's run."""
    labels = dict(
        zip(["objective", "signal", "control"], [*controlled.names, "control"], strict=True)
    )
    figure = Figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplot_mosaic([["training", name] for name in labels])

    axes["training"].plot(num_envs * np.arange(1, len(history) + 1), history, linewidth=0.8)
    axes["training"].axhline(uncontrolled.objective.mean(), color="0.6")
    ylabel = f"mean {labels['objective']} of the batch"
    axes["training"].set(title="Training, episode after episode", xlabel="steps", ylabel=ylabel)

    for name, label in labels.items():
        axes[name].plot(uncontrolled.time, getattr(uncontrolled, name), "0.6", label="no control")
        axes[name].plot(controlled.time, getattr(controlled, name), label="policy")
        axes[name].set(ylabel=label)
    axes["objective"].set(title="The trained policy, from a fresh seed")
    axes["objective"].legend(loc="center right")
    axes["control"].set(xlabel="time")
    figure.savefig(path, dpi=120)


def plot_modes(path: Path, mesh: Mesh, eigenvalues: np.ndarray, modes: np.ndarray) -> None:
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
