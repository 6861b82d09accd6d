"""A flow's equations on one mesh, as plain arrays. They know neither measurement nor cost."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, kron

from hydroenv.fem import heat
from hydroenv.fem.balance import balance_weights, without_net_effect
from hydroenv.fem.boundary import Boundary
from hydroenv.fem.fields import VARIABLES, Fields, Layout, Variable
from hydroenv.fem.hydrostatics import outlet_load, stratification
from hydroenv.fem.inputs import Control, Forcing, Input, check_volumes, effect, named_velocities
from hydroenv.fem.openings import Opening
from hydroenv.fem.operators import Operators
from hydroenv.fem.planes import FLAT, SPANWISE, Planes
from hydroenv.fem.profiles import sample
from hydroenv.fem.scalars import Scalar
from hydroenv.fem.signals import smooth_noise, users_signal
from hydroenv.fem.spanwise import spanwise_velocity
from hydroenv.fem.spring_coupling import ACROSS, SpringCoupling, spring_coupling_of
from hydroenv.geometry.mesh import MeshSource
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.cache import digest, rounded
from hydroenv.spec.flow import Flow, longest_step, settling_time
from hydroenv.spec.meshing import triangulate

SCALARS = (heat.temperature,)
"""Each gives a field that a flow carries, or None if it has none such."""


class FlowRate(NamedTuple):
    """The variable "drive" is the uniform force that holds the velocity's integral along
    `direction` at `integral`."""

    direction: np.ndarray
    integral: float


@dataclass(frozen=True, eq=False)
class Physics:
    """The Navier-Stokes equations with their scalars, boundary conditions and inputs.

    Attributes:
        inflow: [node, 2] the prescribed velocity while every input is 0.
        force: [node, 2] the steady one.
        mount: That of a body which moves.
        balanced: Whether the controls' targets have no net effect: see `balance.py`.
        noises: The inputs that belong to the uncontrolled flow.
        max_dt, settling_time: The shortest and the longest time scale of its simulation.
        homogeneous: Whether it is the same all along its first period.
        patterns: [node, 2] velocities from which it goes to each of its attractors; in a span,
            [node, 3, plane].
        span: The planes of a flow in three dimensions, whose last scalar is then w. All other
            arrays here are those of one plane, and each control is there once for every segment.
    """

    boundary: Boundary
    operators: Operators
    reynolds: float
    reynolds_length: float
    inflow: np.ndarray
    force: np.ndarray
    flow_rate: FlowRate | None
    spring_coupling: SpringCoupling | None
    scalars: tuple[Scalar, ...]
    controls: tuple[Control, ...]
    balanced: bool
    noises: tuple[Forcing, ...]
    disturbances: tuple[Forcing, ...]
    max_dt: float
    settling_time: float
    homogeneous: bool
    patterns: tuple[np.ndarray, ...]
    span: Planes = FLAT

    @classmethod
    def of(cls, flow: Flow, source: MeshSource, reynolds: float | None = None) -> Self:
        mesh = triangulate(flow, source)
        boundary = Boundary(mesh, flow.inflow, flow.walls, flow.slip)
        scalars = tuple(filter(None, (scalar_of(flow, mesh) for scalar_of in SCALARS)))
        span = Planes.of(flow.span)
        physics = cls(
            boundary=boundary,
            operators=Operators(mesh, boundary.anchor),
            reynolds=float(reynolds or flow.reynolds),
            reynolds_length=float(flow.reynolds_length),
            inflow=(inflow := _inflow(flow, boundary)),
            force=_force(flow, boundary, scalars),
            flow_rate=_flow_rate(flow, mesh),
            spring_coupling=spring_coupling_of(flow, boundary, inflow),
            scalars=scalars,
            controls=tuple(
                Control(*effect(boundary, each), float(each.limit), float(each.lag))
                for each in flow.actuators
            ),
            balanced=bool(flow.balanced),
            noises=_noises(flow, mesh),
            disturbances=tuple(
                Forcing(*effect(boundary, each), users_signal(each.signal, number))
                for number, each in enumerate(flow.disturbances)
            ),
            max_dt=longest_step(flow),
            settling_time=settling_time(flow),
            homogeneous=bool(flow.homogeneous),
            patterns=tuple(span.sample_pattern(each, mesh.nodes) for each in flow.patterns),
        )
        moves = np.array([control.limit * control.velocity for control in physics.controls])
        if physics.balanced:
            moves = without_net_effect(moves.T, physics.balance_weights).T
        check_volumes(boundary, {"its inflow": physics.inflow})
        check_volumes(boundary, named_velocities(flow.actuators, list(moves)))
        gusts = [each.velocity for each in physics.disturbances]
        check_volumes(boundary, named_velocities(flow.disturbances, gusts))
        return physics.extruded(span) if span else physics

    def extruded(self, span: Planes) -> Self:
        scalars = *self.scalars, spanwise_velocity(self.boundary, span)
        return replace(self, span=span, scalars=scalars)

    @cached_property
    def section(self) -> Self:
        """The two-dimensional flow that a span extrudes."""
        scalars = tuple(scalar for scalar in self.scalars if scalar.name != SPANWISE)
        return replace(self, span=FLAT, scalars=scalars, patterns=()) if self.span else self

    @cached_property
    def plane(self) -> Self:
        """One plane of a span by itself, with its w: what measurements are made on."""
        return replace(self, span=FLAT) if self.span else self

    def at(self, reynolds: float) -> Self:
        return replace(self, reynolds=float(reynolds))

    def left_alone(self) -> Self:
        """Without actuators and disturbances: the flow to which the starts belong."""
        return replace(self, controls=(), disturbances=())

    def rate(self, fields: Fields | dict[str, np.ndarray], base_flow: np.ndarray) -> float:
        """That of the fastest explicit term. Times dt, it is the CFL number; NaN if a field is."""
        rates = [scalar.rate(fields[scalar.name]) for scalar in self.scalars]
        each = self.span.in_each_plane
        frame = fields["body_velocity"] * each(ACROSS) if self.spring_coupling else 0
        carrier = fields["velocity"] - frame
        crossing = self.mesh.crossing_rate(carrier - each(base_flow))
        entering = self.any_opening.explicit_rate(carrier, base_flow)
        return self.span.overall_rate(np.array([crossing, entering, *rates]))

    @property
    def diffusivities(self) -> list[float]:
        """That of each transported variable."""
        return [self.viscosity, *(self.viscosity / scalar.prandtl for scalar in self.scalars)]

    @property
    def damping(self) -> float:
        """The fastest explicit decay: that of the shortest wave along a span."""
        return max(self.diffusivities) * self.span.wavenumbers[-1] ** 2

    def prescribed(self, name: str, inputs: Any = ()) -> np.ndarray:
        """A transported variable on the boundary, at some values of the first inputs."""
        values = ({s.name: s.values for s in self.scalars} | {"velocity": self.inflow})[name]
        if len(inputs):
            inputs = self.span.spread(np.asarray(inputs), len(inputs) - self.num_actions)
        each, pairs = self.span.in_each_plane, zip(inputs, self.inputs, strict=False)
        return each(values) + sum(x * each(one.on(name, values.shape[1:])[0]) for x, one in pairs)

    @cached_property
    def buoyancy_loads(self) -> dict[str, csr_array]:
        """For each buoyant scalar, the [velocity value, node] matrix of its push on the fluid."""
        return {
            scalar.name: kron(self.operators.mass, scalar.buoyancy[:, None], format="csr")
            + outlet_load(self.boundary, scalar.buoyancy)
            for scalar in self.scalars
            if scalar.buoyancy.any()
        }

    @cached_property
    def steady_load(self) -> np.ndarray:
        """[node, 2] the push of the steady force, less the outlet's share of the stratification."""
        load = self.operators.mass @ self.force
        for scalar in self.scalars:
            ambient = stratification(self.boundary, scalar)
            load -= (outlet_load(self.boundary, scalar.buoyancy) @ ambient).reshape(-1, 2)
        return load

    def opening_of(self, scalar: Scalar) -> Opening:
        """Return the boundary through which fluid can enter where a scalar is not prescribed."""
        boundary = self.boundary
        can_open = np.isin(np.arange(len(self.mesh.facets)), boundary.outlet)
        for each in self.inputs:
            outward = np.einsum("fnd,fd->fn", each.velocity[self.mesh.facets], self.mesh.normals)
            can_open |= np.abs(outward).max(axis=1) > 1e-12
        can_open[scalar.facets] = False
        return Opening(self.mesh, [np.flatnonzero(can_open)])

    @cached_property
    def any_opening(self) -> Opening:
        """The outlet, and the opening of every scalar."""
        facets = [self.boundary.outlet, *(self.opening_of(s).facets for s in self.scalars)]
        return Opening(self.mesh, [np.unique(np.concatenate(facets))])

    def walls_velocity(self, fields: Fields, inputs: Any = ()) -> np.ndarray:
        """The prescribed velocity, with that of a body which moves."""
        each = self.span.in_each_plane
        moving = (
            fields["body_velocity"] * each(self.spring_coupling.velocity)
            if self.spring_coupling
            else 0
        )
        return self.prescribed("velocity", inputs) + moving

    @property
    def mesh(self) -> Triangulation:
        return self.boundary.mesh

    @property
    def viscosity(self) -> float:
        return self.reynolds_length / self.reynolds

    @property
    def is_closed(self) -> bool:
        """Whether no fluid leaves it."""
        return not len(self.boundary.outlet)

    @property
    def transported(self) -> list[str]:
        """The variables that have an equation of motion."""
        return ["velocity", *(scalar.name for scalar in self.scalars)]

    @property
    def motion(self) -> list[str]:
        """Those of a body that moves."""
        return (
            [variable.name for variable in self.spring_coupling.variables]
            if self.spring_coupling
            else []
        )

    @property
    def forcings(self) -> tuple[Forcing, ...]:
        return *self.noises, *self.disturbances

    @property
    def inputs(self) -> tuple[Input, ...]:
        """In the order of every array of their values."""
        return *self.controls, *self.forcings

    @property
    def segments(self) -> int:
        return self.span.segments

    @property
    def num_actions(self) -> int:
        return self.segments * len(self.controls)

    @property
    def num_inputs(self) -> int:
        return self.num_actions + len(self.forcings)

    @cached_property
    def limits(self) -> np.ndarray:
        return np.tile([control.limit for control in self.controls], self.segments)

    @cached_property
    def balance_weights(self) -> np.ndarray:
        return np.tile(balance_weights(self.boundary, self.controls), self.segments)

    @cached_property
    def lags(self) -> np.ndarray:
        return np.tile([control.lag for control in self.controls], self.segments)

    @cached_property
    def layout(self) -> Layout:
        variables = [*VARIABLES, *(v for scalar in self.scalars for v in scalar.variables)]
        variables += [Variable("drive", "domain")] * bool(self.flow_rate)
        variables += self.spring_coupling.variables if self.spring_coupling else []
        return Layout(self.mesh, len(self.boundary.nodes), tuple(variables), self.span)

    @cached_property
    def key(self) -> str:
        """Identifies the flow that is left alone, in a state or a checkpoint."""
        return self.key_on(self.mesh.key)

    @cached_property
    def solution_key(self) -> str:
        """Identifies the same on any machine, so that every task on it shares its records."""
        return self.key_on(self.mesh.rounded_key)

    def key_on(self, mesh_key: str) -> str:
        """Return the key that this flow has on a mesh with that key."""
        data = self.inflow, *(noise.force for noise in self.noises)
        parts: list[Any] = [self.boundary.given, self.boundary.slip, *map(rounded, data)]
        parts += [noise.signal.key for noise in self.noises]
        parts += ["force", rounded(self.force)] if self.force.any() else []
        parts += (
            ["flow rate", rounded(self.flow_rate.direction), rounded(self.flow_rate.integral)]
            if self.flow_rate
            else []
        )
        parts += (
            ["mount", rounded(self.spring_coupling.coefficients)] if self.spring_coupling else []
        )
        for s in self.scalars:
            parts += [s.name, s.prandtl, s.buoyancy, s.facets, rounded(s.values)]
        parts += self.span.key_parts
        return digest(mesh_key, self.viscosity, *parts)

    @cached_property
    def actuation_key(self) -> str:
        """Identifies what the controls do."""
        effects = [(control.prescribed + control.source).ravel() for control in self.controls]
        flat = np.round(np.concatenate([[], *effects]), 6) + 0.0
        is_all_velocity = all(control.variable == "velocity" for control in self.controls)
        return digest(flat.reshape(-1, *self.inflow.shape) if is_all_velocity else flat)


def _inflow(flow: Flow, boundary: Boundary) -> np.ndarray:
    mesh, inflow = boundary.mesh, np.zeros(boundary.mesh.nodes.shape)
    for label, profile in flow.inflow.items():
        nodes, points = mesh.nodes_on(mesh.boundaries[label])
        inflow[nodes] = sample(profile, points, f"The inflow on {label!r}")
    inflow[mesh.facets[boundary.facets(flow.walls)]] = 0
    return inflow


def _force(flow: Flow, boundary: Boundary, scalars: tuple[Scalar, ...]) -> np.ndarray:
    mesh = boundary.mesh
    force = sample(flow.force or (lambda x, y: (0, 0)), mesh.nodes, "The force")
    for scalar in scalars:
        force -= np.outer(stratification(boundary, scalar), scalar.buoyancy)
    return force


def _flow_rate(flow: Flow, mesh: Triangulation) -> FlowRate | None:
    if flow.flow_rate is None:
        return None
    length = np.hypot(*mesh.periods[0])
    return FlowRate(mesh.periods[0] / length, flow.flow_rate * length)


def _noises(flow: Flow, mesh: Triangulation) -> tuple[Forcing, ...]:
    if (noise := flow.noise) is None:
        return ()
    force = noise.deviation * sample(noise.profile, mesh.nodes, "The noise")
    return (Forcing("velocity", 0 * force, force, smooth_noise(float(noise.correlation_time))),)
