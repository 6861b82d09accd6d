"""The ending that the examples on the cylinder's drag share."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


def report(infos: list[dict], baseline: float, plot: Path) -> float:
    """Plot a controlled run, and return the share of the drag that its last half saves."""
    time, control = ([info[key] for info in infos] for key in ("time", "control"))
    drag = np.array([info["mean"]["drag"] for info in infos])
    figure = Figure(figsize=(8, 5), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True)
    upper.plot(time, drag, label="controlled")
    upper.axhline(baseline, color="0.6", label="mean without control")
    upper.set(ylabel="drag")
    upper.legend()
    lower.plot(time, control)
    lower.set(xlabel="time", ylabel="angular speed")
    figure.savefig(plot)

    saving = 1 - drag[len(drag) // 2 :].mean() / baseline
    print(f"drag saving from time {time[-1] / 2:g} to {time[-1]:g}: {saving:.1%}")
    return saving
