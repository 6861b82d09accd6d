"""What the pictures share: their size, the drawing of a field, and the saving of a small file."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.tri import LinearTriInterpolator, Triangulation
from PIL import Image

from hydroenv.envs.base import FlowBase
from hydroenv.viz.shown import FLAT_SCALARS, SOLID

DOCS = Path(__file__).resolve().parent.parent
WAKE = (-2, 14, -2.6, 2.6)  # A window on a cylinder's wake: left, right, bottom and top.
GREY = "0.6"  # The colour of a curve without control.
_COLUMNS = 700  # The points across a field's window.
_QUARTERS = [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]]  # A quadratic cell as four triangles.


def new_figure(layout: str = "constrained") -> Figure:
    """Return a figure of 780 by 494 pixels, with text that is legible at half that size."""
    return Figure(figsize=(6, 3.8), dpi=130, layout=layout)


def stacked_panels(count: int) -> tuple[Figure, np.ndarray]:
    """Return a figure for fields alone, and its panels from the top down."""
    figure = new_figure(layout="compressed")
    return figure, figure.subplots(count)


def save(picture: Figure | np.ndarray | str | os.PathLike[str], name: str) -> None:
    """Store a figure, a frame or an image's file as docs/NAME.png, with 256 colours."""
    if isinstance(picture, Figure):
        file = io.BytesIO()
        picture.savefig(file, format="png")
        image = Image.open(file)
    elif isinstance(picture, np.ndarray):
        image = Image.fromarray(picture)
    else:
        image = Image.open(picture)
    with image:
        indexed = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=10)
    indexed.save(DOCS / f"{name}.png", optimize=True)


def sample(sim: FlowBase, name: str, window: Sequence[float]) -> np.ndarray:
    """Return a scalar on a grid over a window, as [..., y, x], with NaN outside the fluid.

    Args:
        sim: An environment, or a batch, whose environments are then the first axis.
        name: The scalar, as in the `field` of `render_options`.
    """
    left, right, bottom, top = window
    rows = round(_COLUMNS * (top - bottom) / (right - left))
    x = left + (right - left) * (np.arange(_COLUMNS) + 0.5) / _COLUMNS
    y = bottom + (top - bottom) * (np.arange(rows) + 0.5) / rows
    grid = np.meshgrid(x, y)
    # As in `render`, the values at the nodes are interpolated. A cell's own vorticity has jumps.
    mesh = Triangulation(*sim.mesh.points.T, sim.mesh.cells[:, _QUARTERS].reshape(-1, 3))
    at_nodes = FLAT_SCALARS[name].of(sim.field)
    fields = [LinearTriInterpolator(mesh, values)(*grid) for values in np.atleast_2d(at_nodes)]
    return np.ma.stack(fields).filled(np.nan).reshape(*at_nodes.shape[:-1], rows, _COLUMNS)


def show(
    panels: Sequence[Axes],
    fields: dict[str, np.ndarray],
    name: str = "vorticity",
    window: Sequence[float] = WAKE,
    limits: tuple[float, float] = (-4, 4),
    label: str | None = None,
) -> None:
    """Draw sampled fields in the colours of `render`, one in each panel, with one colour bar.

    Args:
        fields: Results of `sample` for the scalar `name` and the `window`, by their titles.
        limits: The values at the ends of the colour bar.
        label: The colour bar's label, if it is not the scalar's.
    """
    scalar = FLAT_SCALARS[name]
    colours = scalar.colours(limits, np.linspace(*limits, 255)) / 255
    colour_map = ListedColormap(colours).with_extremes(bad=np.divide(SOLID, 255))
    for axes, (title, values) in zip(panels, fields.items(), strict=True):
        image = axes.imshow(values, colour_map, origin="lower", extent=window, clim=limits)
        axes.set_title(title, loc="left", fontsize="medium")
        axes.set(xticks=[], yticks=[])
    last = panels[-1]
    bar = last.inset_axes((1.02, 0, 0.02, 1))
    last.figure.colorbar(image, bar, label=label or scalar.label, ticks=np.linspace(*limits, 3))


def field_above_plot(figure: Figure, xlabel: str, ylabel: str) -> tuple[Axes, Axes]:
    """Return a panel for a field, and below it labelled axes for curves."""
    panel, axes = figure.subplots(2, height_ratios=(1.25, 1))
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.grid(color="0.9")
    axes.margins(x=0.01)
    return panel, axes


def legend(axes: Axes) -> None:
    """Put a plot's legend in a row above it, where it hides no curve."""
    axes.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=5,
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        columnspacing=1,
    )


def compare(axes: Axes, times: np.ndarray, curves: np.ndarray, labels: list[str]) -> None:
    """Plot `curves[time, run]`. The first run has no control, and is grey."""
    axes.plot(times, curves[:, 0], color=GREY, label=labels[0])
    for curve, label in zip(curves.T[1:], labels[1:], strict=True):
        axes.plot(times, curve, label=label)
    legend(axes)
