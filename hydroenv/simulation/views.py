"""Views of a batch's present flow: its fields, its surfaces and its rendered frames."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.fields import Layout
from hydroenv.fem.physics import Physics
from hydroenv.measures.sampler import Sampler
from hydroenv.measures.surface import Surface, surface
from hydroenv.runtime.errors import InputError
from hydroenv.simulation.batch import Batch
from hydroenv.spec.flow import check_among
from hydroenv.spec.inputs import Boundaries, labels
from hydroenv.viz.canvas import Canvas
from hydroenv.viz.cuts import resolve_cuts
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.painter import Painter, Scene
from hydroenv.viz.span_painter import SpanFrameLayout, SpanPainter


class Views:
    """The read-only views of a batch, in the user's units.

    Their sampler and painter are made when first used.
    """

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        layout = self._shown_layout
        options = self._render_options
        if layout.span:
            options = SpanFrameLayout(layout, options, batch.physics.num_actions).options
        Canvas(layout.mesh.cut.nodes, options)  # This refuses a frame that is too large.

    def __getstate__(self) -> dict[str, object]:
        return {"_batch": self._batch}  # The rest is large, and a copy makes it again.

    def field(self, name: str, points: ArrayLike | None, outside: float | None) -> np.ndarray:
        """Return each environment's values of a field, at some points or else at the nodes."""
        fields = list(self._batch.latest.state.fields)
        return self._in_batch_shape(self._sampler.sample(name, fields, points, outside))

    def surface(self, boundary: Boundaries) -> Surface:
        """Return each environment's coefficients of pressure and friction along a boundary."""
        physics = self._batch.physics
        state = self._batch.latest.state
        if not labels(boundary):
            raise InputError(f"A surface needs a boundary, or a list of them, not {boundary!r}.")
        check_among("boundary", boundary, self._batch.setup.flow.boundaries)
        facets = physics.boundary.facets(labels(boundary))
        viscosities = physics.reynolds_length / state.reynolds
        by_environment = surface(physics, facets, list(state.fields), viscosities)
        length = self._batch.setup.scales.length
        return by_environment._replace(
            points=length * by_environment.points,
            lengths=length * by_environment.lengths,
            pressure=self._in_batch_shape(by_environment.pressure),
            friction=self._in_batch_shape(by_environment.friction),
        )

    def frames(self) -> tuple[np.ndarray, ...]:
        """Return a rendered frame for each environment."""
        state = self._batch.latest.state
        return tuple(
            self._painter.paint(self._sampler.source(fields), control)
            for fields, control in zip(state.fields, state.control, strict=True)
        )

    def _in_batch_shape(self, values: np.ndarray) -> np.ndarray:
        """Return `values[environment, ...]`, without the first axis for a single environment."""
        return values.reshape(self._batch.shape + values.shape[1:])

    @property
    def _shown_layout(self) -> Layout:
        return self._batch.physics.layout.in_user_units

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self._batch.physics.layout)

    @cached_property
    def _render_options(self) -> RenderOptions:
        setup = self._batch.setup
        return resolve_cuts(setup.render_options, setup.flow, self._shown_layout)

    @cached_property
    def _painter(self) -> Painter | SpanPainter:
        physics = self._batch.physics
        setup = self._batch.setup
        flow = setup.flow
        scene = Scene(
            mesh=self._shown_layout.mesh,
            walls=physics.boundary.given,
            # On a body, the sensor would hide all of its wall.
            sensor=physics.boundary.facets([] if flow.bodies else labels(flow.shear)),
            actuators=_actuator_facets(physics),
            limits=physics.limits,
            probes=setup.task.probes,
            window=flow.window,
        )
        typical_flow = self._sampler.source(self._batch.simulations.first.starts.typical)
        if physics.span:
            return SpanPainter(scene, self._shown_layout, self._render_options, typical_flow)
        return Painter(scene, self._render_options, typical_flow)


def _actuator_facets(physics: Physics) -> list[np.ndarray]:
    """Return for each actuator a mask of the facets on which it prescribes anything."""
    midpoints = physics.mesh.facets[:, 2]
    masks = []
    for control in physics.controls:
        component_count = control.prescribed.ndim  # 2 for a velocity, and 1 for a scalar.
        values = control.prescribed[midpoints].reshape(len(midpoints), component_count)
        masks.append(np.abs(values).max(axis=1, initial=0) > 1e-9)
    return masks
