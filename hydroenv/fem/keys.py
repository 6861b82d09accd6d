"""The keys that identify a flow's equations in states, checkpoints and cached solutions.

A feature adds to a key only where a flow uses it. So a new feature leaves older keys as they are.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.inlets import Ducts
from hydroenv.fem.inputs import Control, Forcing
from hydroenv.fem.parts import FlowRate
from hydroenv.fem.planes import Planes
from hydroenv.fem.pressures import GivenPressure
from hydroenv.fem.scalars import Scalar
from hydroenv.fem.spring_coupling import SpringCoupling
from hydroenv.runtime.cache import digest, rounded

_KeyParts = list[np.ndarray | str | float]


class UncontrolledFlow(Protocol):
    """The attributes of a `Physics` on which its uncontrolled flow depends."""

    @property
    def boundary(self) -> Boundary: ...
    @property
    def viscosity(self) -> float: ...
    @property
    def inflow(self) -> np.ndarray: ...
    @property
    def given_pressure(self) -> GivenPressure: ...
    @property
    def ducts(self) -> Ducts: ...
    @property
    def has_driven_pressure(self) -> bool: ...
    @property
    def force(self) -> np.ndarray: ...
    @property
    def flow_rate(self) -> FlowRate | None: ...
    @property
    def spring_coupling(self) -> SpringCoupling | None: ...
    @property
    def scalars(self) -> tuple[Scalar, ...]: ...
    @property
    def noises(self) -> tuple[Forcing, ...]: ...
    @property
    def span(self) -> Planes: ...


def uncontrolled_key(flow: UncontrolledFlow, mesh_key: str) -> str:
    """Return the key of an uncontrolled flow, on the mesh that has the key `mesh_key`."""
    parts: _KeyParts = [flow.boundary.given, flow.boundary.slip, rounded(flow.inflow)]
    parts += [rounded(noise.force) for noise in flow.noises]
    parts += [noise.signal.key for noise in flow.noises]
    if flow.force.any():
        parts += ["force", rounded(flow.force)]
    if flow.given_pressure.values.any():
        parts += ["given pressure", rounded(flow.given_pressure.values)]
    if flow.ducts:
        parts += ["ducts", flow.ducts.facets]
    if flow.has_driven_pressure:  # The state has one more variable.
        parts += ["driven pressure"]
    if flow.flow_rate:
        direction, integral = flow.flow_rate
        parts += ["flow rate", rounded(direction), rounded(integral)]
    if flow.spring_coupling:
        # Stored keys depend on the word "mount".
        parts += ["mount", rounded(flow.spring_coupling.coefficients)]
    for scalar in flow.scalars:
        parts += _scalar_parts(scalar)
    parts += flow.span.key_parts
    return digest(mesh_key, flow.viscosity, *parts)


def actuation_key(controls: Sequence[Control], num_nodes: int) -> str:
    """Return the key of the controls' effects on a flow."""
    effects = [(control.prescribed + control.source).ravel() for control in controls]
    values = np.round(np.concatenate([[], *effects]), 6) + 0.0  # Adding 0 turns -0.0 into 0.0.
    if all(control.variable == "velocity" for control in controls):
        values = values.reshape(-1, num_nodes, 2)
    parts: _KeyParts = [values]
    for number, control in enumerate(controls):
        if control.variable == "pressure":
            parts += ["pressure", number]
        if control.jet:
            parts += [control.jet.scalar, number, control.jet.value]
    return digest(*parts)


def _scalar_parts(scalar: Scalar) -> _KeyParts:
    parts: _KeyParts = [scalar.name, scalar.prandtl, scalar.buoyancy]
    parts += [scalar.facets, rounded(scalar.values)]
    for edges, gradient in scalar.wall_fluxes:
        parts += ["flux", edges.facets, rounded(gradient)]
    return parts
