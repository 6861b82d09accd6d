"""An evaluation's first episode: the flow at its end and its signals, with and without control."""

from pathlib import Path

import numpy as np

from hydroenv.runtime.errors import require
from hydroenv.viz.traces import Curves, draw_traces

require("matplotlib", extra="plot")

from matplotlib.figure import Figure  # noqa: E402


def plot_evaluation(
    path: Path,
    title: str,
    frames: tuple[np.ndarray, np.ndarray],
    uncontrolled: Curves,
    controlled: Curves,
) -> None:
    """Draw the two last frames, without and with control, above the curves of both runs."""
    panel_count = len(controlled.quantities) + 1
    rows, columns, _ = frames[0].shape
    frame_height = 5 * rows / columns + 0.4
    heights = [frame_height, 1.4 * panel_count]
    figure = Figure(figsize=(10, sum(heights) + 0.4), layout="constrained")
    above, below = figure.subfigures(2, squeeze=False, height_ratios=heights).flat
    *panels, control_panel = below.subplots(panel_count, sharex=True)
    frame_panels = above.subplots(1, 2)

    runs = [("without control", uncontrolled, "0.6"), ("with control", controlled, "C0")]
    for axes, frame, (label, curves, colour) in zip(frame_panels, frames, runs, strict=True):
        axes.imshow(frame)
        axes.set(title=label, xticks=[], yticks=[])
        for panel, (name, values) in zip(panels, curves.quantities, strict=True):
            panel.plot(curves.time, values, colour, label=label)
            panel.set(ylabel=name)
    draw_traces(control_panel, controlled.time, controlled.control, linewidth=0.8)
    control_panel.set(xlabel="time", ylabel="control")
    panels[0].legend(loc="center right")
    figure.suptitle(title, parse_math=False)
    figure.savefig(path, dpi=150)
