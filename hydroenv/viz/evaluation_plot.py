"""An evaluation as a figure for a paper: the flow and its signals, without and with control."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hydroenv.measures.sampler import MeshData
from hydroenv.viz.contours import FieldContours, mesh_outline
from hydroenv.viz.cuts import Cuts
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.shown import FLAT_SCALARS, PLAIN_POWERS, SOLID

# Lengths in inches. The page is as wide as two columns of a journal.
_PAGE_WIDTH = 7.0
_LEFT = 0.8
_RIGHT = 0.85
_INNER_WIDTH = _PAGE_WIDTH - _LEFT - _RIGHT
_TITLE_HEIGHT = 0.3
_FIELD_TITLE_HEIGHT = 0.25
_AXIS_LABEL_HEIGHT = 0.45
_MAX_FIELD_HEIGHT = 2.6
_MIN_BAR_HEIGHT = 0.7
_BAR_WIDTH = 0.1
_GAP = 0.12
_LEGEND_HEIGHT = 0.25
_WINDOWS_HEIGHT = 0.4
_PANEL_HEIGHT = 0.85
_NOTE_LINE_HEIGHT = 0.16

_STACKED_ASPECT = 4  # Two fields that are wider than this are drawn one above the other.
_DPI = 300
_MAX_ACTUATOR_LINES = 4
_LINE_LENGTH = 100  # In characters.
_STYLE: dict[Any, object] = {
    "font.size": 8,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "text.usetex": False,
    "text.parse_math": True,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "savefig.bbox": "standard",
    # Text stays text, which can be searched and edited. Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}
_RUN_LABELS = ("without control", "with control")
_RUN_COLOURS = ("#555555", "#0072b2")
_ACTUATOR_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")
_WINDOW_COLOURS = ("#b36b00", "#00795a")
_BAND_OPACITY = 0.2
# L and U are the flow's reference length and speed. Forces are coefficients in any units.
_QUANTITY_LABELS = {
    "drag": "drag $C_D$",
    "lift": "lift $C_L$",
    "nusselt": "Nusselt number",
    "friction": "friction $C_f$",
}
_SCALED_QUANTITY_LABELS = _QUANTITY_LABELS | {
    "energy": "energy $E/(U^2L^2)$",
    "shear": "shear $/\\,U$",
}
_SCALED_FIELD_LABELS = {
    "vorticity": r"vorticity $\omega L/U$",
    "pressure": r"pressure $p/(\rho U^2)$",
    "speed": "speed $/\\,U$",
    "temperature": "temperature $T$",
}


class ShownRun(NamedTuple):
    """What the figure shows of the run without control, or of the run with it.

    Attributes:
        views: The first episode's scalar at the nodes, and for a span also as seen from above.
        view_time: The time of the views.
        curves: [episode, action] each quantity that gets a panel. It is NaN after a failure.
    """

    views: Sequence[np.ndarray]
    view_time: float
    curves: Mapping[str, np.ndarray]


class Contents(NamedTuple):
    """The texts and the numbers of the figure.

    Attributes:
        title, note: The texts above and below the figure, which are never read as formulas.
        runs: The run without control, and the run with it.
        time: [action] the time at each action's end.
        actions: [episode, action, actuator] the controls over their limits.
        windows: The first and the last time of each averaging window, by its label.
        is_scaled: Whether the values are in scaled units. Otherwise they are in the user's units,
            which the labels cannot name.
    """

    title: str
    note: str
    runs: tuple[ShownRun, ShownRun]
    time: np.ndarray
    actions: np.ndarray
    windows: Mapping[str, tuple[float, float]]
    is_scaled: bool = True

    @property
    def time_symbol(self) -> str:
        """The formula with which titles and axes name the time."""
        return "$tU/L$" if self.is_scaled else "$t$"

    def axis_label(self, coordinate: str) -> str:
        """Return the label of the axis of x, y or z."""
        return f"${coordinate}/L$" if self.is_scaled else f"${coordinate}$"


class _Page:
    """A figure that is filled from the top, and whose height is known only at the end.

    Attributes:
        depth: The distance from the page's top to the next free place, in inches.
    """

    def __init__(self) -> None:
        self.figure = Figure()
        self.depth = 0.0
        self._boxes: dict[Axes, tuple[float, float, float, float]] = {}

    def add_axes(self, left: float, top: float, width: float, height: float) -> Axes:
        """Add axes at a place in inches, measured from the page's top left."""
        axes = self.figure.add_axes((0, 0, 1, 1))
        self._boxes[axes] = (left, top, width, height)
        return axes

    def add_row(self, height: float) -> Axes:
        """Add axes across the page, at the next free place."""
        axes = self.add_axes(_LEFT, self.depth, _INNER_WIDTH, height)
        self.depth += height
        return axes

    def add_text(self, text: str, line_height: float, size: str) -> None:
        """Add lines of plain text at the next free place."""
        lines = textwrap.wrap(text, _LINE_LENGTH)
        axes = self.add_row(line_height + _NOTE_LINE_HEIGHT * (len(lines) - 1))
        axes.set_axis_off()
        axes.text(0.5, 0.5, "\n".join(lines), ha="center", va="center", size=size, parse_math=False)

    def save(self, path: Path, size: tuple[int, ...] | None) -> None:
        """Give the page its height, and write it.

        Args:
            size: The width in pixels, or the width and the height in which the page is centred.
        """
        page_size = np.array([_PAGE_WIDTH, self.depth])
        figure_size = page_size
        dpi = _DPI
        if size:
            dpi = (size / page_size[: len(size)]).min()
            pixels = size if len(size) == 2 else (size[0], round(self.depth * dpi))
            figure_size = (np.array(pixels) + 1e-6) / dpi  # Matplotlib rounds the pixels down.
        self.figure.set_size_inches(*figure_size)
        margin = (figure_size - page_size) / 2
        for axes, (left, top, width, height) in self._boxes.items():
            corner = (margin + np.array([left, self.depth - top - height])) / figure_size
            axes.set_position((*corner, *(np.array([width, height]) / figure_size)))
        self.figure.savefig(path, dpi=dpi)


def plot_evaluation(
    path: Path, contents: Contents, mesh: MeshData, options: RenderOptions, cuts: Cuts | None
) -> None:
    """Draw the two fields with one colour bar, above the signals of all the episodes.

    Args:
        mesh: The mesh of one plane.
        options: Options with a range, and for a span with `view_y` and `slice_z`.
        cuts: For a span, its cuts. The view from above is then drawn above the slice.
    """
    with rc_context(_STYLE):
        page = _Page()
        page.add_text(contents.title, _TITLE_HEIGHT, "large")
        _draw_fields(page, contents, mesh, options, cuts)
        _draw_legend(page.add_row(_LEGEND_HEIGHT), contents)
        _draw_signals(page, contents)
        if contents.note:
            page.add_text(contents.note, _NOTE_LINE_HEIGHT + _GAP / 2, "small")
        page.save(path, options.size)


def _draw_fields(
    page: _Page, contents: Contents, mesh: MeshData, options: RenderOptions, cuts: Cuts | None
) -> None:
    """Draw each run's views, side by side or one above the other, and their colour bar."""
    assert options.range
    scalar = cuts.scalars[0] if cuts else FLAT_SCALARS[options.field]
    contours = FieldContours(mesh, scalar, options.range)
    bounds = options.bounds(mesh.points)
    x_extent, y_extent = np.ptp(bounds, axis=1)
    z_extent = cuts.z[-1] if cuts else 0
    is_stacked = x_extent > _STACKED_ASPECT * (y_extent + z_extent)
    max_width = _INNER_WIDTH if is_stacked else (_INNER_WIDTH - 2 * _GAP) / 2
    scale = min(max_width / x_extent, _MAX_FIELD_HEIGHT / (y_extent + z_extent))
    width = scale * x_extent
    above_height = scale * z_extent + _GAP if cuts else 0
    height = above_height + scale * y_extent
    total_width = width if is_stacked else 2 * (width + _GAP)
    total_height = 2 * height + _FIELD_TITLE_HEIGHT if is_stacked else height
    bar_height = max(total_height, _MIN_BAR_HEIGHT)
    bar_top = page.depth + _FIELD_TITLE_HEIGHT
    first_left = _LEFT + (_INNER_WIDTH - total_width) / 2
    first_top = bar_top + (bar_height - total_height) / 2

    for number, run in enumerate(contents.runs):
        left = first_left if is_stacked else first_left + number * (total_width - width)
        top = first_top + number * (total_height - height)
        plane = page.add_axes(left, top + above_height, width, scale * y_extent)
        contours.in_plane(plane, run.views[0])
        plane.add_collection(mesh_outline(mesh), autolim=False)
        plane.set(ylim=bounds[1], xlabel=contents.axis_label("x"), ylabel=contents.axis_label("y"))
        if scale * y_extent < _MIN_BAR_HEIGHT / 2:  # Matplotlib's own ticks would overlap.
            plane.set_yticks(bounds[1])
        else:
            plane.locator_params(axis="y", nbins=3)
        views = [plane]
        if cuts:
            above = page.add_axes(left, top, width, scale * z_extent)
            contours.from_above(above, cuts, run.views[1])
            above.set(ylim=(z_extent, 0), ylabel=contents.axis_label("z"))
            above.tick_params(labelbottom=False)
            views.append(above)
            for axes, position in [(plane, options.view_y), (above, options.slice_z)]:
                axes.axhline(position or 0, color="0.25", linewidth=0.5, linestyle=(0, (6, 6)))
        for axes in views:
            axes.set(xlim=bounds[0], facecolor=np.divide(SOLID, 255).tolist())
            if number == 1 and not is_stacked:
                axes.set(ylabel="")
                axes.tick_params(labelleft=False)
                if (
                    not contents.is_scaled
                ):  # A long first number would run into the other view's last.
                    axes.locator_params(axis="x", prune="lower")
        if number == 0 and is_stacked:
            plane.set(xlabel="")
            plane.tick_params(labelbottom=False)
        title = f"{_RUN_LABELS[number]}, {contents.time_symbol} = {run.view_time:g}"
        views[-1].set_title(title, size="medium", pad=4)

    label = _field_label(scalar.label, contents.is_scaled)
    if cuts and cuts.scalars[1] != scalar:
        label += f", and {_field_label(cuts.scalars[1].label, contents.is_scaled)} from above"
    bar = page.add_axes(first_left + total_width + _GAP, bar_top, _BAR_WIDTH, bar_height)
    page.figure.colorbar(contours.colour_scale(), cax=bar, label=label)
    bar.ticklabel_format(axis="y", scilimits=PLAIN_POWERS)
    page.depth = bar_top + bar_height + _AXIS_LABEL_HEIGHT


def _field_label(label: str, is_scaled: bool) -> str:
    """Return a scalar's label, with its unit if the values are scaled."""
    if not is_scaled:
        return label
    if not label.startswith("$"):
        return _SCALED_FIELD_LABELS.get(label, label)
    unit = " L/U$" if "omega" in label else "/U$"
    return label.removesuffix("$") + unit


def _draw_legend(axes: Axes, contents: Contents) -> None:
    episodes = len(contents.actions)
    handles: list[Line2D | Patch] = [
        Line2D([], [], color=colour, linewidth=1, label=f"{label}, first episode")
        for label, colour in zip(_RUN_LABELS, _RUN_COLOURS, strict=True)
    ]
    if episodes > 1:
        label = f"range of {episodes} episodes"
        handles.append(Patch(color=_RUN_COLOURS[0], alpha=_BAND_OPACITY, linewidth=0, label=label))
    if any(np.isnan(values).any() for run in contents.runs for values in run.curves.values()):
        handles.append(Line2D([], [], color="#c00000", marker="x", linestyle="", label="failure"))
    axes.set_axis_off()
    axes.legend(handles=handles, loc="center", ncols=len(handles), frameon=False, columnspacing=1.2)


def _draw_signals(page: _Page, contents: Contents) -> None:
    """Draw the averaging windows, a panel for each quantity, and a panel for the controls."""
    time = contents.time
    window_axes = page.add_row(_WINDOWS_HEIGHT)
    window_axes.set(xlim=(0, time[-1]), ylim=(0, 1))
    window_axes.set_axis_off()

    labels = _SCALED_QUANTITY_LABELS if contents.is_scaled else _QUANTITY_LABELS
    panels = []
    for name in contents.runs[0].curves:
        axes = page.add_row(_PANEL_HEIGHT)
        page.depth += _GAP
        for run, colour in zip(contents.runs, _RUN_COLOURS, strict=True):
            _draw_episodes(axes, time, run.curves[name], colour)
        axes.set_ylabel(labels.get(name, name), parse_math=name in labels)
        axes.tick_params(labelbottom=False)
        panels.append(axes)
    control_axes = page.add_row(_PANEL_HEIGHT)
    page.depth += _AXIS_LABEL_HEIGHT
    _draw_controls(control_axes, time, contents.actions)
    control_axes.set_xlabel(f"time {contents.time_symbol}")
    panels.append(control_axes)

    for axes in panels:
        axes.set(xlim=(0, time[-1]), ymargin=0.1)
        axes.locator_params(axis="y", nbins=4)
        axes.grid(axis="y", linewidth=0.4, color="0.9")
        axes.set_axisbelow(True)
        axes.yaxis.set_label_coords((0.32 - _LEFT) / _INNER_WIDTH, 0.5)
    for number, (label, window) in enumerate(contents.windows.items()):
        colour = _WINDOW_COLOURS[number]
        height = 0.6 - 0.45 * number  # The windows may overlap.
        window_axes.plot(window, [height] * 2, "|-", color=colour, linewidth=1.2, clip_on=False)
        # A label starts at the page's side of its window, so that a short window has room for it.
        alignment = ("left", "right")[number]
        x = window[number] + (0.01, -0.01)[number] * time[-1]
        window_axes.text(x, height + 0.06, label, color=colour, ha=alignment, va="bottom")
        for axes in panels:
            axes.axvline(window[1 - number], color=colour, linewidth=0.8, linestyle=(0, (4, 2)))


def _draw_controls(axes: Axes, time: np.ndarray, actions: np.ndarray) -> None:
    """Draw each actuator's control, or the root mean square over many actuators."""
    actuator_count = actions.shape[2]
    if actuator_count > _MAX_ACTUATOR_LINES:
        root_mean_square = np.sqrt(np.mean(actions**2, axis=2))
        _draw_episodes(axes, time, root_mean_square, _RUN_COLOURS[1])
        axes.set_ylabel(f"control / limit,\nrms of {actuator_count}")
        return
    lines = [
        _draw_episodes(axes, time, actions[..., actuator], _ACTUATOR_COLOURS[actuator])
        for actuator in range(actuator_count)
    ]
    axes.set_ylabel("control / limit")
    if actuator_count > 1:
        axes.legend(
            lines,
            [str(actuator) for actuator in range(actuator_count)],
            title="actuator",
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            labelspacing=0.1,
        )


def _draw_episodes(axes: Axes, time: np.ndarray, values: np.ndarray, colour: str) -> Line2D:
    """Draw `values[episode, action]`: the first episode as a line, and the range as a band.

    A mean over the episodes would hide an oscillation, since each episode has its own phase.
    """
    if len(values) > 1:
        lowest = np.fmin.reduce(values)
        highest = np.fmax.reduce(values)
        axes.fill_between(time, lowest, highest, color=colour, alpha=_BAND_OPACITY, linewidth=0)
    completed = np.isfinite(values).sum(axis=1)
    failed = np.flatnonzero((completed > 0) & (completed < len(time)))
    last = completed[failed] - 1
    axes.plot(time[last], values[failed, last], "x", color="#c00000", markersize=4, zorder=3)
    (line,) = axes.plot(time, values[0], color=colour, linewidth=0.9)
    return line
