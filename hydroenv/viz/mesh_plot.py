"""A mesh with its groups of edges in colour."""

from collections.abc import Mapping
from io import BytesIO
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from hydroenv.geometry.triangulation import Triangulation

_COLOURS = ["C0", "C1", "C2", "C3", "C4", "C9", "C6", "C8", "C5", "navy", "lime", "black"]
_MAX_LEGEND_ENTRIES = 24
_CLOSE_UP_SHARE = 0.12  # Groups smaller than this share of the mesh's size get a close-up.


def plot_mesh(path: Path, title: str, mesh: Triangulation, lines: Mapping[str, np.ndarray]) -> None:
    """Draw a mesh and its groups of edges, above a close-up of any small groups.

    Args:
        path: The PNG file to create, which must not exist.
        title: The text above the mesh.
        mesh: The mesh.
        lines: The [edge, end, 2] coordinates of each group of edges, by the group's name.
    """
    width, height = np.ptp(mesh.nodes, axis=0)
    groups = [edges.reshape(-1, 2) for edges in lines.values() if len(edges)]
    small_size = _CLOSE_UP_SHARE * max(width, height)
    small_groups = [points for points in groups if np.ptp(points, axis=0).max() < small_size]
    heights = [np.clip(9 * height / width, 1.5, 7)]
    if small_groups:
        heights.append(4)

    figure = Figure(figsize=(10, sum(heights) + 1.5), layout="constrained")
    panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for axes in panels:
        axes.triplot(*mesh.nodes.T, mesh.cells[:, :3], color="0.6", linewidth=0.25)
        handles = [
            axes.add_collection(LineCollection(list(edges), color=colour, linewidth=2, zorder=3))
            for edges, colour in zip(lines.values(), cycle(_COLOURS))
        ]
        axes.set(aspect="equal", xlabel="x", ylabel="y")
    if small_groups:
        _zoom_to(panels[1], np.vstack(small_groups))
    panels[0].set_title(title, parse_math=False)
    legend = figure.legend(
        handles[:_MAX_LEGEND_ENTRIES],
        list(lines)[:_MAX_LEGEND_ENTRIES],
        loc="outside lower center",
        ncols=4,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)

    picture = BytesIO()
    figure.savefig(picture, format="png", dpi=150)
    with path.open("xb") as file:
        file.write(picture.getvalue())


def _zoom_to(axes: Axes, points: np.ndarray) -> None:
    """Limit the axes to a box around some points, with a margin, twice as wide as it is tall."""
    low = points.min(axis=0)
    high = points.max(axis=0)
    centre = (low + high) / 2
    proportions = np.array([2, 1])
    half_size = 0.7 * proportions * ((high - low) / proportions).max()
    left, bottom = centre - half_size
    right, top = centre + half_size
    axes.set(xlim=(left, right), ylim=(bottom, top))
