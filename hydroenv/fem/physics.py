"""A flow's equations on one mesh, as plain arrays. Measurements and costs are defined elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array, kron

from hydroenv.fem import keys, parts
from hydroenv.fem.balance import balance_weights
from hydroenv.fem.boundary import Boundary
from hydroenv.fem.fields import VARIABLES, Fields, FieldValues, Layout, Variable
from hydroenv.fem.hydrostatics import outlet_load, stratification
from hydroenv.fem.inlets import Ducts, ducts_of
from hydroenv.fem.inputs import Control, Forcing, Input
from hydroenv.fem.openings import Opening
from hydroenv.fem.operators import Operators
from hydroenv.fem.parts import FlowRate
from hydroenv.fem.planes import FLAT, SPANWISE, Planes
from hydroenv.fem.pressures import (
    DRIVEN_PRESSURE,
    GivenPressure,
    given_pressure,
    harmonic_extension,
)
from hydroenv.fem.scalars import Scalar
from hydroenv.fem.spanwise import spanwise_velocity
from hydroenv.fem.spring_coupling import ACROSS, SpringCoupling, spring_coupling_of
from hydroenv.geometry.mesh import MeshSource
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.properties import cached_unless_self
from hydroenv.spec.defaults import settling_time
from hydroenv.spec.flow import Flow, longest_step, reynolds_of, scales_of
from hydroenv.spec.meshing import triangulate
from hydroenv.spec.scales import UNIT_SCALES, Scales
from hydroenv.spec.scaling import scaled_flow


@dataclass(frozen=True, eq=False)
class Physics:
    """The Navier-Stokes equations with their scalars, boundary conditions and inputs.

    Attributes:
        inflow: [node, 2] the prescribed velocity while every input is 0.
        given_pressure: The pressure on the open boundaries while every input is 0.
        ducts: The ducts upstream of the pressure inlets, which hold the entering profile.
        has_driven_pressure: Whether the state holds the variable `DRIVEN_PRESSURE`. A flow whose
            inputs give pressures needs it, and its uncontrolled flow keeps the same variables.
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
    given_pressure: GivenPressure
    ducts: Ducts
    has_driven_pressure: bool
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
        span = Planes.of(flow.span)
        inflow = parts.inflow_of(flow, boundary)
        controls = parts.controls_of(flow, boundary, scales)
        disturbances = parts.disturbances_of(flow, boundary, scales)
        scalars = parts.scalars_of(flow, mesh, controls)
        parts.check_mass_conservation(flow, boundary, inflow, controls, disturbances, scales)
        driven_variables = [flow_input.variable for flow_input in (*controls, *disturbances)]
        pressure = given_pressure(flow.outlets, mesh)
        force = parts.force_of(flow, boundary, scalars)
        noises = parts.noises_of(flow, mesh)
        buoyancies = [scalar.buoyancy for scalar in scalars]
        inputs = [*controls, *noises, *disturbances]
        physics = cls(
            boundary=boundary,
            operators=Operators(mesh, boundary.anchor),
            reynolds=float(reynolds or reynolds_of(flow)),
            reynolds_length=float(flow.reynolds_length),
            inflow=inflow,
            given_pressure=pressure,
            ducts=ducts_of(boundary, pressure.values, inflow, force, buoyancies, inputs),
            has_driven_pressure="pressure" in driven_variables,
            force=force,
            flow_rate=parts.flow_rate_of(flow, mesh),
            spring_coupling=spring_coupling_of(flow, boundary, inflow),
            scalars=scalars,
            controls=controls,
            balanced=bool(flow.balanced),
            noises=noises,
            disturbances=disturbances,
            max_dt=longest_step(flow),
            settling_time=settling_time(flow, mesh, inflow),
            homogeneous=bool(flow.homogeneous),
            patterns=tuple(span.sample_pattern(pattern, mesh.nodes) for pattern in flow.patterns),
            scales=scales,
        )
        return physics.extruded(span) if span else physics

    def extruded(self, span: Planes) -> Self:
        """Return this two-dimensional flow on the planes of a span, with w as its last scalar."""
        w = spanwise_velocity(self.boundary, span)
        return replace(self, span=span, scalars=(*self.scalars, w))

    @cached_unless_self
    def section(self) -> Self:
        """The two-dimensional flow that a span extrudes."""
        if not self.span:
            return self
        scalars = tuple(scalar for scalar in self.scalars if scalar.name != SPANWISE)
        return replace(self, span=FLAT, scalars=scalars, patterns=())

    @cached_unless_self
    def plane(self) -> Self:
        """A single plane of a span, including w. Measurements are defined on this plane."""
        return replace(self, span=FLAT) if self.span else self

    def at(self, reynolds: float) -> Self:
        """Return this flow at another Reynolds number."""
        return replace(self, reynolds=float(reynolds))

    def uncontrolled_physics(self) -> Self:
        """Return the uncontrolled flow, without actuators and disturbances.

        The starts of episodes belong to that flow. It must be able to settle, so a uniform sink
        removes the `drift` of any scalar.
        """
        scalars = tuple(replace(scalar, has_sink=True) for scalar in self.scalars)
        return replace(self, controls=(), disturbances=(), scalars=scalars)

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

    def scalar_load(self, scalar: Scalar) -> np.ndarray:
        """Return [node] the load of a scalar's given fluxes, and of its sink if it has one."""
        load = self.viscosity / scalar.prandtl * scalar.flux_load
        return load - scalar.has_sink * self.drift(scalar) * self.operators.weights

    def drift(self, scalar: Scalar) -> float:
        """Return the rate at which a scalar's mean rises, if the fluxes into it cannot leave."""
        if not scalar.is_floating:
            return 0.0
        net_flux = self.viscosity / scalar.prandtl * scalar.flux_load.sum()
        return float(net_flux / self.mesh.areas.sum())

    @cached_property
    def steady_pressure_field(self) -> np.ndarray:
        """The [vertex] harmonic extension of the `given_pressure`."""
        return harmonic_extension(self.boundary, self.operators, self.given_pressure.values)

    @cached_property
    def input_pressure_fields(self) -> np.ndarray:
        """The [vertex, input] harmonic extension of the pressure that each input of 1 gives."""
        values = np.zeros((len(self.mesh.nodes), len(self.inputs)))
        for number, flow_input in enumerate(self.inputs):
            values[:, number] = flow_input.on("pressure")[0]
        return harmonic_extension(self.boundary, self.operators, values)

    def jet_slots(self, scalar: Scalar) -> dict[float, np.ndarray]:
        """Return the facets through which jets blow in each given value of a scalar."""
        slots: dict[float, np.ndarray] = {}
        for control in self.controls:
            jet = control.jet
            if jet and jet.scalar == scalar.name:
                slots[jet.value] = np.union1d(slots.get(jet.value, jet.facets), jet.facets)
        return slots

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
        if self.has_driven_pressure:
            variables.append(DRIVEN_PRESSURE)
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
        return keys.uncontrolled_key(self, mesh_key)

    @cached_property
    def actuation_key(self) -> str:
        """The key that identifies the controls' effects on the flow."""
        return keys.actuation_key(self.controls, len(self.mesh.nodes))
