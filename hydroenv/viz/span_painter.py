"""Painting a span: the view from above at the top, the slice below it, and then an actuator map.

All three parts share one canvas, as if they had been folded into the slice's plane. So their x
agree, and z runs down the frame, as it does for someone who looks down on a right-handed x, y, z.

A span is cut along z into equal segments. Each segment has its own copy of a plane's actuators.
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
from hydroenv.viz.shown import ALL_SCALARS, FieldSource, names_in_span, node_areas

_MAX_GAUGES = 16  # More actuators are shown as a map.
# Lengths as shares of the window's width.
_GAP = 0.015
_TICK_LENGTH = 0.02
_MAX_MAP_HEIGHT = 1 / 3


class SpanFrameLayout:
    """The places of a span's parts in one frame, in the slice's x and y.

    Args:
        layout: The layout of a flow with a span.
        options: Options with `view_y` and `slice_z` filled in.
        actuator_count: The number of actuators in the whole span.

    Attributes:
        options: The options of a two-dimensional frame that has room for all the parts.
        x_range: The window's left and right.
        has_map: Whether the actuators are shown as a map, and not by gauges.
        slice_range, above_range, map_range: The bottom and the top of each part.
    """

    def __init__(self, layout: Layout, options: RenderOptions, actuator_count: int) -> None:
        assert options.view_y is not None and options.slice_z is not None
        self.x_range, (bottom, top) = options.bounds(layout.mesh.cut.nodes)
        width = np.ptp(self.x_range)
        gap = _GAP * width
        map_height = min(layout.span.length, _MAX_MAP_HEIGHT * width)
        self.has_map = options.gauges and actuator_count > _MAX_GAUGES
        self.slice_range = (bottom - gap / 2, top + gap / 2)
        self.above_range = (top + gap, top + gap + layout.span.length)
        self.map_range = (bottom - gap - map_height, bottom - gap)

        left, right = self.x_range
        lowest = self.map_range[0] if self.has_map else bottom
        highest = self.above_range[1]
        margin = gap if options.window is None else 0.0
        window = (left - margin, right + margin, lowest - margin, highest + margin)
        self.options = replace(options, window=window, gauges=False)

        self._tick_heights = [highest - options.slice_z]
        if bottom <= options.view_y <= top:
            self._tick_heights.append(options.view_y)

    def ticks(self, canvas: Canvas) -> np.ndarray:
        """Return the pixels of the ticks at each view's sides, where the other view cuts it."""
        inner_x = self.x_range + _TICK_LENGTH * np.ptp(self.x_range) * np.array([1, -1])
        starts = np.array(list(product(self.x_range, self._tick_heights)))
        ends = np.array(list(product(inner_x, self._tick_heights)))
        return canvas.lines(starts, ends, 1)


class SpanPainter:
    """A painter of frames that show one scalar of a flow with a span.

    Args:
        scene: The scene of one plane, but with the limits and the probes of the whole span.
        layout: The flow's layout.
        options: Options with `view_y` and `slice_z` filled in.
        typical: The fields of a typical flow, at all the span's nodes. They set the default range.
    """

    def __init__(
        self, scene: Scene, layout: Layout, options: RenderOptions, typical: FieldSource
    ) -> None:
        from hydroenv.viz.gauges import Gauges  # Pillow is slow to import.

        assert options.slice_z is not None
        mesh = scene.mesh.cut
        span = layout.span
        actuator_count = len(scene.limits)
        sheet = SpanFrameLayout(layout, options, actuator_count)
        self._limits = scene.limits

        field, _ = names_in_span(options.field)
        scalar = ALL_SCALARS[field]
        value_range = options.range or scalar.default_range(
            scalar.of(typical).reshape(-1, len(mesh.nodes)),
            node_areas(mesh.nodes, mesh.cells, scene.window),
        )

        # The slice shows the actuators and the probes of the segment that it lies in.
        segment = _segment_at(span, options.slice_z)
        self._slice_actuators = _actuator_numbers(scene, span)[segment]
        probes = scene.probes
        if probes is not None:
            probes = probes[_segment_at(span, probes[:, 2]) == segment, :2]
        slice_scene = replace(scene, limits=scene.limits[self._slice_actuators], probes=probes)
        slice_options = replace(sheet.options, field=field, range=value_range)
        self._slice_painter = Painter(slice_scene, slice_options, typical)

        canvas = self._slice_painter.canvas
        x, y = canvas.axes()
        self._above_rows = _is_within(y, sheet.above_range)
        z = sheet.above_range[1] - y[self._above_rows]
        self._cuts = Cuts(layout, options, x, z)
        gauge_count = actuator_count if options.gauges and not sheet.has_map else 0
        self._gauges = Gauges(gauge_count, canvas.shape, canvas.zoom)

        marks = self._mark_pixels(scene, sheet, span)
        self._marked_pixels = np.flatnonzero(marks)
        self._marks = marks.flat[self._marked_pixels]

    def paint(self, field: FieldSource, control: np.ndarray) -> np.ndarray:
        """Return a frame of a span's fields and control, as [row, column, 3] bytes."""
        in_slice, from_above = self._cuts.sample(field)
        frame = self._slice_painter.paint_values(in_slice, control[self._slice_actuators])
        palette = self._slice_painter.palette
        indices = palette.indices(palette.levels(from_above))
        frame[self._above_rows] = palette.colours.take(indices, axis=0)

        actions = control / self._limits
        colours = actuator_colours(actions)
        mark_colours = np.vstack([palette.colours, colours])
        frame.reshape(-1, 3)[self._marked_pixels] = mark_colours.take(self._marks, axis=0)
        self._gauges.draw(frame, actions, colours)
        return frame

    def _mark_pixels(self, scene: Scene, sheet: SpanFrameLayout, span: Planes) -> np.ndarray:
        """Return each pixel's mark as [row, column], or 0 for a pixel without a mark.

        A mark is an index in a table of the palette's colours, followed by the actuators' colours.
        """
        canvas = self._slice_painter.canvas
        _, y = canvas.axes()
        marks = np.zeros(canvas.shape, int)
        marks[~_is_within(y, sheet.slice_range)] = NO_FLUID
        marks[np.ix_(self._above_rows, self._cuts.in_fluid)] = 0
        marks.flat[sheet.ticks(canvas)] = PROBE
        actuators = self._actuator_at_pixels(scene, sheet, span)
        palette_size = len(self._slice_painter.palette.colours)
        return np.where(actuators < 0, marks, palette_size + actuators)

    def _actuator_at_pixels(self, scene: Scene, sheet: SpanFrameLayout, span: Planes) -> np.ndarray:
        """Return the actuator that each [row, column] shows, on a body or in the map, or -1.

        Where the view from above cuts through a body, a column shows the actuator that lies at its
        x, in the segment of each row. The map has a row of tiles for each segment, and a column of
        tiles for each actuator in a plane.
        """
        canvas = self._slice_painter.canvas
        x, y = canvas.axes()
        numbers = _actuator_numbers(scene, span)
        actuators = np.full(canvas.shape, -1)

        node_x = scene.mesh.cut.nodes[:, 0]
        is_solid = _is_within(x, (node_x.min(), node_x.max())) & ~self._cuts.in_fluid
        row_segments = _segment_at(span, self._cuts.z)
        for facets, number_by_segment in zip(scene.actuators, numbers.T, strict=True):
            on_body = is_solid & _columns_touched(canvas, scene.mesh.facet_points[facets])
            actuators[np.ix_(self._above_rows, on_body)] = number_by_segment[row_segments, None]

        if sheet.has_map:
            rows = _is_within(y, sheet.map_range)
            columns = _is_within(x, sheet.x_range)
            map_rows = _split_evenly(rows.sum(), numbers.shape[0])
            map_columns = _split_evenly(columns.sum(), numbers.shape[1])
            actuators[np.ix_(rows, columns)] = numbers[np.ix_(map_rows, map_columns)]
        return actuators


def _actuator_numbers(scene: Scene, span: Planes) -> np.ndarray:
    """Return the number of each actuator, as [segment, actuator in a plane]."""
    return np.arange(len(scene.limits)).reshape(span.segments, -1)


def _segment_at(span: Planes, z: float | np.ndarray) -> np.ndarray:
    """Return the number of the segment that each z lies in."""
    return np.floor(np.multiply(z, span.segments / span.length)).astype(int) % span.segments


def _is_within(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return (ends[0] <= values) & (values <= ends[1])


def _split_evenly(pixel_count: int, part_count: int) -> np.ndarray:
    """Return the part that each pixel belongs to, when a line of pixels is cut into equal parts."""
    return ((np.arange(pixel_count) + 0.5) * part_count // pixel_count).astype(int)


def _columns_touched(canvas: Canvas, facet_points: np.ndarray) -> np.ndarray:
    """Return whether any of some facets is drawn in each column."""
    pixels = canvas.lines(facet_points[:, 0], facet_points[:, 1], 2)
    column_count = canvas.shape[1]
    return np.isin(np.arange(column_count), pixels % column_count)
