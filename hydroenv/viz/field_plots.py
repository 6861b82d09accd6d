"""Pictures of modes and other fields on a mesh, in rows of panels below an optional graph."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import tri
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import replacing

_FORMATS = (".png", ".pdf", ".svg")
_SYMBOLS = {"velocity": ["u", "v", "w"], "force": ["$f_x$", "$f_y$", "$f_z$"], "temperature": ["T"]}
_WIDTH = 11  # Of a figure, in inches, as are the next two.
_GRAPH_HEIGHT = 3.0
_MAX_PANEL_HEIGHT = 3.0
_SLENDER = 6  # A panel that is this many times as wide as high gets a row of its own.
_VISIBLE_SHARE = 0.03  # The panels show the part of the mesh in which a field exceeds this share.
_MARGIN = 0.15  # Around that part, as a share of its longer side.


class Panel(NamedTuple):
    """A real field with its title.

    Attributes:
        values: [node] the field.
        limit: The greatest magnitude on the colour scale.
        is_signed: Whether the scale starts at minus the limit, and not at 0.
    """

    title: str
    values: np.ndarray
    limit: float
    is_signed: bool


def map_panel(title: str, values: np.ndarray) -> Panel:
    """Return the panel of a [node] field that is not negative."""
    return Panel(title, values, values.max(), is_signed=False)


def panels_of(variables: Mapping[str, np.ndarray], subject: str = "") -> list[Panel]:
    """Return a panel for each component of a field's [node, ...] variables.

    A field whose first variable is a scalar is a map. Any other field is shown at the phase of its
    peak, with one colour scale for a vector's components.

    Args:
        subject: The words that follow each component's name in its title.
    """
    first = next(iter(variables.values()))
    if first.ndim == 1:
        return [map_panel(f"{name} {subject}".strip(), each) for name, each in variables.items()]
    peak = first.flat[np.abs(first).argmax()]
    phase = peak / abs(peak) if peak else 1
    panels = []
    for name, values in variables.items():
        components = (values / phase).real.reshape(len(values), -1).T
        for symbol, component in zip(_SYMBOLS[name], components, strict=False):
            title = f"{symbol} {subject}".strip()
            panels.append(Panel(title, component, np.abs(components).max(), is_signed=True))
    return panels


def plot_field(path: Path, mesh: Triangulation, variables: Mapping[str, np.ndarray]) -> None:
    """Plot each component of a field's [node, ...] variables."""
    plot_panels(path, mesh, [[panel] for panel in panels_of(variables)])


def plot_panels(
    path: Path,
    mesh: Triangulation,
    rows: Sequence[Sequence[Panel]],
    title: str = "",
    draw_graph: Callable[[Axes], None] | None = None,
) -> None:
    """Plot rows of panels, which all show the same part of the mesh.

    Args:
        draw_graph: A function that draws a graph above the panels.
    """
    low, high = _window(mesh, [panel for row in rows for panel in row])
    width, height = high - low
    if width > _SLENDER * height or len(set(map(len, rows))) > 1:
        rows = [[panel] for row in rows for panel in row]
    columns = len(rows[0])
    panel_height = min((_WIDTH / columns - 1.3) * height / width, _MAX_PANEL_HEIGHT)
    heights = [panel_height + 0.7] * len(rows)
    figure_width = _WIDTH
    if not draw_graph:
        figure_width = max(columns * (panel_height * width / height + 1.5), 6)
    graph_height = _GRAPH_HEIGHT if draw_graph else 0
    size = (figure_width, sum(heights) + graph_height + 0.3)
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(title)

    if draw_graph:
        above, below = figure.subfigures(
            2, height_ratios=[graph_height, sum(heights)], squeeze=False
        ).flat
        draw_graph(above.subplots())
        grid = below.subplots(len(rows), columns, squeeze=False)
    else:
        grid = figure.subplots(len(rows), columns, squeeze=False)
    x, y = mesh.cut.nodes.T
    triangles = tri.Triangulation(x, y, mesh.cut.quarters)
    for row_of_axes, row in zip(grid, rows, strict=True):
        for axes, panel in zip(row_of_axes, row, strict=True):
            _draw_panel(axes, triangles, panel._replace(values=panel.values[mesh.node_of_cut_node]))
            axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    save(figure, path)


def save(figure: Figure, path: Path) -> None:
    """Write a figure in the format that its file's suffix names."""
    suffix = path.suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(f"A plot's file must end in one of {', '.join(_FORMATS)}, not '{path}'.")
    with replacing(path) as file:
        figure.savefig(file, format=suffix[1:], dpi=120)


def _window(mesh: Triangulation, panels: Sequence[Panel]) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower left and the upper right corner of the part of the mesh that is shown."""
    nodes = mesh.cut.nodes
    is_visible = np.any([abs(panel.values) > _VISIBLE_SHARE * panel.limit for panel in panels], 0)
    visible = nodes[is_visible[mesh.node_of_cut_node]]
    if len(visible) < 2:
        visible = nodes
    margin = _MARGIN * np.ptp(visible, axis=0).max()
    low = np.maximum(visible.min(axis=0) - margin, nodes.min(axis=0))
    high = np.minimum(visible.max(axis=0) + margin, nodes.max(axis=0))
    return low, high


def _draw_panel(axes: Axes, triangles: tri.Triangulation, panel: Panel) -> None:
    """Draw filled contours of a panel whose values are at the triangles' points."""
    limit = 1.001 * (panel.limit or 1)
    lowest = -limit if panel.is_signed else 0
    levels = np.linspace(lowest, limit, 32)
    colours = "RdBu_r" if panel.is_signed else "magma_r"
    contours = axes.tricontourf(triangles, panel.values, levels, cmap=colours)
    axes.set(aspect=1, facecolor="0.75")
    axes.set_title(panel.title, fontsize="medium")
    bar_axes = axes.inset_axes((1.02, 0, 0.025, 1))
    ticks = sorted({lowest, 0, limit})
    axes.figure.colorbar(contours, cax=bar_axes, ticks=ticks, format="%.2g")
