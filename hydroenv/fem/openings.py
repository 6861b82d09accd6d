"""Boundaries through which fluid can enter without a prescribed value.

Where fluid enters, the equations need to be told what it brings. Without that, they extrapolate
from the inside, and the solution grows without bound. Each term here is proportional to the
entering speed a = max(-u . n, 0), so none acts where fluid only leaves.

On an outlet, the momentum equation gains

    a (SLOPE_DAMPING h du/dn + counterflow roughness u / 2 + ((u - U) . t) t / 2)

where h is the height of the cell, t the tangent and U the wind. All three parts vanish on a
developed inflow of any strength, and on a uniform stream at any angle.

- The first part enforces du/dn = 0, which viscosity alone cannot do at a high Reynolds number.
- The second cancels the kinetic energy that a passing vortex draws in. `roughness` goes from 0 in
  a developed flow to 1 where |du/dn| is well above |u|. `counterflow` is the volume that leaves
  through the same side of the outlet over the volume that enters, up to 1. Without that factor,
  a pure inflow could choke itself: the term would roughen the flow, and so keep itself on.
- The third says that fluid enters with the undisturbed flow's velocity along the outlet.

Likewise a scalar's equation gains a (T - ambient), with the value of the undisturbed flow there.
The steady equations have neither that term nor the third part, as they are the undisturbed flow.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron

from hydroenv.fem.edges import Edges, dotted
from hydroenv.geometry.triangulation import Triangulation

# Measured on Poiseuille flow at Re 1000. Half of it is too weak, and more shortens the time step.
SLOPE_DAMPING = 0.1
# These terms go unstable at a third of the CFL number that convection bears.
_STIFFNESS = 3
STILL = 1e-12
"""A squared speed that counts as rest. It keeps the roughness defined there."""


class Opening(Edges):
    """The quadrature points of some facets, with the terms that entering fluid needs.

    No rule is exact across the kink of the entering speed, so every engine uses these points.

    Args:
        sides: The facets of each straight or smoothly curved side.

    Attributes:
        side: [point] the number of its side. The points come side by side.
        height: [point] the height of its cell over the facet.
        cell_nodes: [point, 6] the nodes of its cell.
    """

    def __init__(self, mesh: Triangulation, sides: list[np.ndarray]) -> None:
        super().__init__(mesh, np.concatenate([np.empty(0, dtype=int), *sides]))
        side_of_facet = np.zeros(len(mesh.facets), dtype=int)
        for number, facets in enumerate(sides):
            side_of_facet[facets] = number
        self.side = side_of_facet[self.facets]
        cells = mesh.facet_cells[self.facets]
        self.height = 2 * mesh.areas[cells] / np.hypot(*mesh.normals[self.facets].T)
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
        """[point] what an entering speed of 1 counts as, among the guard's rates."""
        return _STIFFNESS / self.height

    def explicit_rate(self, velocity: np.ndarray, base_flow: np.ndarray) -> float:
        """Return the guard's rate for these terms. The wind's part of them is implicit."""
        if velocity.ndim == 3:
            planes = np.moveaxis(velocity, -1, 0)
            return np.max([self.explicit_rate(plane, base_flow) for plane in planes])
        explicit_speed = np.abs(self.entering_speed(velocity) - self.entering_speed(base_flow))
        return np.max(self.rate_per_speed * explicit_speed, initial=0)

    def implicit_damping(self, base_flow: np.ndarray) -> csr_array:
        """Return the matrix of the outlet's first and third part, where the wind enters."""
        weights = self.weight * self.entering_speed(base_flow) * SLOPE_DAMPING * self.height
        on_slopes = kron(self.value.T @ diags_array(weights) @ self.across, eye_array(2))
        return csr_array(on_slopes + self.tangential_damping(base_flow))

    def tangential_speed(self, velocity: np.ndarray) -> np.ndarray:
        return np.sum((self.value @ velocity) * self.tangent, axis=1)

    def tangential_damping(self, velocity: np.ndarray) -> csr_array:
        """Return the matrix of the outlet's term on the velocity's departure from the wind."""
        along = dotted(self.tangent, self.value)
        weights = self.weight * self.entering_speed(velocity) / 2
        return csr_array(along.T @ diags_array(weights) @ along)

    def scalar_damping(self, velocity: np.ndarray) -> csr_array:
        """Return the matrix of a scalar's term, which acts on its departure from the ambient."""
        weights = self.weight * self.entering_speed(velocity)
        return csr_array(self.value.T @ diags_array(weights) @ self.value)

    def momentum_residual(self, velocity: np.ndarray) -> np.ndarray:
        """Return [node, 2] the outlet's term in the residual of the steady momentum equation."""
        here = self.value @ velocity
        slope = self.across @ velocity
        share = self._counterflow(velocity)[0] * _roughness(here, slope)[0]
        bracket = SLOPE_DAMPING * self.height[:, None] * slope + share[:, None] * here / 2
        return self.value.T @ ((self.weight * self.entering_speed(velocity))[:, None] * bracket)

    def momentum_jacobian(self, velocity: np.ndarray) -> csr_array:
        """Return the derivative of `momentum_residual` by the velocity's values."""
        here = self.value @ velocity
        slope = self.across @ velocity
        entering = self.entering_speed(velocity)
        counterflow, by_counterflow = self._counterflow(velocity)
        roughness, by_here, by_slope = _roughness(here, slope)
        share = counterflow * roughness

        def tested(vectors: np.ndarray, weights: np.ndarray, rows: csr_array) -> csr_array:
            return dotted(vectors, self.value).T @ diags_array(self.weight * weights) @ rows

        bracket = SLOPE_DAMPING * self.height[:, None] * slope + share[:, None] * here / 2
        by_roughness = dotted(by_here, self.value) + dotted(by_slope, self.across)
        jacobian = tested(bracket, -1.0 * (entering > 0), dotted(self.normal, self.value))
        jacobian += tested(here, entering * counterflow / 2, by_roughness)
        jacobian += tested(here, entering * roughness / 2, by_counterflow)
        for axis in np.eye(2):
            along = np.broadcast_to(axis, here.shape)
            jacobian += tested(along, entering * share / 2, dotted(along, self.value))
            damping = entering * SLOPE_DAMPING * self.height
            jacobian += tested(along, damping, dotted(along, self.across))
        return csr_array(jacobian)

    def _outward_speed(self, velocity: np.ndarray) -> np.ndarray:
        return np.sum((self.value @ velocity) * self.normal, axis=1)

    def _counterflow(self, velocity: np.ndarray) -> tuple[np.ndarray, csr_array]:
        """Return [point] the counterflow of its side, and its derivative by the velocity."""
        outward = self._outward_speed(velocity)
        leaving = np.bincount(self.side, self.weight * np.maximum(outward, 0))[self.side]
        entering = np.bincount(self.side, self.weight * np.maximum(-outward, 0))[self.side]
        mostly_enters = entering > leaving
        divisor = np.where(mostly_enters, entering, 1)
        counterflow = np.where(mostly_enters, leaving / divisor, 1)

        by_speed = mostly_enters * self.weight / divisor * np.where(outward > 0, 1, counterflow)
        points = np.arange(len(self))
        on_side = csr_array((np.ones(len(self)), (points, self.side)), shape=(len(self), len(self)))
        by_side = on_side.T @ diags_array(by_speed) @ dotted(self.normal, self.value)
        return counterflow, on_side @ by_side


def _roughness(here: np.ndarray, slope: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return [point] the roughness, and [point, 2] its derivatives by u and by du/dn."""
    squared_slope = np.square(slope).sum(axis=1)
    total = squared_slope + np.square(here).sum(axis=1) + STILL
    ratio = squared_slope / total
    by_ratio = 6 * ratio * (1 - ratio)
    by_here = -2 * here * (by_ratio * ratio / total)[:, None]
    by_slope = 2 * slope * (by_ratio * (1 - ratio) / total)[:, None]
    return ratio**2 * (3 - 2 * ratio), by_here, by_slope
