"""One step of the scheme, written out as operations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, diags_array, eye_array, kron

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.fem.sampling import force_rows, shear_row
from hydroenv.stepping.engines.compiled.factors import sweeps
from hydroenv.stepping.engines.compiled.operations import (
    Blend,
    Energy,
    Imbalance,
    Operation,
    Product,
    Rows,
)
from hydroenv.stepping.ipcs import BDF2, CHI, EXTRAPOLATION, LEVELS

# The velocity's factors solve only for a correction to u*, which is a thousand times smaller than
# u. So they may be that much less precise, and as they decay fast, most of their entries go.
_DROP_TOLERANCE = {"float32": 1e-4, "float64": 1e-12}


class Layout:
    """Where everything lies in the work array. Nodes are in their order of elimination.

    The levels of the history form a ring: a step overwrites the oldest, and copies none.
    """

    def __init__(self, problem: Problem, operators: Operators) -> None:
        self.size = 0
        nu, nq = problem.mesh.nodes.size, problem.mesh.num_vertices
        self._levels = [(self._take(nu), self._take(nq)) for _ in range(LEVELS)]
        self.pressure = self._take(nq)
        self.acceleration, self.correction = self._take(nu), self._take(nu)
        self.p_star, self.divergence = self._take(nq), self._take(nq)
        self.one, self.rates = self._take(1), self._take(1)
        self.controls = self._take(len(problem.profiles))
        self.noises = self._take(len(problem.forcings))
        self.inputs = range(self.controls.start, self.size)
        self.forces, self.shear = self._take(2 * len(problem.bodies)), self._take(1)
        self.energy = self._take(len(problem.readings.energy))
        self.readings = range(self.forces.start, self.size)

        self.unknown_order = (2 * operators.node_order[:, None] + np.arange(2)).ravel()
        level = np.append(self.unknown_order, nu + operators.vertex_order)
        self.field_orders = [
            np.concatenate(
                [(slot + turn) % LEVELS * len(level) + level for slot in range(LEVELS)]
                + [LEVELS * len(level) + operators.vertex_order]
            ).astype(np.int32)
            for turn in range(LEVELS)
        ]
        """For each turn of the ring, the entry of `Fields.values` in each of the first slots."""

    def history(self, turn: int) -> tuple[Sequence[range], Sequence[range]]:
        """The velocities and the potentials, newest first, after `turn` steps."""
        levels = [self._levels[(age - turn) % LEVELS] for age in range(LEVELS)]
        return [u for u, _ in levels], [psi for _, psi in levels]

    def _take(self, count: int) -> range:
        self.size += count
        return range(self.size - count, self.size)


class Program:
    """The operations of a step, for any time step.

    The momentum equation is solved for the correction `u - u*`. Its right-hand side is then the
    plain Navier-Stokes residual at u*, which one pass over the cells gives, and the wind appears
    in the matrix alone.
    """

    def __init__(
        self, problem: Problem, operators: Operators, wind: np.ndarray, dtype: np.dtype
    ) -> None:
        self.layout = Layout(problem, operators)
        self._dtype, self._viscosity = dtype, problem.viscosity
        nodes, vertices = operators.node_order, operators.vertex_order
        unknowns = self.layout.unknown_order

        self._mass = operators.mass[nodes][:, nodes]
        transport = problem.viscosity * operators.stiffness + operators.convection(wind)
        self._transport = transport[nodes][:, nodes]
        self._fixed = problem.fixed[nodes]
        self._inflow = csr_array(problem.inflow.reshape(-1, 1)[unknowns])
        self._profiles, forcings = (
            fields.reshape(-1, len(unknowns)).T[unknowns]
            for fields in (problem.profiles, problem.forcings)
        )
        self._loads = kron(self._mass, eye_array(2)) @ np.where(abs(forcings) > 1e-15, forcings, 0)
        self._shear = shear_row(problem.mesh, problem.sensed)[:, unknowns]
        self._body_sums = force_rows(problem.bodies[:, nodes])

        divergence = operators.divergence[vertices][:, unknowns]
        lumped_mass = operators.lumped_mass[vertices]
        self._pressure_forces = self._body_sums @ divergence.T
        self._divergence = self._rows(diags_array(1 / lumped_mass) @ divergence)
        poisson = diags_array(-1 / lumped_mass) @ operators.poisson[vertices][:, vertices]
        self._poisson = sweeps(poisson, np.zeros((len(vertices), 1), dtype=bool), 0, dtype)

    def steps(self, dt: float) -> list[list[Operation]]:
        """The operations for each turn of the ring. This factors the momentum matrix."""
        matrix = BDF2[0] / dt * self._mass + self._transport
        tolerance = _DROP_TOLERANCE[self._dtype.name]
        momentum = sweeps(matrix, self._fixed, tolerance, self._dtype)
        reaction = self._body_sums @ kron(matrix, eye_array(2), format="csr")
        return [self._step(turn, dt, momentum, reaction) for turn in range(LEVELS)]

    def _step(
        self, turn: int, dt: float, momentum: Sequence[Rows], reaction: csr_array
    ) -> list[Operation]:
        at = self.layout
        (u0, u1, u2), (psi0, psi1, psi2) = at.history(turn)
        u, psi, p, correction = u2, psi2, at.pressure, at.correction
        b, b0, b1 = (weight / dt for weight in BDF2)
        noise = {correction: eye_array(len(u)), at.noises: self._loads}
        boundary = {u: -eye_array(len(u)), at.one: self._inflow, at.controls: self._profiles}
        rest_of_forces = {
            correction: -reaction,
            p: self._pressure_forces,
            at.p_star: -self._pressure_forces,
            at.forces: eye_array(len(at.forces)),
        }
        operations: list[Operation] = [
            # Predict, and find what the momentum equation lacks.
            Blend(u, list(zip(EXTRAPOLATION, (u0, u1, u2), strict=True))),
            Blend(at.acceleration, [(b, u), (b0, u0), (b1, u1)]),
            Blend(at.p_star, [(1, p), (-b0, psi0), (-b1, psi1)]),
            Imbalance(correction, u, at.acceleration, at.p_star),
            self._sum(correction, noise, rows=np.flatnonzero(self._loads.any(axis=1))),
            self._sum(at.forces, {correction: self._body_sums}),
            # Correct the velocity.
            self._sum(correction, boundary, rows=np.flatnonzero(self._fixed)),
            *(Product(correction, sweep, correction) for sweep in momentum),
            Blend(u, [(1, u), (1, correction)]),
            # Correct the pressure.
            Product(at.divergence, self._divergence, u),
            Blend(psi, [(1, at.divergence)]),
            *(Product(psi, sweep, psi) for sweep in self._poisson),
            Blend(p, [(1, p), (b, psi), (-CHI * self._viscosity, at.divergence)]),
            # Measure.
            self._sum(at.forces, rest_of_forces),
            self._sum(at.shear, {u: self._shear}),
            Energy(at.energy, u),
        ]
        return [operation for operation in operations if operation.target]

    def _sum(
        self, target: range, terms: dict[range, Any], rows: np.ndarray | None = None
    ) -> Product:
        """target = the sum of matrix @ source, on all of its rows or on some."""
        everything = range(self.layout.size)
        matrix = csr_array((len(target), len(everything)))
        for source, term in terms.items():
            entries = coo_array(term)
            where = entries.row, entries.col + source.start
            matrix += csr_array((entries.data, where), shape=matrix.shape)
        return Product(target, self._rows(matrix, rows), everything)

    def _rows(self, matrix: csr_array, rows: np.ndarray | None = None) -> Rows:
        return Rows.of([matrix], np.arange(matrix.shape[0]) if rows is None else rows, self._dtype)
