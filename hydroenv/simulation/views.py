"""Looks at a batch's present flow: its fields, its surfaces and its frames."""

from functools import cached_property
from typing import Any

import numpy as np

from hydroenv.measures.sampler import Sampler
from hydroenv.measures.surface import Surface, surface
from hydroenv.runtime.errors import InputError
from hydroenv.simulation.batch import Batch
from hydroenv.spec.flow import check_among
from hydroenv.spec.inputs import Boundaries, labels
from hydroenv.viz.canvas import Canvas
from hydroenv.viz.cuts import placed
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.painter import Painter, Scene
from hydroenv.viz.span_painter import Sheet, SpanPainter


class Views:
    def __init__(self, batch: Batch) -> None:
        self._batch, physics = batch, batch.physics
        options = self._options
        if physics.span:
            options = Sheet(physics.layout, options, physics.num_actions).options
        Canvas(physics.mesh.cut.nodes, options)  # It refuses a frame that is too large.

    def __getstate__(self) -> dict[str, Any]:
        return {"_batch": self._batch}  # The rest is large, and is made again.

    def field(self, name: str, points: Any, outside: float | None) -> np.ndarray:
        flows = list(self._batch.latest.state.fields)
        return self._shaped(self._sampler.sample(name, flows, points, outside))

    def surface(self, boundary: Boundaries) -> Surface:
        physics, state = self._batch.physics, self._batch.latest.state
        if not labels(boundary):
            raise InputError(f"A surface needs a boundary, or a list of them, not {boundary!r}.")
        check_among("boundary", boundary, self._batch.setup.flow.boundaries)
        facets, viscosities = (
            physics.boundary.facets(labels(boundary)),
            physics.reynolds_length / state.reynolds,
        )
        *shape, pressure, friction = surface(physics, facets, list(state.fields), viscosities)
        return Surface._make([*shape, self._shaped(pressure), self._shaped(friction)])

    def frames(self) -> tuple[np.ndarray, ...]:
        state = self._batch.latest.state
        sources = map(self._sampler.source, state.fields)
        return tuple(map(self._painter.paint, sources, state.control))

    def _shaped(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self._batch.shape + values.shape[1:])

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self._batch.physics.layout)

    @cached_property
    def _options(self) -> RenderOptions:
        setup = self._batch.setup
        return placed(setup.render_options, setup.flow, self._batch.physics.layout)

    @cached_property
    def _painter(self) -> Painter | SpanPainter:
        physics, setup = self._batch.physics, self._batch.setup
        mesh, flow = physics.mesh, setup.flow
        scene = Scene(
            mesh=mesh,
            walls=physics.boundary.given,
            # On a body, the sensor would hide all of its wall.
            sensor=physics.boundary.facets([] if flow.bodies else labels(flow.shear)),
            actuators=[
                np.abs(c.prescribed[mesh.facets[:, 2]])
                .reshape(len(mesh.facets), c.prescribed.ndim)
                .max(1, initial=0)
                > 1e-9
                for c in physics.controls
            ],
            limits=physics.limits,
            probes=setup.task.probes,
            window=flow.window,
        )
        typical = self._sampler.source(self._batch.simulations.first.starts.typical)
        if physics.span:
            return SpanPainter(scene, physics.layout, self._options, typical)
        return Painter(scene, self._options, typical)
