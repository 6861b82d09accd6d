"""One step of the scheme, written out as operations."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron
from scipy.sparse.linalg import spsolve

from hydroenv.fem.fields import LEVELS
from hydroenv.fem.momentum import step_matrix
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.fem.readout import Readout
from hydroenv.stepping.ipcs import BDF2, CHI
from hydroenv.stepping.program.drive import Drive
from hydroenv.stepping.program.factors import DROP_TOLERANCE, sweeps
from hydroenv.stepping.program.motion import Motion
from hydroenv.stepping.program.operations import Blend, Operation, Product, Reading, Residual, Rows
from hydroenv.stepping.program.regions import joining_last
from hydroenv.stepping.program.slots import Slots
from hydroenv.stepping.program.spanwise import Spanwise
from hydroenv.stepping.program.transport import Transport

_FAINT = 1e-15  # A force that is weaker than this is left out.


class Program:
    """The operations of a step: `predict`, `solve`, `correct` and `amend`; and those that `read`.

    Only `solve` and `amend` belong to one time step. So environments on different rungs share the
    lanes, and the rest of the work.

    The momentum equation is solved for the correction `u - u*`. Its right-hand side is then the
    plain Navier-Stokes residual at u*, which one pass over the cells gives, and the wind appears
    only in the matrix and where fluid enters.
    """

    def __init__(
        self, physics: Physics, readout: Readout, base_flow: np.ndarray, dtype: np.dtype
    ) -> None:
        self.slots = at = Slots(physics, dtype)
        self._viscosity, self._readout = physics.viscosity, readout
        operators, boundary = physics.operators, physics.boundary
        nodes, vertices, unknowns = operators.node_order, at.order["pressure"], at.order["velocity"]
        self._acceleration, self._correction = at.take(len(unknowns)), at.take(len(unknowns))
        self._p_star, self._div_u = at.take(len(vertices)), at.take(len(vertices))
        self.readings = at.take(readout.size)

        self._mass = _paired(operators.mass[nodes][:, nodes])
        self._transport = step_matrix(physics, base_flow, 0)[unknowns][:, unknowns]
        self._base_flow_along_outlet = boundary.opening.tangential_speed(base_flow)
        self._held = boundary.projection[unknowns][:, unknowns]
        self._edge = np.argsort(nodes)[boundary.nodes]
        self._inflow = physics.inflow.reshape(-1, 1)[unknowns]
        self._moves, forces = (
            np.reshape([getattr(each, part) for each in physics.inputs], (-1, len(unknowns))).T
            for part in ("velocity", "force")
        )
        self._moves, forces = self._moves[unknowns], forces[unknowns]
        mass, rate = self._mass, physics.flow_rate
        self._loads = {
            at.inputs: mass @ np.where(abs(forces) > _FAINT, forces, 0),
            at.one: physics.steady_load.reshape(-1, 1)[unknowns],
        }
        self._buoyancies = {
            name: load[unknowns][:, nodes] for name, load in physics.buoyancy_loads.items()
        }
        self._scalars = {s.name: Transport(physics, s, base_flow, at) for s in physics.scalars}
        self._drive = Drive(rate, operators.weights, at) if rate else None
        if self._drive:
            self._loads[self._drive.slot] = self._drive.load[:, None]
        self._motion = Motion(physics, base_flow, at) if physics.spring_coupling else None
        self._span = Spanwise(physics, at) if physics.span else None

        divergence = operators.divergence[vertices][:, unknowns]
        lumped_mass = operators.lumped_mass[vertices]
        self._to_edge = _paired(eye_array(len(nodes), format="csr")[self._edge])
        self._pressure_forces = self._to_edge @ divergence.T
        regions = at.regions["vertices"]
        divergence = diags_array(1 / lumped_mass) @ divergence
        self._divergence = Rows.of(divergence, joining_last(regions), regions)
        poisson = diags_array(-1 / lumped_mass) @ operators.poisson[vertices][:, vertices]
        self._poisson = () if self._span else sweeps(poisson, 0, regions)
        self._mean = at.take(1)
        self._averaging = lumped_mass[None] / lumped_mass.sum() if boundary.is_levelled else None

    def predict(self, turn: int) -> list[Operation]:
        """Extrapolate, and find what the momentum equation lacks."""
        at, correction, reaction = self.slots, self._correction, self.slots.of("reaction")
        levels, (psi0, psi1, _) = at.history("velocity", turn), at.history("potential", turn)
        u, p, identity = levels[-1], at.of("pressure"), eye_array(len(correction))
        loads = self._loads | {
            at.history(name, turn)[-1]: b for name, b in self._buoyancies.items()
        }
        loaded = np.flatnonzero(sum(abs(load).sum(axis=1) for load in loads.values()))
        # In what is prescribed, the equation gives way to: correction = boundary - u*.
        prescribed = {u: -self._held, at.one: self._inflow, at.inputs: self._moves}
        prescribed[reaction] = (identity - self._held) @ self._to_edge.T
        if motion := self._motion:
            prescribed[at.history("body_velocity", turn)[-1]] = motion.moves
        carrier, scalars, span = (
            motion.relative if motion else u,
            self._scalars.values(),
            self._span,
        )
        return [
            at.extrapolation(levels, self._acceleration),
            *(scalar.guess(turn) for scalar in scalars),
            *(self._drive.predict(u) if self._drive else []),
            *(motion.predict(turn) if motion else []),
            Blend([self._p_star], [p, psi0, psi1], (1, 0, 0), (0, -BDF2[1], -BDF2[2])),
            *(span.push(self._p_star, self._scalars[SPANWISE].change) if span else []),
            Residual(
                correction, carrier, self._acceleration, self._p_star, self._base_flow_along_outlet
            ),
            *(scalar.residual(turn, carrier) for scalar in scalars),
            *(span.terms(turn, [correction, *(s.correction for s in scalars)]) if span else []),
            *(operation for scalar in scalars for operation in scalar.constrain(turn)),
            *at.sum(correction, loads | {correction: identity}, rows=loaded),
            *at.sum(reaction, {correction: self._to_edge}),
            *at.sum(correction, prescribed, rows=np.flatnonzero(self._held.diagonal())),
        ]

    def solve(self, dt: float) -> list[Operation]:
        """Find the velocity's correction, in the lanes with this step. This factors a matrix."""
        matrix, correction = BDF2[0] / dt * self._mass + self._transport, self._correction
        system = csr_array((eye_array(len(correction)) - self._held) @ matrix + self._held)
        at, reaction = self.slots, self.slots.of("reaction")
        momentum = sweeps(system, DROP_TOLERANCE[at.dtype.name], at.regions["nodes"])
        operations: list[Operation] = [Product(correction, s, correction, dt) for s in momentum]
        terms = {reaction: eye_array(len(reaction)), correction: -self._to_edge @ matrix}
        if self._drive:
            holding, more = self._drive.solve(
                dt, correction, lambda load: spsolve(system, load - self._held @ load)
            )
            operations, terms[more] = (
                operations + holding,
                self._to_edge @ self._drive.load[:, None],
            )
        scalars = [operation for scalar in self._scalars.values() for operation in scalar.solve(dt)]
        return [*operations, *at.sum(reaction, terms, dt=dt), *scalars]

    def correct(self, turn: int) -> list[Operation]:
        """Correct the velocity and the pressure, and bring the reaction up to that pressure."""
        at, p, reaction = self.slots, self.slots.of("pressure"), self.slots.of("reaction")
        u, psi = at.history("velocity", turn)[-1], at.history("potential", turn)[-1]
        pushes = {p: self._pressure_forces, self._p_star: -self._pressure_forces}
        return [
            Blend([u], [u, self._correction], (1, 1)),
            *(operation for s in self._scalars.values() for operation in s.correct(turn)),
            Product(self._div_u, self._divergence, u),
            *self._project(turn, psi),
            *self._levelled(psi),
            Blend([p], [p, psi, self._div_u], (1, 0, -CHI * self._viscosity), (0, BDF2[0], 0)),
            *at.sum(reaction, {reaction: eye_array(len(reaction))} | pushes),
        ]

    def amend(self, dt: float) -> list[list[Operation]]:
        """For each turn, what ends the step in the lanes with this one."""
        return self._motion.amend(dt) if self._motion else [[]] * LEVELS

    def carrier(self, turn: int) -> tuple[list[Operation], range]:
        """What finds the velocity past the mesh after `turn` steps, and its slots."""
        if self._motion:
            return self._motion.find_relative(turn), self._motion.relative
        return [], self.slots.history("velocity", turn)[0]

    def read(self, turn: int) -> list[Operation]:
        """Evaluate the readout, after `turn` steps."""
        at, rows = self.slots, self._readout.rows
        places, u, first = at.places[turn], at.history("velocity", turn)[0], rows.shape[0]
        on_slots = csr_array((rows.data, places[rows.indices], rows.indptr), shape=rows.shape)
        operations: list[Operation] = [
            *at.sum(self.readings[:first], {range(len(places)): on_slots})
        ]
        for form in self._readout.quadratics:
            scalar = at.history(getattr(form, "scalar", "velocity"), turn)[0]
            operations.append(Reading(self.readings[first : first + form.size], form, u, scalar))
            first += form.size
        return operations

    def _project(self, turn: int, psi: range) -> list[Operation]:
        """Find the potential, from the divergence within a plane."""
        if self._span:
            return self._span.project(turn, self._div_u, psi)
        return [Blend([psi], [self._div_u], 1), *(Product(psi, s, psi) for s in self._poisson)]

    def _levelled(self, psi: range) -> list[Operation]:
        """Remove its mean, if that is what fixes the pressure's level."""
        if self._averaging is None:
            return []
        at, less_mean = self.slots, {psi: eye_array(len(psi)), self._mean: -np.ones((len(psi), 1))}
        mean = at.sum(self._mean, {psi: self._averaging})
        return [*mean, *at.averaged(self._mean), *at.sum(psi, less_mean)]


def _paired(matrix: csr_array) -> csr_array:
    """The same matrix on u and on v."""
    return csr_array(kron(matrix, eye_array(2), format="csr"))
