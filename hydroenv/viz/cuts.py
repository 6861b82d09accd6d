"""What a picture shows of a span: a slice at one z, and a view from above at one y."""

from dataclasses import replace
from functools import cache

import numpy as np

from hydroenv.fem.fields import Layout
from hydroenv.fem.probes import FIELDS, check_field
from hydroenv.fem.sampling import Points
from hydroenv.runtime.checks import as_points
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow
from hydroenv.tasks.sensors import MAX_PROBES
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.shown import ALL_SCALARS, FLAT_SCALARS, FieldSource, names_in_span

# The grid of a span's view from above.
_GRID_COLUMNS = 400
_GRID_ROWS_PER_PLANE = 3
_MIN_GRID_ROWS = 96


def resolve_cuts(options: RenderOptions, flow: Flow, layout: Layout) -> RenderOptions:
    """Check options against a flow, and return them with a span's `view_y` and `slice_z` set."""
    nodes = layout.mesh.cut.nodes
    span = layout.span
    _, y_bounds = options.bounds(nodes)
    if options.field in FIELDS:
        check_field(options.field, layout)
    if not span:
        if options.field not in FLAT_SCALARS:
            raise InputError(f"This flow has no {options.field}, as it has no span.")
        if options.view_y is not None or options.slice_z is not None:
            raise InputError("view_y and slice_z cut through a span, and this flow has none.")
        return options

    bottom = nodes[:, 1].min()
    top = nodes[:, 1].max()
    view_y = options.view_y
    if view_y is None:
        view_y = _default_view_y(flow, *y_bounds.clip(bottom, top))
    slice_z = options.slice_z
    if slice_z is None:
        slice_z = span.centres[span.segments // 2]
    _check_between("view_y", view_y, bottom, top)
    _check_between("slice_z", slice_z, 0, span.length)
    return replace(options, view_y=float(view_y), slice_z=float(slice_z))


class Cuts:
    """A sampler of a span's fields in the slice and in the view from above.

    Args:
        layout: The layout of a flow with a span.
        options: Options with `view_y` and `slice_z` filled in.
        x, z: The coordinates of the columns and of the rows of the view from above.

    Attributes:
        scalars: The scalar that the slice shows, and the scalar that the view from above shows.
        in_fluid: Whether each column of the view from above lies in the fluid.
    """

    def __init__(
        self, layout: Layout, options: RenderOptions, x: np.ndarray, z: np.ndarray
    ) -> None:
        mesh = layout.mesh.cut
        span = layout.span
        line = Points(mesh, np.column_stack([x, np.full(len(x), options.view_y)]))
        self.x = x
        self.z = z
        self.in_fluid = line.in_fluid
        self.scalars = [ALL_SCALARS[name] for name in names_in_span(options.field)]
        # Interpolation weights. They are [plane] and [row, plane] along z, where a field is a
        # Fourier series, and [column, node] within a plane.
        self._planes_to_slice = span.at(np.array([options.slice_z]))[0]
        self._planes_to_rows = span.at(z)
        self._nodes_to_columns = line.quadratic()
        self._volume_shape = (span.count + 1, len(mesh.nodes))

    def sample(self, volume: FieldSource) -> tuple[np.ndarray, np.ndarray]:
        """Return the slice's scalar as [node], and the scalar seen from above as [row, column].

        Args:
            volume: The fields at the nodes of each plane in turn, as an environment gives them.
        """

        @cache
        def in_planes(name: str) -> np.ndarray:
            values = volume(name)
            by_plane = values.reshape(*self._volume_shape, *values.shape[1:])
            return by_plane[:-1]  # The last plane repeats the first.

        def in_slice(name: str) -> np.ndarray:
            return np.tensordot(self._planes_to_slice, in_planes(name), 1)

        def from_above(name: str) -> np.ndarray:
            on_line = np.array([self._nodes_to_columns @ plane for plane in in_planes(name)])
            return np.tensordot(self._planes_to_rows, on_line, 1)

        slice_scalar, above_scalar = self.scalars
        return slice_scalar.of(in_slice), above_scalar.of(from_above)


def contour_cuts(layout: Layout, options: RenderOptions) -> Cuts:
    """Return a span's cuts, on a grid that is fine enough for smooth contours."""
    (left, right), _ = options.bounds(layout.mesh.cut.nodes)
    row_count = max(_GRID_ROWS_PER_PLANE * layout.span.count, _MIN_GRID_ROWS)
    x = np.linspace(left, right, _GRID_COLUMNS)
    z = np.linspace(0, layout.span.length, row_count)
    return Cuts(layout, options, x, z)


def _default_view_y(flow: Flow, bottom: float, top: float) -> float:
    """Return the median height of the flow's probes, or else the middle between two heights.

    A flow's own probes lie where its structures are. Probes on a wall are passed over, as a view
    along a wall would show no structure.
    """
    if flow.probes is not None:
        probes = as_points("The flow's probes", flow.probes, MAX_PROBES, (2, 3))
        y = np.median(probes[:, 1])
        if bottom < y < top:
            return y
    return (bottom + top) / 2


def _check_between(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {value:g}.")
