"""One step of the scheme, written out as operations."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, diags_array, eye_array, kron

from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.stepping.ipcs import BDF2, CHI, EXTRAPOLATION
from hydroenv.stepping.program.factors import sweeps
from hydroenv.stepping.program.operations import Blend, Energy, Operation, Product, Residual, Rows
from hydroenv.stepping.program.slots import Slots

# The velocity's factors solve only for a correction to u*, which is a thousand times smaller than
# u. So they may be that much less precise, and as they decay fast, most of their entries go.
_DROP_TOLERANCE = {"float32": 1e-4, "float64": 1e-12}
_FAINT = 1e-15  # A force that is weaker than this is left out.


class Program:
    """The operations of a step: `predict`, then `solve`, then `correct`; and those that `read`.

    Only `solve` belongs to one time step. So environments on different rungs share the lanes, and
    the rest of the work.

    The momentum equation is solved for the correction `u - u*`. Its right-hand side is then the
    plain Navier-Stokes residual at u*, which one pass over the cells gives, and the wind appears
    in the matrix alone.
    """

    def __init__(
        self, physics: Physics, readout: Readout, wind: np.ndarray, dtype: np.dtype
    ) -> None:
        self.slots = at = Slots(physics)
        self._dtype, self._viscosity, self._readout = dtype, physics.viscosity, readout
        operators, boundary = physics.operators, physics.boundary
        nodes, vertices, unknowns = operators.node_order, at.order["pressure"], at.order["velocity"]
        self._acceleration, self._correction = at.take(len(unknowns)), at.take(len(unknowns))
        self._p_star, self._div_u = at.take(len(vertices)), at.take(len(vertices))
        self.readings = at.take(readout.size)

        self._mass = operators.mass[nodes][:, nodes]
        transport = physics.viscosity * operators.stiffness + operators.convection(wind)
        self._transport = transport[nodes][:, nodes]
        self._held, self._is_oblique = (
            boundary.projection[unknowns][:, unknowns],
            boundary.is_oblique,
        )
        self._edge = np.argsort(nodes)[boundary.nodes]
        self._inflow = physics.inflow.reshape(-1, 1)[unknowns]
        self._moves, forces = (
            np.reshape([getattr(each, part) for each in physics.inputs], (-1, len(unknowns))).T
            for part in ("velocity", "force")
        )
        self._moves, forces = self._moves[unknowns], forces[unknowns]
        self._loads = _paired(self._mass) @ np.where(abs(forces) > _FAINT, forces, 0)

        divergence = operators.divergence[vertices][:, unknowns]
        lumped_mass = operators.lumped_mass[vertices]
        self._to_edge = _paired(eye_array(len(nodes), format="csr")[self._edge])
        self._pressure_forces = self._to_edge @ divergence.T
        self._divergence = self._rows(diags_array(1 / lumped_mass) @ divergence)
        poisson = diags_array(-1 / lumped_mass) @ operators.poisson[vertices][:, vertices]
        self._poisson = sweeps([poisson], 0, dtype)

    def predict(self, turn: int) -> list[Operation]:
        """Extrapolate, and find what the momentum equation lacks."""
        at, correction, reaction = self.slots, self._correction, self.slots.of("reaction")
        levels, (psi0, psi1, _) = at.history("velocity", turn), at.history("potential", turn)
        u, p, identity = levels[-1], at.of("pressure"), eye_array(len(correction))
        change = BDF2[0] * np.array(EXTRAPOLATION) + [*BDF2[1:], 0]
        # Rounded so as to add up to 1 exactly: any rest would act as a force that grows as 1/dt.
        newer = np.array(EXTRAPOLATION[:2], self._dtype).astype(float)
        onward = [*newer, 1 - newer.sum()]
        forced = {correction: identity, at.inputs: self._loads}
        # In what is prescribed, the equation gives way to: correction = boundary - u*.
        prescribed = {u: -self._held, at.one: self._inflow, at.inputs: self._moves}
        prescribed[reaction] = (identity - self._held) @ self._to_edge.T
        return [
            Blend([u, self._acceleration], levels, [onward, (0, 0, 0)], [(0, 0, 0), change]),
            Blend([self._p_star], [p, psi0, psi1], (1, 0, 0), (0, -BDF2[1], -BDF2[2])),
            Residual(correction, u, self._acceleration, self._p_star),
            *self._sum(correction, forced, rows=np.flatnonzero(self._loads.any(axis=1))),
            *self._sum(reaction, {correction: self._to_edge}),
            *self._sum(correction, prescribed, rows=np.flatnonzero(self._held.diagonal())),
        ]

    def solve(self, dt: float) -> list[Operation]:
        """Find the velocity's correction, in the lanes with this step. This factors a matrix."""
        matrix, correction = BDF2[0] / dt * self._mass + self._transport, self._correction
        system = csr_array((eye_array(len(correction)) - self._held) @ _paired(matrix) + self._held)
        # Unless a slip wall ties them, u and v are solved for apart, on one pattern.
        parts = [system] if self._is_oblique else [system[c::2, c::2] for c in range(2)]
        momentum = sweeps(parts, _DROP_TOLERANCE[self._dtype.name], self._dtype)
        reaction = self.slots.of("reaction")
        terms = {reaction: eye_array(len(reaction)), correction: -_paired(matrix[self._edge])}
        return [
            *(Product(correction, sweep, correction, dt) for sweep in momentum),
            *(replace(product, dt=dt) for product in self._sum(reaction, terms)),
        ]

    def correct(self, turn: int) -> list[Operation]:
        """Correct the velocity and the pressure, and bring the reaction up to that pressure."""
        at, p, reaction = self.slots, self.slots.of("pressure"), self.slots.of("reaction")
        u, psi = at.history("velocity", turn)[-1], at.history("potential", turn)[-1]
        pushes = {p: self._pressure_forces, self._p_star: -self._pressure_forces}
        return [
            Blend([u], [u, self._correction], (1, 1)),
            Product(self._div_u, self._divergence, u),
            Blend([psi], [self._div_u], 1),
            *(Product(psi, sweep, psi) for sweep in self._poisson),
            Blend([p], [p, psi, self._div_u], (1, 0, -CHI * self._viscosity), (0, BDF2[0], 0)),
            *self._sum(reaction, {reaction: eye_array(len(reaction))} | pushes),
        ]

    def read(self, turn: int) -> list[Operation]:
        """Evaluate the readout, after `turn` steps."""
        rows, places, count = (
            self._readout.rows,
            self.slots.places[turn],
            self._readout.rows.shape[0],
        )
        on_slots = csr_array((rows.data, places[rows.indices], rows.indptr), shape=rows.shape)
        u, energies = self.slots.history("velocity", turn)[0], self.readings[count:]
        return [
            *self._sum(self.readings[:count], {range(len(places)): on_slots}),
            *(
                Energy(energies[k : k + 1], u, ref)
                for k, ref in enumerate(self._readout.references)
            ),
        ]

    def _sum(
        self, target: range, terms: dict[range, Any], rows: np.ndarray | None = None
    ) -> list[Product]:
        """target = the sum of matrix @ source, on all of its rows or on some, if there are any."""
        everything = range(self.slots.size)
        matrix = csr_array((len(target), len(everything)))
        for source, term in terms.items():
            entries = coo_array(term)
            where = entries.row, entries.col + source.start
            matrix += csr_array((entries.data, where), shape=matrix.shape)
        product = Product(target, self._rows(matrix, rows), everything)
        return [product] if len(product.rows.numbers) else []

    def _rows(self, matrix: csr_array, rows: np.ndarray | None = None) -> Rows:
        return Rows.of([matrix], np.arange(matrix.shape[0]) if rows is None else rows, self._dtype)


def _paired(matrix: csr_array) -> csr_array:
    """The same matrix on u and on v."""
    return csr_array(kron(matrix, eye_array(2), format="csr"))
