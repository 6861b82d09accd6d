"""Boundaries through which fluid can enter without a prescribed value.

Where fluid enters, the equations need the values that it brings. Otherwise they extrapolate
from the inside, and the solution grows without bound. Each term here is proportional to the
entering speed a = max(-u . n, 0), so none acts where fluid only leaves.

On an outlet, the momentum equation gains

    a (SLOPE_DAMPING h du/dn + counterflow roughness u / 2 + ((u - U) . t) t / 2)

where h is the height of the cell, t the tangent and U the base flow. All three parts vanish on a
developed inflow of any strength, and on a uniform stream at any angle.

- The first part enforces du/dn = 0, which viscosity alone cannot do at a high Reynolds number.
- The second cancels the kinetic energy that a passing vortex draws in. `roughness` goes from 0 in
  a developed flow to 1 where |du/dn| is well above |u|. `counterflow` is the volume that leaves
  through the same side of the outlet over the volume that enters, up to 1. Without that factor,
  a pure inflow could choke itself: the term would roughen the flow, and so keep itself on.
- The third says that fluid enters with the undisturbed flow's velocity along the outlet.

Likewise a scalar's equation gains a (T - ambient), where `ambient` is the undisturbed flow's value.
The steady equations have neither that term nor the third part, as they define the undisturbed flow.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron

from hydroenv.fem.edges import Edges, dotted
from hydroenv.geometry.triangulation import Triangulation

# Measured on Poiseuille flow at Re 1000. Half is too weak, and more shortens the time step.
SLOPE_DAMPING = 0.1
# These terms go unstable at a third of the CFL number that convection tolerates.
_RATE_FACTOR = 3
STILL = 1e-12
"""A squared speed that counts as rest. It keeps the roughness defined in fluid at rest."""


class Opening(Edges):
    """The quadrature points of some facets, with the terms that entering fluid needs.

    No quadrature rule is exact across the kink of the entering speed. So that the engines agree,
    all of them use these points.

    From `Edges` come the [point, node] matrices `value` and `across`, which give a field and its
    derivative along the outward normal. A `velocity` or a `base_flow` is a [node, 2] array.

    Args:
        sides: The facets of each straight or smoothly curved side.

    Attributes:
        side: [point] the index of each point's side. The points are ordered by side.
        height: [point] the height of each point's cell above the facet.
        cell_nodes: [point, 6] the nodes of each point's cell.
    """

    def __init__(self, mesh: Triangulation, sides: list[np.ndarray]) -> None:
        super().__init__(mesh, np.concatenate([np.empty(0, dtype=int), *sides]))
        side_of_facet = np.zeros(len(mesh.facets), dtype=int)
        for side, facets in enumerate(sides):
            side_of_facet[facets] = side
        self.side = side_of_facet[self.facets]
        cells = mesh.facet_cells[self.facets]
        facet_lengths = np.hypot(*mesh.normals[self.facets].T)
        self.height = 2 * mesh.areas[cells] / facet_lengths
        self.cell_nodes = mesh.cells[cells]

    def __len__(self) -> int:
        return len(self.facets)

    def in_cells(self, rows: csr_array) -> np.ndarray:
        """Return [point, 6] the entries of `value` or `across` at each point's `cell_nodes`."""
        if not len(self):
            return np.empty((0, 6))
        points = np.arange(len(self)).repeat(6)
        return rows[points, self.cell_nodes.ravel()].reshape(-1, 6)

    def entering_speed(self, velocity: np.ndarray) -> np.ndarray:
        """Return [point] the speed at which fluid enters, which is 0 where it leaves."""
        return np.maximum(-self._outward_speed(velocity), 0)

    @property
    def rate_per_speed(self) -> np.ndarray:
        """The rate that the CFL guard counts for an entering speed of 1, at each point."""
        return _RATE_FACTOR / self.height

    def explicit_rate(self, velocity: np.ndarray, base_flow: np.ndarray) -> float:
        """Return these terms' rate for the CFL guard, without the base flow's implicit part."""
        if velocity.ndim == 3:
            planes = np.moveaxis(velocity, -1, 0)
            return np.max([self.explicit_rate(plane, base_flow) for plane in planes])
        explicit_speed = np.abs(self.entering_speed(velocity) - self.entering_speed(base_flow))
        return np.max(self.rate_per_speed * explicit_speed, initial=0)

    def implicit_damping(self, base_flow: np.ndarray) -> csr_array:
        """Return the matrix of the outlet term's first and third parts, for a base flow's speed."""
        weights = self.weight * self.entering_speed(base_flow) * SLOPE_DAMPING * self.height
        on_one_component = self.value.T @ diags_array(weights) @ self.across
        slope_damping = kron(on_one_component, eye_array(2))
        return csr_array(slope_damping + self.tangential_damping(base_flow))

    def tangential_speed(self, velocity: np.ndarray) -> np.ndarray:
        """Return [point] the velocity's component along the tangent."""
        return np.sum((self.value @ velocity) * self.tangent, axis=1)

    def tangential_damping(self, velocity: np.ndarray) -> csr_array:
        """Return the matrix of the outlet term's third part, which acts on u - U."""
        tangential = dotted(self.tangent, self.value)
        weights = self.weight * self.entering_speed(velocity) / 2
        return csr_array(tangential.T @ diags_array(weights) @ tangential)

    def scalar_damping(self, velocity: np.ndarray) -> csr_array:
        """Return the matrix of a scalar's term, which acts on T - ambient."""
        weights = self.weight * self.entering_speed(velocity)
        return csr_array(self.value.T @ diags_array(weights) @ self.value)

    def momentum_residual(self, velocity: np.ndarray) -> np.ndarray:
        """Return [node, 2] the outlet's term in the residual of the steady momentum equation."""
        u = self.value @ velocity
        dudn = self.across @ velocity
        counterflow, _ = self._counterflow(velocity)
        roughness, _, _ = _roughness(u, dudn)
        damping = self._steady_damping(u, dudn, counterflow * roughness)
        weights = self.weight * self.entering_speed(velocity)
        return self.value.T @ (weights[:, None] * damping)

    def momentum_jacobian(self, velocity: np.ndarray) -> csr_array:
        """Return the derivative of `momentum_residual` with respect to the velocity's values.

        Both the rows and the columns are in the order u0, v0, u1, v1, ...
        """
        u = self.value @ velocity
        dudn = self.across @ velocity
        entering = self.entering_speed(velocity)
        counterflow, counterflow_jacobian = self._counterflow(velocity)
        roughness, by_u, by_dudn = _roughness(u, dudn)
        # `dotted(vectors, operator)` is the matrix that gives vectors . (operator @ velocity).
        roughness_jacobian = dotted(by_u, self.value) + dotted(by_dudn, self.across)
        strength = counterflow * roughness
        damping = self._steady_damping(u, dudn, strength)

        # By the product rule: the derivatives of the entering speed, the roughness and the
        # counterflow, and then those of each component of u and of du/dn.
        outward_jacobian = dotted(self.normal, self.value)
        jacobian = self._weak_form(damping, -1.0 * (entering > 0), outward_jacobian)
        jacobian += self._weak_form(u, entering * counterflow / 2, roughness_jacobian)
        jacobian += self._weak_form(u, entering * roughness / 2, counterflow_jacobian)
        slope_factor = entering * SLOPE_DAMPING * self.height
        for axis in np.eye(2):
            unit = np.broadcast_to(axis, u.shape)
            jacobian += self._weak_form(unit, entering * strength / 2, dotted(unit, self.value))
            jacobian += self._weak_form(unit, slope_factor, dotted(unit, self.across))
        return csr_array(jacobian)

    def _steady_damping(self, u: np.ndarray, dudn: np.ndarray, strength: np.ndarray) -> np.ndarray:
        """Return [point, 2] SLOPE_DAMPING h du/dn + strength u / 2."""
        return SLOPE_DAMPING * self.height[:, None] * dudn + strength[:, None] * u / 2

    def _weak_form(self, vectors: np.ndarray, factors: np.ndarray, rows: csr_array) -> csr_array:
        """Return the matrix on x of the integral of factors (rows @ x) vectors . test_function."""
        return dotted(vectors, self.value).T @ diags_array(self.weight * factors) @ rows

    def _outward_speed(self, velocity: np.ndarray) -> np.ndarray:
        return np.sum((self.value @ velocity) * self.normal, axis=1)

    def _counterflow(self, velocity: np.ndarray) -> tuple[np.ndarray, csr_array]:
        """Return [point] the counterflow of each point's side, and its [point, value] Jacobian."""
        outward = self._outward_speed(velocity)
        outflow = np.bincount(self.side, self.weight * np.maximum(outward, 0))[self.side]
        inflow = np.bincount(self.side, self.weight * np.maximum(-outward, 0))[self.side]
        mostly_enters = inflow > outflow
        divisor = np.where(mostly_enters, inflow, 1)
        counterflow = np.where(mostly_enters, outflow / divisor, 1)

        # The derivative of a side's counterflow with respect to the outward speed at each point.
        by_speed = mostly_enters * self.weight / divisor * np.where(outward > 0, 1, counterflow)
        num_points = len(self)
        is_on_side = csr_array(
            (np.ones(num_points), (np.arange(num_points), self.side)),
            shape=(num_points, num_points),
        )
        side_jacobian = is_on_side.T @ diags_array(by_speed) @ dotted(self.normal, self.value)
        return counterflow, is_on_side @ side_jacobian


def _roughness(u: np.ndarray, dudn: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return [point] the roughness, and [point, 2] its derivatives by u and by du/dn.

    The roughness is 3 s^2 - 2 s^3, with the ratio s = |du/dn|^2 / (|du/dn|^2 + |u|^2).
    """
    squared_dudn = np.square(dudn).sum(axis=1)
    total = squared_dudn + np.square(u).sum(axis=1) + STILL
    ratio = squared_dudn / total
    roughness = ratio**2 * (3 - 2 * ratio)
    by_ratio = 6 * ratio * (1 - ratio)
    by_u = -2 * u * (by_ratio * ratio / total)[:, None]
    by_dudn = 2 * dudn * (by_ratio * (1 - ratio) / total)[:, None]
    return roughness, by_u, by_dudn
