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
from hydroenv.viz.shown import ALL_SHOWN, SHOWN, FieldSource, in_span


def placed(options: RenderOptions, flow: Flow, layout: Layout) -> RenderOptions:
    """The options, checked against a flow, and with the y and z of any span's cuts."""
    nodes, span = layout.mesh.cut.nodes, layout.span
    _, heights = options.bounds(nodes)
    if options.field in FIELDS:
        check_field(options.field, layout)
    if not span:
        if options.field not in SHOWN:
            raise InputError(f"This flow has no {options.field}, as it has no span.")
        if (options.view_y, options.slice_z) != (None, None):
            raise InputError("view_y and slice_z cut through a span, and this flow has none.")
        return options
    bottom, top = nodes[:, 1].min(), nodes[:, 1].max()
    y, z = options.view_y, options.slice_z
    y = _telling_height(flow, *heights.clip(bottom, top)) if y is None else y
    z = span.centres[span.segments // 2] if z is None else z
    for name, value, low, high in [("view_y", y, bottom, top), ("slice_z", z, 0, span.length)]:
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low:g} to {high:g}, not {value:g}.")
    return replace(options, view_y=float(y), slice_z=float(z))


class Cuts:
    """Args:
        options: Placed ones.
        x, z: The columns and the rows of the view from above.

    Attributes:
        shown: The scalars of the slice and of the view from above.
        in_fluid: Whether each column is.
    """

    def __init__(
        self, layout: Layout, options: RenderOptions, x: np.ndarray, z: np.ndarray
    ) -> None:
        mesh, span = layout.mesh.cut, layout.span
        line = Points(mesh, np.column_stack([x, np.full(len(x), options.view_y)]))
        self.x, self.z, self.in_fluid = x, z, line.in_fluid
        self.shown = [ALL_SHOWN[name] for name in in_span(options.field)]
        self._to_slice, self._to_rows = span.at(np.array([options.slice_z]))[0], span.at(z)
        self._to_columns, self._planes = line.quadratic(), (span.count + 1, len(mesh.nodes))

    def of(self, volume: FieldSource) -> tuple[np.ndarray, np.ndarray]:
        """[node] values in the slice, and [row, column] those seen from above."""

        @cache
        def in_planes(name: str) -> np.ndarray:
            values = volume(name)
            return values.reshape(*self._planes, *values.shape[1:])[:-1]

        def in_slice(name: str) -> np.ndarray:
            return np.tensordot(self._to_slice, in_planes(name), 1)

        def from_above(name: str) -> np.ndarray:
            on_line = np.array([self._to_columns @ plane for plane in in_planes(name)])
            return np.tensordot(self._to_rows, on_line, 1)

        return self.shown[0].of(in_slice), self.shown[1].of(from_above)


def _telling_height(flow: Flow, bottom: float, top: float) -> float:
    """A flow's own probes lie where its structures are. On a wall, there would be none to see."""
    if flow.probes is not None:
        y = np.median(as_points("The flow's probes", flow.probes, MAX_PROBES, (2, 3))[:, 1])
        if bottom < y < top:
            return y
    return (bottom + top) / 2
