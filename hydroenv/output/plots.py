"""Plots, drawn without pyplot: they need no display, and leave no figure open."""

from pathlib import Path

import numpy as np

from hydroenv.control.rollout import Trace
from hydroenv.runtime.errors import require

require("matplotlib", extra="train")

from matplotlib.figure import Figure  # noqa: E402


def plot_training(
    path: Path, drags: np.ndarray, num_envs: int, uncontrolled: Trace, controlled: Trace
) -> None:
    """The drag during training, beside the trained policy's run."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    axes = figure.subplot_mosaic([["training", name] for name in ("drag", "lift", "control")])

    axes["training"].plot(num_envs * np.arange(1, len(drags) + 1), drags, linewidth=0.8)
    axes["training"].axhline(uncontrolled.drag.mean(), color="0.6")
    axes["training"].set(title="Training", xlabel="steps", ylabel="mean drag of the batch")

    for name in ("drag", "lift", "control"):
        axes[name].plot(uncontrolled.time, getattr(uncontrolled, name), "0.6", label="no control")
        axes[name].plot(controlled.time, getattr(controlled, name), label="policy")
        axes[name].set(ylabel=name)
    axes["drag"].set(title="The trained policy, from a fresh seed")
    axes["drag"].legend(loc="center right")
    axes["control"].set(xlabel="time")
    figure.savefig(path, dpi=120)
