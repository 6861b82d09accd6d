"""One step of the scheme, written out as operations."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron
from scipy.sparse.linalg import spsolve

from hydroenv.fem.fields import LEVELS
from hydroenv.fem.momentum import step_matrix
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.fem.quadratics import Misfit
from hydroenv.fem.readout import Readout
from hydroenv.stepping.ipcs import BDF2, CHI
from hydroenv.stepping.program.drive import Drive
from hydroenv.stepping.program.ducts import DuctTerm
from hydroenv.stepping.program.factors import DROP_TOLERANCE, sweeps
from hydroenv.stepping.program.motion import Motion
from hydroenv.stepping.program.operations import Blend, Operation, Product, Reading, Residual, Rows
from hydroenv.stepping.program.pressures import follow_given_pressures
from hydroenv.stepping.program.regions import order_with_joining_last
from hydroenv.stepping.program.slots import Slots
from hydroenv.stepping.program.spanwise import Spanwise
from hydroenv.stepping.program.transport import Transport

_NEGLIGIBLE_FORCE = 1e-15  # An input's force is left out where it is weaker than this.


class Program:
    """The operations of one step, in four stages: `predict`, `solve`, `correct` and `amend`.

    Only `solve` and `amend` depend on dt. So environments with different substep counts can share
    the lanes, and the work of the other stages. The operations of `read` evaluate the readout.

    The momentum equation is solved for the correction `u - u*` to the extrapolated velocity u*.
    Its right-hand side is then the ordinary Navier-Stokes residual at u*, which one pass over the
    cells gives. The base flow appears only in the matrix and where fluid enters.

    An argument `turn` is the position of the history's ring: see `Slots`.

    Attributes:
        slots: The layout of the work array.
        readings: The slots into which `read` puts the readings.
    """

    def __init__(
        self, physics: Physics, readout: Readout, base_flow: np.ndarray, dtype: np.dtype
    ) -> None:
        slots = Slots(physics, dtype)
        self.slots = slots
        self._viscosity = physics.viscosity
        self._readout = readout
        self._acceleration = slots.take(len(slots.order["velocity"]))
        self._correction = slots.take(len(slots.order["velocity"]))
        self._p_star = slots.take(len(slots.order["pressure"]))
        self._div_u = slots.take(len(slots.order["pressure"]))
        self.readings = slots.take(readout.size)
        misfits = [form for form in readout.quadratics if isinstance(form, Misfit)]
        self._differences = {misfit: slots.take(len(misfit.targets)) for misfit in misfits}

        self._scalars = {
            scalar.name: Transport(physics, scalar, base_flow, slots) for scalar in physics.scalars
        }
        flow_rate = physics.flow_rate
        self._drive = Drive(flow_rate, physics.operators.weights, slots) if flow_rate else None
        self._ducts = DuctTerm(physics, slots) if physics.ducts else None
        self._motion = Motion(physics, base_flow, slots) if physics.spring_coupling else None
        self._span = Spanwise(physics, slots) if physics.span else None
        self._mean_psi = slots.take(1)

        self._set_up_momentum(physics, base_flow)
        self._set_up_loads(physics)
        self._set_up_projection(physics)
        self._follow_given_pressures = follow_given_pressures(physics, slots)

    def _set_up_momentum(self, physics: Physics, base_flow: np.ndarray) -> None:
        """Put the momentum equation's matrices and boundary values into the order of the slots."""
        boundary = physics.boundary
        nodes = physics.operators.node_order
        unknowns = self.slots.order["velocity"]
        self._mass = _on_both_components(physics.operators.mass[nodes][:, nodes])
        self._implicit_terms = step_matrix(physics, base_flow, 0)[unknowns][:, unknowns]
        self._base_flow_along_outlet = boundary.opening.tangential_speed(base_flow)

        self._onto_prescribed = boundary.projection[unknowns][:, unknowns]
        boundary_nodes = np.argsort(nodes)[boundary.nodes]
        self._to_boundary = _on_both_components(eye_array(len(nodes), format="csr")[boundary_nodes])
        self._inflow = physics.inflow.reshape(-1, 1)[unknowns]
        velocities = [flow_input.velocity for flow_input in physics.inputs]
        self._input_velocities = _as_columns(velocities, unknowns)

    def _set_up_loads(self, physics: Physics) -> None:
        """Build the matrices that give the momentum equation's loads from their sources' slots."""
        slots = self.slots
        nodes = physics.operators.node_order
        unknowns = slots.order["velocity"]
        forces = _as_columns([flow_input.force for flow_input in physics.inputs], unknowns)
        force_loads = self._mass @ np.where(abs(forces) > _NEGLIGIBLE_FORCE, forces, 0)
        self._pressure_loads = {
            slots.inputs: _as_columns([flow_input.load for flow_input in physics.inputs], unknowns),
            slots.one: _as_columns([physics.given_pressure.load], unknowns),
        }
        steady_load = _as_columns([physics.steady_load], unknowns)
        self._loads = {
            slots.inputs: force_loads + self._pressure_loads[slots.inputs],
            slots.one: steady_load + self._pressure_loads[slots.one],
        }
        if self._drive:
            self._loads[self._drive.slot] = self._drive.load[:, None]
        self._buoyancy_loads = {
            name: load[unknowns][:, nodes] for name, load in physics.buoyancy_loads.items()
        }

    def _set_up_projection(self, physics: Physics) -> None:
        """Build the matrices of the pressure correction, and factor its Poisson equation."""
        operators = physics.operators
        vertices = self.slots.order["pressure"]
        regions = self.slots.regions["vertices"]
        lumped_mass = operators.lumped_mass[vertices]
        weak_divergence = operators.divergence[vertices][:, self.slots.order["velocity"]]
        self._pressure_forces = self._to_boundary @ weak_divergence.T
        divergence = diags_array(1 / lumped_mass) @ weak_divergence
        self._divergence = Rows.of(divergence, order_with_joining_last(regions), regions)
        poisson = diags_array(-1 / lumped_mass) @ operators.poisson[vertices][:, vertices]
        self._poisson_sweeps = () if self._span else sweeps(poisson, 0, regions)
        has_zero_mean = physics.boundary.has_zero_mean_pressure
        self._mean_weights = lumped_mass[None] / lumped_mass.sum() if has_zero_mean else None

    def predict(self, turn: int) -> list[Operation]:
        """Return the operations that extrapolate the fields and build the right-hand sides."""
        operations = [
            *self._follow_given_pressures,
            *self._extrapolate(turn),
            *self._residuals(turn),
        ]
        for scalar in self._scalars.values():
            operations += scalar.add_sources_and_boundaries(turn)
        return [*operations, *self._add_loads(turn), *self._impose_boundary_velocity(turn)]

    def solve(self, dt: float) -> list[Operation]:
        """Return the operations that find the corrections of the velocity and of the scalars.

        They change only the lanes with this dt. This method factors matrices.
        """
        slots = self.slots
        correction = self._correction
        reaction = slots.of("reaction")
        matrix = BDF2[0] / dt * self._mass + self._implicit_terms
        onto_free = eye_array(len(correction)) - self._onto_prescribed
        system = csr_array(onto_free @ matrix + self._onto_prescribed)
        factors = sweeps(system, DROP_TOLERANCE[slots.dtype.name], slots.regions["nodes"])

        def response_to(load: np.ndarray) -> np.ndarray:
            return spsolve(system, load - self._onto_prescribed @ load)

        operations: list[Operation] = [
            Product(correction, sweep, correction, dt) for sweep in factors
        ]
        if self._ducts:
            operations += self._ducts.solve(dt, correction, system, csr_array(onto_free))
        reaction_terms = {
            reaction: eye_array(len(reaction)),
            correction: -self._to_boundary @ matrix,
        }
        if self._drive:
            drive_operations, drive_increment = self._drive.solve(dt, correction, response_to)
            operations += drive_operations
            reaction_terms[drive_increment] = self._to_boundary @ self._drive.load[:, None]
        operations += slots.sum(reaction, reaction_terms, dt=dt)
        for scalar in self._scalars.values():
            operations += scalar.solve(dt)
        return operations

    def correct(self, turn: int) -> list[Operation]:
        """Return the operations that add the corrections, and update the pressure and reaction."""
        slots = self.slots
        u = slots.history("velocity", turn)[-1]
        psi = slots.history("potential", turn)[-1]
        p = slots.of("pressure")
        reaction = slots.of("reaction")
        # p += 3/2 psi / dt - chi nu div u
        pressure_update = Blend(
            [p], [p, psi, self._div_u], fixed=(1, 0, -CHI * self._viscosity), timed=(0, BDF2[0], 0)
        )
        # So far the reaction is that at the pressure p*.
        reaction_terms = {
            reaction: eye_array(len(reaction)),
            p: self._pressure_forces,
            self._p_star: -self._pressure_forces,
        }
        # Where a wall meets an open boundary, the reaction includes the node's share of both.
        for source, load in self._pressure_loads.items():
            reaction_terms[source] = -self._to_boundary @ load
        return [
            Blend([u], [u, self._correction], fixed=(1, 1)),
            *(scalar.correct(turn) for scalar in self._scalars.values()),
            Product(self._div_u, self._divergence, u),
            *self._project(turn, psi),
            *self._remove_mean(psi),
            pressure_update,
            *slots.sum(reaction, reaction_terms),
        ]

    def amend(self, dt: float) -> list[list[Operation]]:
        """Return for each turn the operations that end a step by coupling a body on a spring.

        They change only the lanes with this dt. A flow without such a body has none.
        """
        return self._motion.amend(dt) if self._motion else [[]] * LEVELS

    def carrier(self, turn: int) -> tuple[list[Operation], range]:
        """Return the operations that find the convecting velocity, and the slots that then hold it.

        The convecting velocity is the velocity relative to the mesh, after `turn` steps.
        """
        if self._motion:
            return self._motion.find_relative_velocity(turn), self._motion.relative_velocity
        return [], self.slots.history("velocity", turn)[0]

    def read(self, turn: int) -> list[Operation]:
        """Return the operations that evaluate the readout, after `turn` steps."""
        slots = self.slots
        rows = self._readout.rows
        places = slots.places[turn]
        u = slots.history("velocity", turn)[0]
        first = rows.shape[0]  # The first quadratic reading follows the linear ones.

        def on_slots(matrix: csr_array) -> dict[range, csr_array]:
            entries = (matrix.data, places[matrix.indices], matrix.indptr)
            return {range(len(places)): csr_array(entries, shape=matrix.shape)}

        operations: list[Operation] = [*slots.sum(self.readings[:first], on_slots(rows))]
        for form in self._readout.quadratics:
            if isinstance(form, Misfit):
                scalar = self._differences[form]
                terms = on_slots(form.rows) | {slots.one: -form.targets[:, None]}
                operations += slots.sum(scalar, terms)
            else:
                scalar = slots.history(getattr(form, "scalar", "velocity"), turn)[0]
            operations.append(Reading(self.readings[first : first + form.size], form, u, scalar))
            first += form.size
        return operations

    def _extrapolate(self, turn: int) -> list[Operation]:
        """Return the operations that find u*, p* and the extrapolations of the other variables."""
        slots = self.slots
        velocity_levels = slots.history("velocity", turn)
        operations: list[Operation] = [slots.extrapolation(velocity_levels, self._acceleration)]
        operations += [scalar.extrapolate(turn) for scalar in self._scalars.values()]
        if self._drive:
            operations += self._drive.predict(velocity_levels[-1])
        if self._ducts:
            operations += self._ducts.predict(velocity_levels[-1], self._acceleration)
        if self._motion:
            operations += self._motion.predict(turn)
        # p* = p + (2 psi0 - 1/2 psi1) / dt
        psi0, psi1, _ = slots.history("potential", turn)
        sources = [slots.of("pressure"), psi0, psi1]
        operations.append(
            Blend([self._p_star], sources, fixed=(1, 0, 0), timed=(0, -BDF2[1], -BDF2[2]))
        )
        return operations

    def _residuals(self, turn: int) -> list[Operation]:
        """Return the operations that put minus each equation's residual into its correction."""
        scalars = self._scalars.values()
        u_star = self.slots.history("velocity", turn)[-1]
        convecting_velocity = self._motion.relative_velocity if self._motion else u_star
        operations: list[Operation] = []
        if self._span:
            w_time_derivative = self._scalars[SPANWISE].time_derivative
            operations += self._span.add_pressure_gradient(self._p_star, w_time_derivative)
        operations.append(
            Residual(
                target=self._correction,
                velocity=convecting_velocity,
                acceleration=self._acceleration,
                pressure=self._p_star,
                ambient=self._base_flow_along_outlet,
            )
        )
        operations += [scalar.residual(turn, convecting_velocity) for scalar in scalars]
        if self._span:
            residuals = [self._correction, *(scalar.correction for scalar in scalars)]
            operations += self._span.add_coupling_terms(turn, residuals)
        return operations

    def _add_loads(self, turn: int) -> list[Product]:
        """Return the operation that adds all loads to the momentum's right-hand side."""
        loads = self._loads.copy()
        for name, load in self._buoyancy_loads.items():
            extrapolated_scalar = self.slots.history(name, turn)[-1]
            loads[extrapolated_scalar] = load
        row_sizes = sum(abs(load).sum(axis=1) for load in loads.values())
        terms = loads | {self._correction: eye_array(len(self._correction))}
        return self.slots.sum(self._correction, terms, rows=np.flatnonzero(row_sizes))

    def _impose_boundary_velocity(self, turn: int) -> list[Product]:
        """Return the operations that put the boundary conditions into the right-hand side.

        The boundary's rows are first saved as the reaction. In each prescribed direction, the
        equation is then replaced by: correction = boundary velocity - u*. A free direction, as
        along a slip wall, gets its right-hand side back from the reaction.
        """
        slots = self.slots
        correction = self._correction
        reaction = slots.of("reaction")
        u_star = slots.history("velocity", turn)[-1]
        onto_free = eye_array(len(correction)) - self._onto_prescribed
        terms = {
            u_star: -self._onto_prescribed,
            slots.one: self._inflow,
            slots.inputs: self._input_velocities,
            reaction: onto_free @ self._to_boundary.T,
        }
        if self._motion:
            terms[slots.history("body_velocity", turn)[-1]] = self._motion.wall_velocity
        prescribed_rows = np.flatnonzero(self._onto_prescribed.diagonal())
        return [
            *slots.sum(reaction, {correction: self._to_boundary}),
            *slots.sum(correction, terms, rows=prescribed_rows),
        ]

    def _project(self, turn: int, psi: range) -> list[Operation]:
        """Return the operations that find the potential, given the divergence within a plane."""
        if self._span:
            return self._span.project(turn, self._div_u, psi)
        copy = Blend([psi], [self._div_u], fixed=1)
        return [copy, *(Product(psi, sweep, psi) for sweep in self._poisson_sweeps)]

    def _remove_mean(self, psi: range) -> list[Operation]:
        """Return the operations that subtract psi's mean, if a mean of 0 fixes the pressure."""
        if self._mean_weights is None:
            return []
        slots = self.slots
        without_mean = {psi: eye_array(len(psi)), self._mean_psi: -np.ones((len(psi), 1))}
        return [
            *slots.sum(self._mean_psi, {psi: self._mean_weights}),
            *slots.average_over_span(self._mean_psi),
            *slots.sum(psi, without_mean),
        ]


def _on_both_components(matrix: csr_array) -> csr_array:
    """Return the matrix that applies a scalar matrix to u and to v, in (u0, v0, u1, v1, ...)."""
    return csr_array(kron(matrix, eye_array(2), format="csr"))


def _as_columns(vector_fields: list[np.ndarray], unknowns: np.ndarray) -> np.ndarray:
    """Return [velocity slot, field] some [node, 2] fields, in the order of `unknowns`."""
    return np.reshape(vector_fields, (-1, len(unknowns))).T[unknowns]
