"""The learning curves of a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from hydroenv.runtime.files import replacing

_WIDTH = 7.0  # In inches: the text width of a paper in two columns.
_HEIGHT_OF_A_TASK = 2.4
# A user's names are not formulas, and journals refuse the default Type 3 fonts.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "pdf.fonttype": 42,
    "font.size": 8,
}

Band = tuple[np.ndarray, np.ndarray]
"""Places along an axis, and [place, 3] a score with its lower and upper bound from there on."""


class Curve(NamedTuple):
    """One method's learning curve on one task."""

    method: str
    seeds: int
    is_baseline: bool
    by_steps: Band
    by_seconds: Band


def plot_learning_curves(path: Path, curves_by_title: Mapping[str, Sequence[Curve]]) -> None:
    """Draw a row for each task, with the steps on the left and the CPU time on the right."""
    methods = dict.fromkeys(one.method for curves in curves_by_title.values() for one in curves)
    colours = {method: f"C{number}" for number, method in enumerate(methods)}
    task_count = len(curves_by_title)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(_WIDTH, _HEIGHT_OF_A_TASK * task_count), layout="constrained")
        rows = figure.subplots(task_count, 2, sharey="row", squeeze=False)
        for (left, right), (title, curves) in zip(rows, curves_by_title.items(), strict=True):
            _draw_bands(left, curves, [curve.by_steps for curve in curves], colours)
            _draw_bands(right, curves, [curve.by_seconds for curve in curves], colours)
            left.set(xlabel="simulated steps", ylabel="score, %")
            left.set_title(title, loc="left")
            left.xaxis.set_major_formatter(EngFormatter(sep=""))
            right.set(xlabel="CPU seconds")
            _add_legend(right, curves)
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=200)


def _draw_bands(
    panel: Axes, curves: Sequence[Curve], bands: Sequence[Band], colours: Mapping[str, str]
) -> None:
    """Draw each curve as steps. It keeps its last score up to the right edge."""
    right_edge = 1.03 * max(places[-1] for places, _ in bands) or 1
    for curve, (places, scores) in zip(curves, bands, strict=True):
        edges = np.append(places, right_edge)
        value, low, high = 100 * np.vstack([scores, scores[-1]]).T
        colour = colours[curve.method]
        line_style = "--" if curve.is_baseline else "-"
        panel.step(edges, value, where="post", color=colour, linestyle=line_style, linewidth=1.2)
        panel.fill_between(edges, low, high, step="post", color=colour, alpha=0.2, linewidth=0)
    panel.set_xlim(0, right_edge)
    panel.grid(alpha=0.3)


def _add_legend(panel: Axes, curves: Sequence[Curve]) -> None:
    # The texts are set afterwards, since a legend would hide a name that begins with "_".
    labels = ["method"] * len(curves)
    legend = panel.legend(panel.lines, labels, loc="upper left", bbox_to_anchor=(1, 1))
    legend.set_frame_on(False)
    for text, curve in zip(legend.get_texts(), curves, strict=True):
        text.set_text(f"{curve.method}, {curve.seeds} seed{'s' * (curve.seeds > 1)}")
