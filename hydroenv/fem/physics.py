"""A flow's equations on one mesh, as plain arrays. Measurements and costs are defined elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, kron

from hydroenv.fem import heat
from hydroenv.fem.balance import balance_weights, without_net_effect
from hydroenv.fem.boundary import Boundary
from hydroenv.fem.fields import VARIABLES, Fields, FieldValues, Layout, Variable
from hydroenv.fem.hydrostatics import outlet_load, stratification
from hydroenv.fem.inputs import (
    Control,
    Forcing,
    Input,
    check_volumes,
    discretise_input,
    named_velocities,
)
from hydroenv.fem.openings import Opening
from hydroenv.fem.operators import Operators
from hydroenv.fem.planes import FLAT, SPANWISE, Planes
from hydroenv.fem.profiles import sample
from hydroenv.fem.scalars import Scalar
from hydroenv.fem.signals import smooth_noise, user_signal
from hydroenv.fem.spanwise import spanwise_velocity
from hydroenv.fem.spring_coupling import ACROSS, SpringCoupling, spring_coupling_of
from hydroenv.geometry.mesh import MeshSource
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.cache import digest, rounded
from hydroenv.spec.defaults import settling_time
from hydroenv.spec.flow import Flow, longest_step, reynolds_of, scales_of
from hydroenv.spec.meshing import triangulate
from hydroenv.spec.scales import UNIT_SCALES, Scales
from hydroenv.spec.scaling import scaled_flow

SCALARS = (heat.temperature,)
"""One function for each kind of scalar. It returns a flow's `Scalar`, or None if there is none."""


class FlowRate(NamedTuple):
    """A prescribed flow rate: the velocity's integral along `direction` equals `integral`.

    The variable "drive" is the uniform force that maintains the flow rate.
    """

    direction: np.ndarray
    integral: float


@dataclass(frozen=True, eq=False)
class Physics:
    """The Navier-Stokes equations with their scalars, boundary conditions and inputs.

    Attributes:
        inflow: [node, 2] the prescribed velocity while every input is 0.
        force: [node, 2] the steady body force.
        spring_coupling: The spring of a body that moves, or None.
        balanced: Whether the controls' targets have no net effect: see `balance.py`.
        noises: The inputs that belong to the uncontrolled flow.
        max_dt: The longest time step, which is the simulation's shortest time scale.
        settling_time: The simulation's longest time scale.
        homogeneous: Whether the flow is the same all along its first periodic direction.
        patterns: For each attractor, a [node, 2] velocity that leads to it. In a span, the shape is
            [node, 3, plane].
        span: The planes of a flow in three dimensions. The last scalar is then w. All other arrays
            here describe one plane, and each control acts once in every segment.
        scales: The user's reference length and speed, both of which are 1 in all values here.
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
    scales: Scales = UNIT_SCALES

    @classmethod
    def of(cls, flow: Flow, source: MeshSource, reynolds: float | None = None) -> Self:
        """Discretise a flow on a mesh in scaled units, by default at its own Reynolds number."""
        mesh = triangulate(flow, source)
        scales = scales_of(flow)
        flow = scaled_flow(flow)
        boundary = Boundary(mesh, flow.inflow, flow.walls, flow.slip)
        scalars = _scalars(flow, mesh)
        span = Planes.of(flow.span)
        inflow = _inflow(flow, boundary)
        physics = cls(
            boundary=boundary,
            operators=Operators(mesh, boundary.anchor),
            reynolds=float(reynolds or reynolds_of(flow)),
            reynolds_length=float(flow.reynolds_length),
            inflow=inflow,
            force=_force(flow, boundary, scalars),
            flow_rate=_flow_rate(flow, mesh),
            spring_coupling=spring_coupling_of(flow, boundary, inflow),
            scalars=scalars,
            controls=_controls(flow, boundary),
            balanced=bool(flow.balanced),
            noises=_noises(flow, mesh),
            disturbances=_disturbances(flow, boundary, scales),
            max_dt=longest_step(flow),
            settling_time=settling_time(flow, mesh, inflow),
            homogeneous=bool(flow.homogeneous),
            patterns=tuple(span.sample_pattern(pattern, mesh.nodes) for pattern in flow.patterns),
            scales=scales,
        )
        _check_mass_conservation(flow, physics)
        return physics.extruded(span) if span else physics

    def extruded(self, span: Planes) -> Self:
        """Return this two-dimensional flow on the planes of a span, with w as its last scalar."""
        w = spanwise_velocity(self.boundary, span)
        return replace(self, span=span, scalars=(*self.scalars, w))

    @cached_property
    def section(self) -> Self:
        """The two-dimensional flow that a span extrudes."""
        if not self.span:
            return self
        scalars = tuple(scalar for scalar in self.scalars if scalar.name != SPANWISE)
        return replace(self, span=FLAT, scalars=scalars, patterns=())

    @cached_property
    def plane(self) -> Self:
        """A single plane of a span, including w. Measurements are defined on this plane."""
        return replace(self, span=FLAT) if self.span else self

    def at(self, reynolds: float) -> Self:
        """Return this flow at another Reynolds number."""
        return replace(self, reynolds=float(reynolds))

    def uncontrolled_physics(self) -> Self:
        """Return the uncontrolled flow, without actuators and disturbances.

        The starts of episodes belong to that flow.
        """
        return replace(self, controls=(), disturbances=())

    def rate(self, fields: FieldValues, base_flow: np.ndarray) -> float:
        """Return the rate of the fastest explicit term. Multiplied by dt, this is the CFL number.

        The rate is NaN if a field holds a NaN.
        """
        in_each_plane = self.span.in_each_plane
        scalar_rates = [scalar.rate(fields[scalar.name]) for scalar in self.scalars]
        mesh_velocity = (
            fields["body_velocity"] * in_each_plane(ACROSS) if self.spring_coupling else 0
        )
        relative_velocity = fields["velocity"] - mesh_velocity
        convection_rate = self.mesh.crossing_rate(relative_velocity - in_each_plane(base_flow))
        opening_rate = self.any_opening.explicit_rate(relative_velocity, base_flow)
        return self.span.overall_rate(np.array([convection_rate, opening_rate, *scalar_rates]))

    @property
    def diffusivities(self) -> list[float]:
        """The diffusivity of each transported variable, starting with the viscosity."""
        return [self.viscosity, *(self.viscosity / scalar.prandtl for scalar in self.scalars)]

    @property
    def damping(self) -> float:
        """The fastest explicit decay rate, at which the shortest wave along a span diffuses."""
        return max(self.diffusivities) * self.span.wavenumbers[-1] ** 2

    def prescribed(self, name: str, inputs: Sequence[float] | np.ndarray = ()) -> np.ndarray:
        """Return [node, ...] the prescribed boundary values of a transported variable.

        Args:
            name: The variable's name.
            inputs: The values of the first inputs. The remaining inputs are 0.
        """
        by_name = {scalar.name: scalar.values for scalar in self.scalars}
        by_name["velocity"] = self.inflow
        steady_values = by_name[name]
        if len(inputs):
            num_forcings = len(inputs) - self.num_actions
            inputs = self.span.spread(np.asarray(inputs), num_forcings)

        in_each_plane = self.span.in_each_plane
        components = steady_values.shape[1:]
        from_inputs = sum(
            value * in_each_plane(flow_input.on(name, components)[0])
            for value, flow_input in zip(inputs, self.inputs, strict=False)
        )
        return in_each_plane(steady_values) + from_inputs

    @cached_property
    def buoyancy_loads(self) -> dict[str, csr_array]:
        """The [velocity value, node] matrix of each buoyant scalar's force on the fluid."""
        loads = {}
        for scalar in self.scalars:
            if scalar.buoyancy.any():
                in_fluid = kron(self.operators.mass, scalar.buoyancy[:, None], format="csr")
                loads[scalar.name] = in_fluid + outlet_load(self.boundary, scalar.buoyancy)
        return loads

    @cached_property
    def steady_load(self) -> np.ndarray:
        """The [node, 2] load of the steady force, minus the stratification's load on the outlet."""
        load = self.operators.mass @ self.force
        for scalar in self.scalars:
            ambient = stratification(self.boundary, scalar)
            load -= (outlet_load(self.boundary, scalar.buoyancy) @ ambient).reshape(-1, 2)
        return load

    def opening_of(self, scalar: Scalar) -> Opening:
        """Return the boundary through which fluid can enter where a scalar is not prescribed."""
        mesh = self.mesh
        is_open = np.isin(np.arange(len(mesh.facets)), self.boundary.outlet)
        for flow_input in self.inputs:
            outward = np.einsum("fnd,fd->fn", flow_input.velocity[mesh.facets], mesh.normals)
            is_open |= np.abs(outward).max(axis=1) > 1e-12
        is_open[scalar.facets] = False
        return Opening(mesh, [np.flatnonzero(is_open)])

    @cached_property
    def any_opening(self) -> Opening:
        """The union of the outlet and every scalar's opening."""
        scalar_openings = [self.opening_of(scalar).facets for scalar in self.scalars]
        facets = np.unique(np.concatenate([self.boundary.outlet, *scalar_openings]))
        return Opening(self.mesh, [facets])

    def walls_velocity(
        self, fields: Fields, inputs: Sequence[float] | np.ndarray = ()
    ) -> np.ndarray:
        """Return the `prescribed` velocity, plus the velocity of any body on a spring."""
        body_motion: np.ndarray | int = 0
        if self.spring_coupling:
            per_unit_velocity = self.span.in_each_plane(self.spring_coupling.velocity)
            body_motion = fields["body_velocity"] * per_unit_velocity
        return self.prescribed("velocity", inputs) + body_motion

    @property
    def mesh(self) -> Triangulation:
        """The mesh of one plane."""
        return self.boundary.mesh

    @property
    def viscosity(self) -> float:
        """The kinematic viscosity."""
        return self.reynolds_length / self.reynolds

    @property
    def is_closed(self) -> bool:
        """Whether the flow has no outlet."""
        return not len(self.boundary.outlet)

    @property
    def transported(self) -> list[str]:
        """The names of the fields that have a transport equation: the velocity and the scalars."""
        return ["velocity", *(scalar.name for scalar in self.scalars)]

    @property
    def motion(self) -> list[str]:
        """The names of the variables of a body on a spring. Without one, the list is empty."""
        if not self.spring_coupling:
            return []
        return [variable.name for variable in self.spring_coupling.variables]

    @property
    def forcings(self) -> tuple[Forcing, ...]:
        """The inputs that follow a signal: the noises, and then the disturbances."""
        return *self.noises, *self.disturbances

    @property
    def inputs(self) -> tuple[Input, ...]:
        """The controls and then the forcings. Every array of input values has this order."""
        return *self.controls, *self.forcings

    @property
    def segments(self) -> int:
        """The number of segments of each actuator along the span, which is 1 without a span."""
        return self.span.segments

    @property
    def num_actions(self) -> int:
        """The length of an action: one entry for each control in each segment."""
        return self.segments * len(self.controls)

    @property
    def num_inputs(self) -> int:
        """The length of an array of input values: the actions, and then the forcings."""
        return self.num_actions + len(self.forcings)

    @cached_property
    def limits(self) -> np.ndarray:
        """The control's limit for each entry of an action."""
        return np.tile([control.limit for control in self.controls], self.segments)

    @cached_property
    def balance_weights(self) -> np.ndarray:
        """The relative net effect of each entry of an action: see `balance.py`."""
        return np.tile(balance_weights(self.boundary, self.controls), self.segments)

    @cached_property
    def lags(self) -> np.ndarray:
        """The control's lag for each entry of an action."""
        return np.tile([control.lag for control in self.controls], self.segments)

    @cached_property
    def layout(self) -> Layout:
        """The layout of this flow's `Fields`."""
        variables: list[Variable] = list(VARIABLES)
        for scalar in self.scalars:
            variables.extend(scalar.variables)
        if self.flow_rate:
            variables.append(Variable("drive", "domain"))
        if self.spring_coupling:
            variables.extend(self.spring_coupling.variables)
        return Layout(self.mesh, len(self.boundary.nodes), tuple(variables), self.span, self.scales)

    @cached_property
    def key(self) -> str:
        """The key that identifies the uncontrolled flow in a state or a checkpoint."""
        return self.key_on(self.mesh.key)

    @cached_property
    def solution_key(self) -> str:
        """The key of the uncontrolled flow's cached solutions, which all its tasks share.

        The key is the same on every machine.
        """
        return self.key_on(self.mesh.rounded_key)

    def key_on(self, mesh_key: str) -> str:
        """Return the key of the uncontrolled flow on the mesh that has the key `mesh_key`."""
        parts: list[np.ndarray | str | float] = [self.boundary.given, self.boundary.slip]
        parts.append(rounded(self.inflow))
        parts += [rounded(noise.force) for noise in self.noises]
        parts += [noise.signal.key for noise in self.noises]
        if self.force.any():
            parts += ["force", rounded(self.force)]
        if self.flow_rate:
            direction, integral = self.flow_rate
            parts += ["flow rate", rounded(direction), rounded(integral)]
        if self.spring_coupling:
            # Stored keys depend on the word "mount".
            parts += ["mount", rounded(self.spring_coupling.coefficients)]
        for scalar in self.scalars:
            parts += [scalar.name, scalar.prandtl, scalar.buoyancy]
            parts += [scalar.facets, rounded(scalar.values)]
        parts += self.span.key_parts
        return digest(mesh_key, self.viscosity, *parts)

    @cached_property
    def actuation_key(self) -> str:
        """The key that identifies the controls' effects on the flow."""
        effects = [(control.prescribed + control.source).ravel() for control in self.controls]
        values = np.round(np.concatenate([[], *effects]), 6) + 0.0  # Adding 0 turns -0.0 into 0.0.
        if all(control.variable == "velocity" for control in self.controls):
            values = values.reshape(-1, *self.inflow.shape)
        return digest(values)


def _scalars(flow: Flow, mesh: Triangulation) -> tuple[Scalar, ...]:
    candidates = [scalar_of(flow, mesh) for scalar_of in SCALARS]
    return tuple(scalar for scalar in candidates if scalar is not None)


def _inflow(flow: Flow, boundary: Boundary) -> np.ndarray:
    """Return [node, 2] the inflows' velocity. It is 0 at a node that also lies on a wall."""
    mesh = boundary.mesh
    inflow = np.zeros(mesh.nodes.shape)
    for label, profile in flow.inflow.items():
        nodes, points = mesh.nodes_on(mesh.boundaries[label])
        inflow[nodes] = sample(profile, points, f"The inflow on {label!r}")
    wall_nodes = mesh.facets[boundary.facets(flow.walls)]
    inflow[wall_nodes] = 0
    return inflow


def _force(flow: Flow, boundary: Boundary, scalars: tuple[Scalar, ...]) -> np.ndarray:
    """Return [node, 2] the steady body force, minus the ambient stratification's buoyancy."""
    profile = flow.force or (lambda x, y: (0, 0))
    force = sample(profile, boundary.mesh.nodes, "The force")
    for scalar in scalars:
        force -= np.outer(stratification(boundary, scalar), scalar.buoyancy)
    return force


def _flow_rate(flow: Flow, mesh: Triangulation) -> FlowRate | None:
    if flow.flow_rate is None:
        return None
    period = mesh.periods[0]
    length = np.hypot(*period)
    return FlowRate(direction=period / length, integral=flow.flow_rate * length)


def _controls(flow: Flow, boundary: Boundary) -> tuple[Control, ...]:
    controls = []
    for actuator in flow.actuators:
        effect = discretise_input(boundary, actuator)
        controls.append(Control(*effect, limit=float(actuator.limit), lag=float(actuator.lag)))
    return tuple(controls)


def _noises(flow: Flow, mesh: Triangulation) -> tuple[Forcing, ...]:
    noise = flow.noise
    if noise is None:
        return ()
    force = noise.deviation * sample(noise.profile, mesh.nodes, "The noise")
    signal = smooth_noise(float(noise.correlation_time))
    return (Forcing("velocity", prescribed=0 * force, source=force, signal=signal),)


def _disturbances(flow: Flow, boundary: Boundary, scales: Scales) -> tuple[Forcing, ...]:
    forcings = []
    for stream, disturbance in enumerate(flow.disturbances):
        effect = discretise_input(boundary, disturbance)
        signal = user_signal(disturbance.signal, stream, scales.time)
        forcings.append(Forcing(*effect, signal=signal))
    return tuple(forcings)


def _check_mass_conservation(flow: Flow, physics: Physics) -> None:
    """Check that no inflow, actuator or disturbance adds volume to a flow without an outlet."""
    actuator_velocities = np.array(
        [control.limit * control.velocity for control in physics.controls]
    )
    if physics.balanced:
        actuator_velocities = without_net_effect(actuator_velocities.T, physics.balance_weights).T
    disturbance_velocities = [disturbance.velocity for disturbance in physics.disturbances]
    check_volumes(physics.boundary, {"its inflow": physics.inflow})
    check_volumes(physics.boundary, named_velocities(flow.actuators, list(actuator_velocities)))
    check_volumes(physics.boundary, named_velocities(flow.disturbances, disturbance_velocities))
