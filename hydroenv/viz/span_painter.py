"""Painting a span. Its view from above lies over its slice, and a map of its actuators under it.

All three share one canvas, as if they had been folded into the slice's plane. So their x agree,
and z runs down the frame, as it does for one who looks down on a right-handed x, y, z.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from hydroenv.fem.fields import Layout
from hydroenv.fem.planes import Planes
from hydroenv.viz.canvas import Canvas
from hydroenv.viz.cuts import Cuts
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.painter import Painter, Scene
from hydroenv.viz.palette import NO_FLUID, PROBE, actuator_colours
from hydroenv.viz.shown import ALL_SHOWN, FieldSource, in_span, node_areas

_MOST_GAUGES = 16  # More actuators get the map.
_GAP, _TICK, _TALLEST_MAP = 0.015, 0.02, 1 / 3  # Of the window's width.


class Sheet:
    """Where the parts lie, for options that are placed.

    Attributes:
        options: Those of a two-dimensional frame that has room for them all.
        across: The window's left and right.
        has_map: Whether there is one.
        slice, above, map: The bottom and the top of each.
    """

    def __init__(self, layout: Layout, options: RenderOptions, actuators: int) -> None:
        assert options.view_y is not None and options.slice_z is not None
        self.across, (bottom, top) = options.bounds(layout.mesh.cut.nodes)
        width, length = np.ptp(self.across), layout.span.length
        gap, self.has_map = _GAP * width, options.gauges and actuators > _MOST_GAUGES
        margin, depth = gap * (options.window is None), min(length, _TALLEST_MAP * width)
        self.slice = bottom - gap / 2, top + gap / 2
        self.above = top + gap, top + gap + length
        self.map = bottom - gap - depth, bottom - gap
        lowest = self.map[0] if self.has_map else bottom
        window = np.add([*self.across, lowest, self.above[1]], [-margin, margin] * 2)
        self.options = replace(options, window=tuple(window), gauges=False)
        self._crossings = [self.above[1] - options.slice_z]
        self._crossings += [options.view_y] * bool(bottom <= options.view_y <= top)

    def ticks(self, canvas: Canvas) -> np.ndarray:
        """The pixels at both sides of each view that show where the other one crosses it."""
        inner = self.across + _TICK * np.ptp(self.across) * np.array([1, -1])
        starts, ends = (np.array([*product(x, self._crossings)]) for x in (self.across, inner))
        return canvas.lines(starts, ends, 1)


class SpanPainter:
    """As `Painter`, for fields at all the nodes of a span.

    Args:
        scene: That of a plane, but with the limits and the probes of the whole span.
        options: Placed ones.
    """

    def __init__(
        self, scene: Scene, layout: Layout, options: RenderOptions, typical: FieldSource
    ) -> None:
        from hydroenv.viz.gauges import Gauges  # Pillow is slow to import.

        mesh, span, self._limits = scene.mesh.cut, layout.span, scene.limits
        assert options.slice_z is not None
        field, sheet = in_span(options.field)[0], Sheet(layout, options, len(scene.limits))
        ends = options.range or ALL_SHOWN[field].default_range(
            ALL_SHOWN[field].of(typical).reshape(-1, len(mesh.nodes)),
            node_areas(mesh.nodes, mesh.cells, scene.window),
        )
        # The number of each actuator, by its segment and its place in a plane.
        numbers = np.arange(len(scene.limits)).reshape(span.segments, -1)
        segment = _segment(span, options.slice_z)
        self._in_slice, probes = numbers[segment], scene.probes
        if probes is not None:
            probes = probes[_segment(span, probes[:, 2]) == segment, :2]
        flat = replace(scene, limits=scene.limits[self._in_slice], probes=probes)
        self._slice = Painter(flat, replace(sheet.options, field=field, range=ends), typical)

        canvas = self._slice.canvas
        x, y = canvas.axes()
        self._rows = _within(y, sheet.above)
        self._cuts = Cuts(layout, options, x, sheet.above[1] - y[self._rows])
        count = len(scene.limits) * (options.gauges and not sheet.has_map)
        self._gauges = Gauges(count, canvas.shape, canvas.zoom)

        marks = np.zeros(canvas.shape, int)
        marks[~_within(y, sheet.slice)] = NO_FLUID
        marks[np.ix_(self._rows, self._cuts.in_fluid)] = 0
        marks.flat[sheet.ticks(canvas)] = PROBE
        # The actuators' colours follow the palette's, in one table.
        shown = self._actuators_shown(scene, sheet, span, numbers)
        marks = np.where(shown < 0, marks, len(self._slice.palette.colours) + shown)
        self._marked = np.flatnonzero(marks)
        self._marks = marks.flat[self._marked]

    def paint(self, field: FieldSource, control: np.ndarray) -> np.ndarray:
        """[row, column, 3] bytes."""
        (in_slice, from_above), palette = self._cuts.of(field), self._slice.palette
        frame, actions = self._slice.draw(in_slice, control[self._in_slice]), control / self._limits
        frame[self._rows] = palette.colours.take(palette.indices(palette.levels(from_above)), 0)
        colours = actuator_colours(actions)
        table = np.vstack([palette.colours, colours])
        frame.reshape(-1, 3)[self._marked] = table.take(self._marks, axis=0)
        self._gauges.draw(frame, actions, colours)
        return frame

    def _actuators_shown(
        self, scene: Scene, sheet: Sheet, span: Planes, numbers: np.ndarray
    ) -> np.ndarray:
        """[row, column] the one that each pixel shows, on a body or in the map, or else -1."""
        canvas, nodes = self._slice.canvas, scene.mesh.cut.nodes
        (x, y), shown = canvas.axes(), np.full(canvas.shape, -1)
        is_solid = _within(x, (nodes[:, 0].min(), nodes[:, 0].max())) & ~self._cuts.in_fluid
        for facets, own in zip(scene.actuators, numbers.T, strict=True):
            on_body = is_solid & _columns_of(canvas, scene.mesh.facet_points[facets])
            shown[np.ix_(self._rows, on_body)] = own[_segment(span, self._cuts.z), None]
        if sheet.has_map:
            rows, columns = _within(y, sheet.map), _within(x, sheet.across)
            cells = map(_parts, [rows.sum(), columns.sum()], numbers.shape)
            shown[np.ix_(rows, columns)] = numbers[np.ix_(*cells)]
        return shown


def _segment(span: Planes, z: float | np.ndarray) -> np.ndarray:
    return np.floor(np.multiply(z, span.segments / span.length)).astype(int) % span.segments


def _within(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return (ends[0] <= values) & (values <= ends[1])


def _parts(pixels: int, parts: int) -> np.ndarray:
    """The one that each pixel shows, of some that share a row of them evenly."""
    return ((np.arange(pixels) + 0.5) * parts // pixels).astype(int)


def _columns_of(canvas: Canvas, facet_points: np.ndarray) -> np.ndarray:
    """Whether each column is one in which some facets are drawn."""
    pixels, columns = canvas.lines(facet_points[:, 0], facet_points[:, 1], 2), canvas.shape[1]
    return np.isin(np.arange(columns), pixels % columns)
