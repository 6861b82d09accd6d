"""The terms that join the planes of a span. All are explicit but the pressure's.

With G the slope along z, and f' the departure of a field f from its mean over the span, the
equation of each of u, v, w and the scalars gains

    (D f' + w G f) / 2 - G^T (w f' / 2 - diffusivity G f) + <D f' - w G f> / 2,

where D = u_x + v_y, and < > is that mean. Without divergence this is w f_z - diffusivity f_zz. But
on any grid, the departures then carry themselves in skew-symmetric form, and the mean in
conservative form: they make neither energy nor momentum. Without the last term a coarse channel
loses a tenth of its momentum to the grid. A flow that does not vary along z gains nothing at all.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.stepping.program.factors import sweeps
from hydroenv.stepping.program.operations import Across, ModalProduct, Operation, SpanTerms
from hydroenv.stepping.program.slots import Slots


class Spanwise:
    def __init__(self, physics: Physics, slots: Slots) -> None:
        self._at, self._span, self._names = slots, physics.span, physics.transported
        self._diffusivities, operators = physics.diffusivities, physics.operators
        nodes, vertices = operators.node_order, operators.vertex_order
        stacked = (1 + len(self._names)) * len(nodes)
        self._stacks = [slots.take(stacked) for _ in range(4)]
        self._on_vertices = slots.take(len(vertices))

        self._to_nodes = operators.linear_at_nodes[nodes][:, vertices]
        lumped_mass = operators.lumped_mass[vertices]
        per_mass = diags_array(1 / lumped_mass)
        self._to_vertices = per_mass @ self._to_nodes.T @ operators.mass[nodes][:, nodes]
        # With the lumped mass, a mode's matrix bounds its Schur complement from above, as in 2D.
        mean, waves = (
            per_mass @ matrix[vertices][:, vertices]
            for matrix in (operators.poisson, operators.laplacian)
        )
        # An exact projection overshoots what the explicit terms make of a short wave's divergence,
        # at a third of the guard's limits. So the shortest is given a quarter of its correction.
        shortest, identity = self._span.wavenumbers[-1], eye_array(len(vertices))
        along_z = {b: b**2 * (1 + 3 * (b / shortest) ** 2) for b in self._span.wavenumbers}
        factors = {
            beta: sweeps(
                csr_array(-waves - square * identity if beta else -mean),
                0,
                slots.regions["vertices"],
            )
            for beta, square in along_z.items()
        }
        self._poisson = list(zip(*(factors[beta] for beta in self._span.wavenumbers), strict=True))

    def push(self, pressure: range, change: range) -> list[Operation]:
        """Add the pressure's slope to w's rate of change, with which its residual then tests it."""
        terms = {change: eye_array(len(change)), self._on_vertices: -self._to_nodes}
        slope = Across(self._on_vertices, self._span.slope.T, pressure)
        return [slope, *self._at.sum(change, terms)]

    def terms(self, turn: int, residuals: list[range]) -> list[Operation]:
        """Add them to the transported variables' residuals, at the extrapolated fields."""
        fields = {name: self._at.history(name, turn)[-1] for name in self._names}
        ends, slope = np.cumsum([0, *map(len, residuals)]), self._span.slope
        parts, mean = list(map(slice, ends, ends[1:])), np.full(slope.shape, 1 / len(slope))
        departures, slopes, fluxes, imbalances = self._stacks
        carriers = fields["velocity"], fields[SPANWISE]
        return [
            *(
                Across(stack[part], matrix, field)
                for part, field in zip(parts, fields.values(), strict=True)
                for stack, matrix in [(departures, np.eye(len(mean)) - mean), (slopes, slope)]
            ),
            SpanTerms(
                residuals, *carriers, departures, slopes, fluxes, imbalances, self._diffusivities
            ),
            *(
                Across(residual, matrix, stack[part], adds=True)
                for part, residual in zip(parts, residuals, strict=True)
                for stack, matrix in [(fluxes, slope.T), (imbalances, mean)]
            ),
        ]

    def project(self, turn: int, divergence: range, psi: range) -> list[Operation]:
        """Add w's part to the divergence, and solve for the potential, mode by mode."""
        w, modes = self._at.history(SPANWISE, turn)[-1], self._span.modes
        return [
            *self._at.sum(self._on_vertices, {w: self._to_vertices}),
            Across(divergence, self._span.slope, self._on_vertices, adds=True),
            Across(psi, modes, divergence),
            *(ModalProduct(psi, sweep) for sweep in self._poisson),
            Across(psi, modes.T, psi),
        ]
