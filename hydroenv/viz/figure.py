"""The figure of an episode, drawn without pyplot: it needs no display, and is never left open."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from hydroenv.measures.sampler import MeshData
from hydroenv.viz.cuts import Cuts
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.shown import SHOWN, SOLID
from hydroenv.viz.traces import draw_traces

# In inches. Matplotlib's own layouts cannot align the traces with a field of fixed proportions.
_LEFT, _INNER, _RIGHT = 0.95, 5.05, 1.0  # Two columns of a journal, together.
_TOP, _TALLEST_FIELD, _BETWEEN, _TRACE, _GAP, _BOTTOM = 0.35, 4.0, 0.6, 0.7, 0.15, 0.5
_LOWEST_BAR, _BAR = 0.8, 0.12
_LONGER_TICKS = 0.4  # A span's bar is tall and its w is weak, so its numbers have more digits.
_PIXELS_ACROSS = 1400
_BANDS = 81  # Odd, so that zero is inside one.
_MOST_IN_LEGEND = 6
_QUARTERS = [[0, 3, 5], [1, 4, 3], [2, 5, 4], [3, 4, 5]]
_TITLE: dict[str, Any] = {"loc": "left", "fontsize": "medium", "y": 1}
_LABELS = {"drag": "$C_D$", "lift": "$C_L$", "nusselt": "Nu", "friction": "$C_f$"}
_CUT: dict[str, Any] = {"color": "0.25", "linewidth": 0.6, "linestyle": (0, (6, 6))}


class EpisodeFigure:
    """A field above the traces.

    Args:
        mesh: That of a plane.
        options: Placed, and with a range.
        traces: [step, ...] of the "time", and of each quantity that gets a panel.
        cuts: Those of a span, whose view from above then lies over its slice.
    """

    def __init__(
        self,
        mesh: MeshData,
        options: RenderOptions,
        traces: Mapping[str, np.ndarray],
        cuts: Cuts | None = None,
    ) -> None:
        assert options.range
        self._time, self._range, self._cuts = traces["time"], options.range, cuts
        self._shown, *others = cuts.shown if cuts else [SHOWN[options.field]]
        x, y = mesh.points.T
        self._triangles = Triangulation(x, y, mesh.cells[:, _QUARTERS].reshape(-1, 3))
        series = {name: values for name, values in traces.items() if name != "time"}
        bounds = options.bounds(mesh.points)
        (across, up), deep = np.ptp(bounds, axis=1), cuts.z[-1] if cuts else 0
        room = _INNER - (_LONGER_TICKS if cuts else 0)
        scale = min(room / across, _TALLEST_FIELD / (up + deep))
        width, height, depth = scale * across, scale * up, scale * deep
        stacked = height + (_GAP + depth if cuts else 0)
        row = max(stacked, _LOWEST_BAR)
        bottoms = _BOTTOM + (_TRACE + _GAP) * np.arange(len(series))[::-1]
        middle, left = bottoms[0] + _TRACE + _BETWEEN + row / 2, _LEFT + (_INNER - width) / 2
        self._page = np.array([_LEFT + _INNER + _RIGHT, middle + row / 2 + _TOP])
        self.figure = _blank(options.size or (_PIXELS_ACROSS,), self._page)

        self._axes = self._add_axes(left, middle - stacked / 2, width, height)
        self._axes.set(xlim=bounds[0], ylim=bounds[1], xlabel="$x$", ylabel="$y$", aspect=1)
        if height < _TRACE / 2:  # Matplotlib's own ticks would overlap.
            self._axes.set_yticks(bounds[1])
        self._axes.set_facecolor(np.divide(SOLID, 255).tolist())
        self._views = [self._axes]
        self._lines: list[Any] = [self._axes.add_collection(_outline(mesh), autolim=False)]
        label = self._shown.label
        if cuts:
            above = self._add_axes(left, middle + stacked / 2 - depth, width, depth)
            self._add_view_from_above(above, deep, options)
            label += "" if others == [self._shown] else f", and {others[0].label} from above"
        bar = self._add_axes(left + width + _BAR, middle - row / 2, _BAR, row)
        self._add_colour_bar(bar, label)
        self._panels = [self._add_axes(_LEFT, bottom, _INNER, _TRACE) for bottom in bottoms]
        self._draw_traces(series)
        self._bands: list[Any] = []

    def show(self, views: Sequence[np.ndarray], step: int) -> None:
        """Put in the field of a step: at the nodes, and for a span also as seen from above."""
        for bands in self._bands:
            bands.remove()
        levels = self._shown.steps(self._range, _BANDS + 1)
        middles = np.r_[levels[0], (levels[1:] + levels[:-1]) / 2, levels[-1]]
        style: dict[str, Any] = {"colors": self._colours(middles), "extend": "both"}
        self._bands = [self._axes.tricontourf(self._triangles, views[0], levels, **style)]
        if cuts := self._cuts:
            seen = np.where(cuts.in_fluid, views[1], np.nan)
            self._bands.append(self._views[1].contourf(cuts.x, cuts.z, seen, levels, **style))
        for bands in self._bands:
            bands.set_rasterized(True)  # As vectors they take megabytes, and show their seams.
        self._views[-1].set_title(f"$t$ = {self._time[step]:.2f}", **_TITLE)

    def frames(self, snapshots: Mapping[int, Sequence[np.ndarray]]) -> Iterator[np.ndarray]:
        """[row, column, 3] bytes for the field of each step, with a cursor on the traces."""
        canvas: Any = FigureCanvasAgg(self.figure)
        cursors = [axes.axvline(self._time[0], color="0.3", lw=0.8) for axes in self._panels]
        title = self._views[-1].set_title("", **_TITLE)
        spines = [spine for axes in self._views for spine in axes.spines.values()]
        moving = [*self._lines, *spines, title, *cursors]
        for artist in moving:
            artist.set_visible(False)
        canvas.draw()
        background = canvas.copy_from_bbox(self.figure.bbox)
        for step, views in snapshots.items():
            self.show(views, step)
            for cursor in cursors:
                cursor.set_xdata([self._time[step]] * 2)
            canvas.restore_region(background)
            for artist in (*self._bands, *moving):
                artist.set_visible(True)
                self.figure.draw_artist(artist)
            yield np.array(canvas.buffer_rgba())[..., :3]

    def _colours(self, values: np.ndarray) -> np.ndarray:
        return self._shown.colours(self._range, values) / 255

    def _add_axes(self, left: float, bottom: float, width: float, height: float) -> Axes:
        """At a place on the page, which is in the middle of the figure."""
        whole = self.figure.get_size_inches()
        corner = (whole - self._page) / 2 + (left, bottom)
        return self.figure.add_axes((*corner / whole, *(width, height) / whole))

    def _add_view_from_above(self, axes: Axes, length: float, options: RenderOptions) -> None:
        """z runs down, as it does for one who looks down. Each view has a line at the other."""
        assert options.view_y is not None and options.slice_z is not None
        axes.set(xlim=self._axes.get_xlim(), ylim=(length, 0), ylabel="$z$")
        axes.set_facecolor(self._axes.get_facecolor())
        axes.tick_params(labelbottom=False)
        self._views.append(axes)
        self._lines += [
            self._axes.axhline(options.view_y, **_CUT),
            axes.axhline(options.slice_z, **_CUT),
        ]

    def _add_colour_bar(self, axes: Axes, label: str) -> None:
        colours = ListedColormap(self._colours(np.linspace(*self._range, 255)))
        scale = ScalarMappable(Normalize(*self._range), colours)
        self.figure.colorbar(scale, cax=axes, label=label)

    def _draw_traces(self, series: Mapping[str, np.ndarray]) -> None:
        for axes, (name, values) in zip(self._panels, series.items(), strict=True):
            lines = draw_traces(axes, self._time, values, linewidth=1.2)
            axes.set(ylabel=_LABELS.get(name, name), xmargin=0)
            axes.ticklabel_format(useOffset=False)
            axes.yaxis.set_label_coords((0.25 - _LEFT) / _INNER, 0.5)
            if axes is not self._panels[-1]:
                axes.sharex(self._panels[-1])
                axes.tick_params(labelbottom=False)
            axes.grid(linewidth=0.4, color="0.88")
            if 1 < len(lines) <= _MOST_IN_LEGEND:
                numbers = [str(number) for number in range(len(lines))]
                style = {"fontsize": "small", "frameon": False, "labelspacing": 0.1}
                axes.legend(lines, numbers, loc="center left", bbox_to_anchor=(1, 0.5), **style)
        self._panels[-1].set_xlabel("$t$")


def _blank(size: tuple[int, ...], page: np.ndarray) -> Figure:
    """A figure of so many pixels, which just holds a page of so many inches."""
    dpi = (size / page[: len(size)]).min()
    pixels = np.append(size, round(page[1] * dpi))[:2] + 1e-6  # Matplotlib rounds them down.
    return Figure(figsize=tuple(pixels / dpi), dpi=dpi)


def _outline(mesh: MeshData) -> LineCollection:
    """The edges that only one cell has."""
    middles = mesh.cells[:, 3:]
    ends = mesh.cells[:, [[0, 1], [1, 2], [2, 0]]][np.bincount(middles.ravel())[middles] == 1]
    return LineCollection(list(mesh.points[ends]), colors="0.25", linewidths=0.6)
