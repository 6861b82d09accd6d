"""A mesh with its groups of edges in colour."""

from collections.abc import Mapping
from io import BytesIO
from itertools import cycle
from pathlib import Path

import numpy as np

from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import require

require("matplotlib", extra="plot")

from matplotlib.collections import LineCollection  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402

_COLOURS = ["C0", "C1", "C2", "C3", "C4", "C9", "C6", "C8", "C5", "navy", "lime", "black"]
_MOST_IN_LEGEND = 24
_SMALL = 0.12  # Groups within this part of the mesh's size get a closer view.


def plot_mesh(path: Path, title: str, mesh: Triangulation, lines: Mapping[str, np.ndarray]) -> None:
    """Into a new file. `lines` holds [edge, end, 2] coordinates under each name."""
    drawn = [ends.reshape(-1, 2) for ends in lines.values() if len(ends)]
    width, height = np.ptp(mesh.nodes, axis=0)
    small = [points for points in drawn if np.ptp(points, 0).max() < _SMALL * max(width, height)]
    heights = [np.clip(9 * height / width, 1.5, 7), *[4] * bool(small)]
    figure = Figure(figsize=(10, sum(heights) + 1.5), layout="constrained")
    panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for axes in panels:
        axes.triplot(*mesh.nodes.T, mesh.cells[:, :3], color="0.6", linewidth=0.25)
        handles = [
            axes.add_collection(LineCollection(list(ends), color=colour, linewidth=2, zorder=3))
            for ends, colour in zip(lines.values(), cycle(_COLOURS))
        ]
        axes.set(aspect="equal", xlabel="x", ylabel="y")
    if small:
        low, high = np.vstack(small).min(axis=0), np.vstack(small).max(axis=0)
        reach = 0.7 * np.array([2, 1]) * ((high - low) / [2, 1]).max()
        (left, bottom), (right, top) = (low + high) / 2 - reach, (low + high) / 2 + reach
        panels[1].set(xlim=(left, right), ylim=(bottom, top))
    panels[0].set_title(title, parse_math=False)
    shown = slice(_MOST_IN_LEGEND)
    legend = figure.legend(handles[shown], [*lines][shown], loc="outside lower center", ncols=4)
    for text in legend.get_texts():
        text.set_parse_math(False)
    figure.savefig(picture := BytesIO(), format="png", dpi=150)
    with path.open("xb") as file:
        file.write(picture.getvalue())
