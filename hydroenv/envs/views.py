"""Looks at a batch's present flow: its fields, its surfaces and its frames."""

from functools import cached_property
from typing import Any

import numpy as np

from hydroenv.envs.batch import Batch
from hydroenv.envs.picture.canvas import Canvas
from hydroenv.envs.picture.cuts import placed
from hydroenv.envs.picture.options import RenderOptions
from hydroenv.envs.picture.painter import Painter, Scene
from hydroenv.envs.picture.span_painter import Sheet, SpanPainter
from hydroenv.envs.sampler import Sampler
from hydroenv.flows.flow import check_among
from hydroenv.flows.inputs import Boundaries, labels
from hydroenv.measures.surface import Surface, surface
from hydroenv.runtime.errors import InputError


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
        check_among("boundary", boundary, self._batch.settings.flow.boundaries)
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
        settings = self._batch.settings
        return placed(settings.render_options, settings.flow, self._batch.physics.layout)

    @cached_property
    def _painter(self) -> Painter | SpanPainter:
        physics, settings = self._batch.physics, self._batch.settings
        mesh, flow = physics.mesh, settings.flow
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
            probes=settings.probes,
            window=flow.window,
        )
        typical = self._sampler.source(self._batch.simulations.first.starts.typical)
        if physics.span:
            return SpanPainter(scene, physics.layout, self._options, typical)
        return Painter(scene, self._options, typical)
