"""The figure of an episode, drawn without pyplot: it needs no display, and is never left open."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from hydroenv.measures.sampler import MeshData
from hydroenv.spec.scales import decimals_for
from hydroenv.viz.contours import FieldContours, mesh_outline
from hydroenv.viz.cuts import Cuts
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.shown import FLAT_SCALARS, PLAIN_POWERS, SOLID
from hydroenv.viz.traces import draw_traces

# Lengths in inches. Matplotlib's own layouts cannot align the traces with a field of fixed
# proportions. The first three add up to two columns of a journal.
_LEFT_MARGIN = 0.95
_INNER_WIDTH = 5.05
_RIGHT_MARGIN = 1.0
_TOP_MARGIN = 0.35
_BOTTOM_MARGIN = 0.5
_MAX_FIELD_HEIGHT = 4.0
_GAP_BELOW_FIELD = 0.6
_PANEL_HEIGHT = 0.7
_PANEL_GAP = 0.15
_MIN_BAR_HEIGHT = 0.8
_BAR_WIDTH = 0.12
_SPAN_TICKS_WIDTH = 0.4  # A span's bar is tall and its w is weak, so its numbers have more digits.

_DEFAULT_WIDTH_PIXELS = 1400
_MAX_LEGEND_ENTRIES = 6
_LABELS = {"drag": "$C_D$", "lift": "$C_L$", "nusselt": "Nu", "friction": "$C_f$"}


class _Box(NamedTuple):
    """A rectangle on the page, in inches."""

    left: float
    bottom: float
    width: float
    height: float


class _Page(NamedTuple):
    """The page's width and height in inches, and the box of each part of the figure."""

    size: np.ndarray
    field: _Box
    view_from_above: _Box
    colour_bar: _Box
    panels: list[_Box]


class EpisodeFigure:
    """A figure with a field above the traces of an episode.

    Args:
        mesh: The mesh of one plane.
        options: Options with a range, and for a span with `view_y` and `slice_z`.
        traces: [step, ...] values of the "time", and of each quantity that gets a panel.
        cuts: For a span, its cuts. The view from above is then drawn above the slice.
        time_unit: The flow's reference time, which sets the decimals of the time in the title.
    """

    def __init__(
        self,
        mesh: MeshData,
        options: RenderOptions,
        traces: Mapping[str, np.ndarray],
        cuts: Cuts | None = None,
        time_unit: float = 1,
    ) -> None:
        assert options.range
        self._time = traces["time"]
        self._time_decimals = decimals_for(time_unit, scaled_decimals=2)
        self._cuts = cuts
        self._scalar = cuts.scalars[0] if cuts else FLAT_SCALARS[options.field]
        self._field_contours = FieldContours(mesh, self._scalar, options.range)
        quantities = {name: values for name, values in traces.items() if name != "time"}

        bounds = options.bounds(mesh.points)
        span_length = cuts.z[-1] if cuts else 0
        page = _lay_out(np.ptp(bounds, axis=1), span_length, len(quantities))
        self._page_size = page.size
        self.figure = _blank_figure(options.size or (_DEFAULT_WIDTH_PIXELS,), page.size)

        self._field_axes = self._add_field_axes(page.field, bounds)
        self._views = [self._field_axes]
        outline = self._field_axes.add_collection(mesh_outline(mesh), autolim=False)
        self._overlays: list[Artist] = [outline]
        if cuts:
            self._add_view_from_above(page.view_from_above, span_length, options)
        self._add_colour_bar(page.colour_bar)
        self._panels = [self._add_axes(box) for box in page.panels]
        self._draw_traces(quantities)
        self._contours: list[ContourSet] = []

    def show(self, views: Sequence[np.ndarray], step: int) -> None:
        """Draw the field of a step, in the place of the field that was drawn before.

        Args:
            views: The scalar at the nodes, and for a span also the scalar as seen from above.
            step: The index of the step in the traces.
        """
        for contours in self._contours:
            contours.remove()
        self._contours = [self._field_contours.in_plane(self._field_axes, views[0])]
        if self._cuts:
            from_above = self._field_contours.from_above(self._views[1], self._cuts, views[1])
            self._contours.append(from_above)
        self._set_title(f"$t$ = {self._time[step]:.{self._time_decimals}f}")

    def frames(self, snapshots: Mapping[int, Sequence[np.ndarray]]) -> Iterator[np.ndarray]:
        """Yield [row, column, 3] bytes for each snapshot, with a cursor on the traces.

        The axes and the traces are drawn once. Each frame draws the rest over a copy of them.

        Args:
            snapshots: The `views` that `show` takes, by their steps.
        """
        canvas = FigureCanvasAgg(self.figure)
        cursors = [axes.axvline(self._time[0], color="0.3", lw=0.8) for axes in self._panels]
        title = self._set_title("")
        foreground = list(self._overlays)
        for axes in self._views:
            foreground.extend(axes.spines.values())
        foreground += [title, *cursors]
        for artist in foreground:
            artist.set_visible(False)
        canvas.draw()
        background = canvas.copy_from_bbox(self.figure.bbox)

        for step, views in snapshots.items():
            self.show(views, step)
            for cursor in cursors:
                cursor.set_xdata([self._time[step]] * 2)
            canvas.restore_region(background)
            for artist in (*self._contours, *foreground):
                artist.set_visible(True)
                self.figure.draw_artist(artist)
            yield np.array(canvas.buffer_rgba())[..., :3]

    def _set_title(self, text: str) -> Text:
        """Set the title above the upper view."""
        return self._views[-1].set_title(text, loc="left", fontsize="medium", y=1)

    def _add_axes(self, box: _Box) -> Axes:
        """Add axes at a box on the page. The page is centred in the figure."""
        figure_size = self.figure.get_size_inches()
        corner = (figure_size - self._page_size) / 2 + (box.left, box.bottom)
        left, bottom = corner / figure_size
        width, height = (box.width, box.height) / figure_size
        return self.figure.add_axes((left, bottom, width, height))

    def _add_field_axes(self, box: _Box, bounds: np.ndarray) -> Axes:
        """Add the axes of the field in x and y. Their background is the colour of solids."""
        axes = self._add_axes(box)
        axes.set(xlim=bounds[0], ylim=bounds[1], xlabel="$x$", ylabel="$y$", aspect=1)
        if box.height < _PANEL_HEIGHT / 2:  # Matplotlib's own ticks would overlap.
            axes.set_yticks(bounds[1])
        axes.set_facecolor(np.divide(SOLID, 255).tolist())
        return axes

    def _add_view_from_above(self, box: _Box, span_length: float, options: RenderOptions) -> None:
        """Add the axes in x and z, and a dashed line in each view where the other view cuts it.

        z runs down the page, as it does for someone who looks down on the flow.
        """
        assert options.view_y is not None and options.slice_z is not None
        axes = self._add_axes(box)
        axes.set(xlim=self._field_axes.get_xlim(), ylim=(span_length, 0), ylabel="$z$")
        axes.set_facecolor(self._field_axes.get_facecolor())
        axes.tick_params(labelbottom=False)
        self._views.append(axes)
        self._overlays.append(_add_cut_line(self._field_axes, options.view_y))
        self._overlays.append(_add_cut_line(axes, options.slice_z))

    def _add_colour_bar(self, box: _Box) -> None:
        label = self._scalar.label
        if self._cuts and self._cuts.scalars[1] != self._scalar:
            label += f", and {self._cuts.scalars[1].label} from above"
        colour_scale = self._field_contours.colour_scale()
        axes = self._add_axes(box)
        self.figure.colorbar(colour_scale, cax=axes, label=label)
        axes.ticklabel_format(axis="y", scilimits=PLAIN_POWERS)

    def _draw_traces(self, quantities: Mapping[str, np.ndarray]) -> None:
        """Draw each quantity in its panel. The panels share the lowest panel's time axis."""
        lowest_panel = self._panels[-1]
        for axes, (name, values) in zip(self._panels, quantities.items(), strict=True):
            lines = draw_traces(axes, self._time, values, linewidth=1.2)
            axes.set(ylabel=_LABELS.get(name, name), xmargin=0)
            axes.ticklabel_format(useOffset=False)
            axes.yaxis.set_label_coords((0.25 - _LEFT_MARGIN) / _INNER_WIDTH, 0.5)
            if axes is not lowest_panel:
                axes.sharex(lowest_panel)
                axes.tick_params(labelbottom=False)
            axes.grid(linewidth=0.4, color="0.88")
            if 1 < len(lines) <= _MAX_LEGEND_ENTRIES:
                axes.legend(
                    lines,
                    [str(number) for number in range(len(lines))],
                    loc="center left",
                    bbox_to_anchor=(1, 0.5),
                    fontsize="small",
                    frameon=False,
                    labelspacing=0.1,
                )
        lowest_panel.set_xlabel("$t$")


def _lay_out(extent: np.ndarray, span_length: float, panel_count: int) -> _Page:
    """Return the places of the figure's parts, with the views as large as they can be.

    Args:
        extent: The width and the height of the region to show, in the flow's units.
        span_length: The length of the span, or 0 for a flow without one.
        panel_count: The number of panels of traces.
    """
    x_extent, y_extent = extent
    max_width = _INNER_WIDTH - (_SPAN_TICKS_WIDTH if span_length else 0)
    scale = min(max_width / x_extent, _MAX_FIELD_HEIGHT / (y_extent + span_length))
    width = scale * x_extent
    field_height = scale * y_extent
    above_height = scale * span_length
    views_height = field_height + (_PANEL_GAP + above_height if span_length else 0)
    bar_height = max(views_height, _MIN_BAR_HEIGHT)

    panel_bottoms = _BOTTOM_MARGIN + (_PANEL_HEIGHT + _PANEL_GAP) * np.arange(panel_count)[::-1]
    # The views and the colour bar are centred on one height.
    middle = panel_bottoms[0] + _PANEL_HEIGHT + _GAP_BELOW_FIELD + bar_height / 2
    left = _LEFT_MARGIN + (_INNER_WIDTH - width) / 2
    page_width = _LEFT_MARGIN + _INNER_WIDTH + _RIGHT_MARGIN
    page_height = middle + bar_height / 2 + _TOP_MARGIN
    return _Page(
        size=np.array([page_width, page_height]),
        field=_Box(left, middle - views_height / 2, width, field_height),
        view_from_above=_Box(left, middle + views_height / 2 - above_height, width, above_height),
        colour_bar=_Box(left + width + _BAR_WIDTH, middle - bar_height / 2, _BAR_WIDTH, bar_height),
        panels=[_Box(_LEFT_MARGIN, y, _INNER_WIDTH, _PANEL_HEIGHT) for y in panel_bottoms],
    )


def _blank_figure(size: tuple[int, ...], page_size: np.ndarray) -> Figure:
    """Return an empty figure that just holds a page.

    Args:
        size: The figure's width in pixels, or its width and height.
        page_size: The page's width and height in inches.
    """
    dpi = (size / page_size[: len(size)]).min()
    height = size[1] if len(size) == 2 else round(page_size[1] * dpi)
    pixels = np.array([size[0], height]) + 1e-6  # Matplotlib rounds the pixels down.
    return Figure(figsize=tuple(pixels / dpi), dpi=dpi)


def _add_cut_line(axes: Axes, position: float) -> Line2D:
    """Add a dashed horizontal line, which shows where the other view cuts this one."""
    return axes.axhline(position, color="0.25", linewidth=0.6, linestyle=(0, (6, 6)))
