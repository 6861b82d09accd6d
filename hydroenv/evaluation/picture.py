"""An evaluation's first episode: the flow at its end and its signals, with and without control."""

from pathlib import Path

from hydroenv.evaluation.runs import Runs
from hydroenv.runtime.errors import require
from hydroenv.wrappers.traces import draw_traces

require("matplotlib", extra="plot")

from matplotlib.figure import Figure  # noqa: E402


def draw(path: Path, title: str, spent: str, uncontrolled: Runs, controlled: Runs) -> None:
    names = dict.fromkeys([spent, *controlled.signals])
    rows, columns, _ = controlled.frames[0].shape
    heights = [5 * rows / columns + 0.4, 1.4 * (len(names) + 1)]
    figure = Figure(figsize=(10, sum(heights) + 0.4), layout="constrained")
    above, below = figure.subfigures(2, squeeze=False, height_ratios=heights).flat
    panels = below.subplots(len(names) + 1, sharex=True)
    cases = [("without control", uncontrolled, "0.6"), ("with control", controlled, "C0")]
    for axes, (label, runs, colour) in zip(above.subplots(1, 2), cases, strict=True):
        axes.imshow(runs.frames[0])
        axes.set(title=label, xticks=[], yticks=[])
        for panel, name in zip(panels, names, strict=False):
            panel.plot(runs.time[0], (runs.means | runs.signals)[name][0], colour, label=label)
            panel.set(ylabel=name)
    draw_traces(panels[-1], controlled.time[0], controlled.control[0], linewidth=0.8)
    panels[-1].set(xlabel="time", ylabel="control")
    panels[0].legend(loc="center right")
    figure.suptitle(title, parse_math=False)
    figure.savefig(path, dpi=150)
