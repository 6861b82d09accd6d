"""The terms that couple the planes of a span. All are explicit but the pressure's.

With G the slope along z, and f' the departure of a field f from its mean over the span, the
equation of each of u, v, w and the scalars gains

    (D f' + w G f) / 2 - G^T (w f' / 2 - diffusivity G f) + <D f' - w G f> / 2,

where D = u_x + v_y, and < > is that mean. Without divergence this is w f_z - diffusivity f_zz. But
on any grid, the departures then carry themselves in skew-symmetric form, and the mean in
conservative form: they make neither energy nor momentum. Without the last term a coarse channel
loses a tenth of its momentum to the grid. A flow that does not vary along z gains nothing at all.
"""

from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.stepping.program.factors import sweeps
from hydroenv.stepping.program.operations import Across, ModalProduct, Operation, Rows, SpanTerms
from hydroenv.stepping.program.slots import Slots


class Spanwise:
    """The operations that a span adds to the step of each plane."""

    def __init__(self, physics: Physics, slots: Slots) -> None:
        operators = physics.operators
        nodes = operators.node_order
        vertices = operators.vertex_order
        self._slots = slots
        self._span = physics.span
        self._transported = physics.transported
        self._diffusivities = physics.diffusivities

        # Each of these stacks all the transported variables. The velocity has two components.
        stack_size = (1 + len(self._transported)) * len(nodes)
        self._departures = slots.take(stack_size)
        self._slopes = slots.take(stack_size)
        self._fluxes = slots.take(stack_size)
        self._imbalances = slots.take(stack_size)
        self._vertex_scratch = slots.take(len(vertices))

        per_mass = diags_array(1 / operators.lumped_mass[vertices])
        self._to_nodes = operators.linear_at_nodes[nodes][:, vertices]
        self._to_vertices = per_mass @ self._to_nodes.T @ operators.mass[nodes][:, nodes]
        self._poisson_sweeps = _modal_poisson_sweeps(physics, slots.regions["vertices"])

    def add_pressure_gradient(self, pressure: range, w_time_derivative: range) -> list[Operation]:
        """Return the operations that add dp/dz to dw/dt, so that w's residual includes it."""
        terms = {
            w_time_derivative: eye_array(len(w_time_derivative)),
            self._vertex_scratch: -self._to_nodes,
        }
        return [
            Across(self._vertex_scratch, self._span.slope.T, pressure),
            *self._slots.sum(w_time_derivative, terms),
        ]

    def add_coupling_terms(self, turn: int, residuals: list[range]) -> list[Operation]:
        """Return the operations that add convection and diffusion along z to the residuals.

        The terms are evaluated at the extrapolated fields.

        Args:
            residuals: The slots of each transported variable's residual.
        """
        fields = {name: self._slots.history(name, turn)[-1] for name in self._transported}
        offsets = np.cumsum([0, *map(len, residuals)])
        parts = [slice(start, stop) for start, stop in pairwise(offsets)]
        slope = self._span.slope
        mean = np.full(slope.shape, 1 / len(slope))
        departure = np.eye(len(mean)) - mean

        operations: list[Operation] = []
        for part, field in zip(parts, fields.values(), strict=True):
            operations.append(Across(self._departures[part], departure, field))
            operations.append(Across(self._slopes[part], slope, field))
        operations.append(
            SpanTerms(
                residuals=residuals,
                velocity=fields["velocity"],
                spanwise=fields[SPANWISE],
                departures=self._departures,
                slopes=self._slopes,
                fluxes=self._fluxes,
                imbalances=self._imbalances,
                diffusivities=self._diffusivities,
            )
        )
        for part, residual in zip(parts, residuals, strict=True):
            operations.append(Across(residual, slope.T, self._fluxes[part], adds=True))
            operations.append(Across(residual, mean, self._imbalances[part], adds=True))
        return operations

    def project(self, turn: int, divergence: range, psi: range) -> list[Operation]:
        """Return the operations that add dw/dz to the divergence, and find psi mode by mode."""
        w = self._slots.history(SPANWISE, turn)[-1]
        modes = self._span.modes
        return [
            *self._slots.sum(self._vertex_scratch, {w: self._to_vertices}),
            Across(divergence, self._span.slope, self._vertex_scratch, adds=True),
            Across(psi, modes, divergence),
            *(ModalProduct(psi, sweep) for sweep in self._poisson_sweeps),
            Across(psi, modes.T, psi),
        ]


def _modal_poisson_sweeps(physics: Physics, regions: np.ndarray) -> list[tuple[Rows, ...]]:
    """Return [sweep][mode] the forward and the backward sweeps that solve for the potential.

    The Fourier mode with the wavenumber beta solves lap psi - beta^2 psi = div u in the plane. For
    short waves, beta^2 is raised by up to a factor of 4.

    Args:
        regions: [vertex] the region of each vertex, in the order of elimination.
    """
    operators = physics.operators
    vertices = operators.vertex_order
    wavenumbers = physics.span.wavenumbers
    # With the lumped mass, a mode's matrix bounds its Schur complement from above, as in 2D.
    per_mass = diags_array(1 / operators.lumped_mass[vertices])
    # Only the mean's matrix can be singular, and so needs the pinned value that `poisson` adds.
    mean_matrix = per_mass @ operators.poisson[vertices][:, vertices]
    wave_matrix = per_mass @ operators.laplacian[vertices][:, vertices]
    identity = eye_array(len(vertices))

    sweeps_by_wavenumber = {}
    for beta in np.unique(wavenumbers):
        # An exact projection overshoots what the explicit terms make of a short wave's divergence,
        # at a third of the guard's limits. So the shortest wave gets a quarter of its correction.
        along_z = beta**2 * (1 + 3 * (beta / wavenumbers[-1]) ** 2)
        system = -wave_matrix - along_z * identity if beta else -mean_matrix
        sweeps_by_wavenumber[beta] = sweeps(csr_array(system), 0, regions)
    sweeps_by_mode = [sweeps_by_wavenumber[beta] for beta in wavenumbers]
    return list(zip(*sweeps_by_mode, strict=True))
