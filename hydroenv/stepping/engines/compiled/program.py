"""One step of the scheme, written out as operations."""

from collections.abc import Sequence
from dataclasses import replace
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
        self.one, self.per_dt, self.rates = self._take(1), self._take(1), self._take(1)
        self.controls = self._take(len(problem.profiles))
        self.noises = self._take(len(problem.forcings))
        self.inputs = range(self.controls.start, self.size)
        self.forces, self.shear = self._take(2 * len(problem.bodies)), self._take(1)
        self.energy = self._take(len(problem.readings.energy))
        self.readings = range(self.forces.start, self.size)

        self.unknown_order = (2 * operators.node_order[:, None] + np.arange(2)).ravel()
        level = np.argsort(np.append(self.unknown_order, nu + operators.vertex_order))
        self.places = [
            np.concatenate(
                [(age - turn) % LEVELS * len(level) + level for age in range(LEVELS)]
                + [self.pressure.start + np.argsort(operators.vertex_order)]
            ).astype(np.int32)
            for turn in range(LEVELS)
        ]
        """For each turn of the ring, the slot of each entry of `Fields.values`."""

    def history(self, turn: int) -> tuple[Sequence[range], Sequence[range]]:
        """The velocities and the potentials, newest first, after `turn` steps."""
        levels = [self._levels[(age - turn) % LEVELS] for age in range(LEVELS)]
        return [u for u, _ in levels], [psi for _, psi in levels]

    def _take(self, count: int) -> range:
        self.size += count
        return range(self.size - count, self.size)


class Program:
    """The operations of a step: `predict`, then `solve`, then `correct`.

    Only `solve` belongs to one time step. So environments on different rungs share the lanes, and
    the rest of the work.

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

    def predict(self, turn: int) -> list[Operation]:
        """Extrapolate, and find what the momentum equation lacks."""
        at = self.layout
        levels, (psi0, psi1, _) = at.history(turn)
        u, correction, identity = levels[-1], at.correction, eye_array(len(at.correction))
        change = BDF2[0] * np.array(EXTRAPOLATION) + [*BDF2[1:], 0]
        # Rounded so as to add up to 1 exactly: any rest would act as a force that grows as 1/dt.
        newer = np.array(EXTRAPOLATION[:2], self._dtype).astype(float)
        onward = [*newer, 1 - newer.sum()]
        noise = {correction: identity, at.noises: self._loads}
        boundary = {u: -identity, at.one: self._inflow, at.controls: self._profiles}
        return [
            Blend([u, at.acceleration], levels, [onward, (0, 0, 0)], [(0, 0, 0), change]),
            Blend([at.p_star], [at.pressure, psi0, psi1], (1, 0, 0), (0, -BDF2[1], -BDF2[2])),
            Imbalance(correction, u, at.acceleration, at.p_star),
            *self._sum(correction, noise, rows=np.flatnonzero(self._loads.any(axis=1))),
            *self._sum(at.forces, {correction: self._body_sums}),
            *self._sum(correction, boundary, rows=np.flatnonzero(self._fixed)),
        ]

    def solve(self, dt: float) -> list[Operation]:
        """Find the velocity's correction, in the lanes with this step. This factors a matrix."""
        at, matrix = self.layout, BDF2[0] / dt * self._mass + self._transport
        momentum = sweeps(matrix, self._fixed, _DROP_TOLERANCE[self._dtype.name], self._dtype)
        reaction = self._body_sums @ kron(matrix, eye_array(2), format="csr")
        forces = {at.forces: eye_array(len(at.forces)), at.correction: -reaction}
        return [
            *(Product(at.correction, sweep, at.correction, dt) for sweep in momentum),
            *(replace(product, dt=dt) for product in self._sum(at.forces, forces)),
        ]

    def correct(self, turn: int) -> list[Operation]:
        """Correct the velocity and the pressure, and measure."""
        at, p = self.layout, self.layout.pressure
        (*_, u), (*_, psi) = at.history(turn)
        forces = {at.forces: eye_array(len(at.forces)), p: self._pressure_forces}
        return [
            Blend([u], [u, at.correction], (1, 1)),
            Product(at.divergence, self._divergence, u),
            Blend([psi], [at.divergence], 1),
            *(Product(psi, sweep, psi) for sweep in self._poisson),
            Blend([p], [p, psi, at.divergence], (1, 0, -CHI * self._viscosity), (0, BDF2[0], 0)),
            *self._sum(at.forces, forces | {at.p_star: -self._pressure_forces}),
            *self._sum(at.shear, {u: self._shear}),
            *([Energy(at.energy, u)] if at.energy else []),
        ]

    def _sum(
        self, target: range, terms: dict[range, Any], rows: np.ndarray | None = None
    ) -> list[Product]:
        """target = the sum of matrix @ source, on all of its rows or on some, if there are any."""
        everything = range(self.layout.size)
        matrix = csr_array((len(target), len(everything)))
        for source, term in terms.items():
            entries = coo_array(term)
            where = entries.row, entries.col + source.start
            matrix += csr_array((entries.data, where), shape=matrix.shape)
        product = Product(target, self._rows(matrix, rows), everything)
        return [product] if len(product.rows.numbers) else []

    def _rows(self, matrix: csr_array, rows: np.ndarray | None = None) -> Rows:
        return Rows.of([matrix], np.arange(matrix.shape[0]) if rows is None else rows, self._dtype)
