"""A scalar that the flow carries: dT/dt + u . grad T = diffusivity lap T."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_array, csr_array, diags_array
from scipy.sparse.linalg import spsolve

from hydroenv.fem.edges import Edges
from hydroenv.fem.fields import Variable
from hydroenv.fem.operators import Operators
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.arrays import Array

# The fraction of the buoyancy frequency that the CFL guard counts. Buoyancy is explicit too, but
# unlike convection it is no faster for a mesh's finest waves.
BUOYANCY_SHARE = 0.5


class RateLaw(NamedTuple):
    """The rule that turns a peak value into a rate: a factor times the peak, or times its root."""

    factor: float
    takes_root: bool

    def __call__(self, peak: Array) -> Array:
        """Return the rate at a peak value."""
        return self.factor * (peak**0.5 if self.takes_root else peak)


class WallFlux(NamedTuple):
    """A wall on which a scalar's gradient is given.

    Attributes:
        gradient: [point] the derivative along the outward normal, at the points of `edges`.
    """

    edges: Edges
    gradient: np.ndarray

    @property
    def mean(self) -> float:
        """The gradient's mean over the wall."""
        return float(np.average(self.gradient, weights=self.edges.weight))


@dataclass(frozen=True, eq=False)
class Scalar:
    """A transported scalar field, such as the temperature, with its boundary conditions.

    Attributes:
        prandtl: The viscosity divided by the scalar's diffusivity.
        buoyancy: [2] the force on the fluid where the scalar is 1.
        walls: The facets of each boundary on which the scalar is prescribed.
        values: [node] the prescribed values while every input is 0.
        wall_fluxes: The walls on which the scalar's gradient is given. On all others it is 0.
        has_sink: Whether a uniform sink removes the net flux that a floating scalar gains.
    """

    name: str
    mesh: Triangulation
    prandtl: float
    buoyancy: np.ndarray
    walls: tuple[np.ndarray, ...]
    values: np.ndarray
    wall_fluxes: tuple[WallFlux, ...] = field(default=(), kw_only=True)
    has_sink: bool = field(default=False, kw_only=True)

    @property
    def flux(self) -> str:
        """The name of the variable for the flux into the fluid where the scalar is prescribed."""
        return f"{self.name}_flux"

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The variables that the scalar adds to the state: the field and its flux."""
        return Variable(self.name, "nodes", has_history=True), Variable(self.flux, "boundary")

    @cached_property
    def facets(self) -> np.ndarray:
        """All the facets on which the scalar is prescribed."""
        return np.unique(np.concatenate([np.empty(0, dtype=int), *self.walls]))

    @cached_property
    def is_fixed(self) -> np.ndarray:
        """Whether the scalar is prescribed, for each node."""
        return np.isin(np.arange(len(self.values)), self.mesh.facets[self.facets])

    @property
    def is_floating(self) -> bool:
        """Whether only fluxes are given, so that no boundary sets the scalar's level."""
        return bool(self.wall_fluxes) and not self.walls

    @cached_property
    def flux_load(self) -> np.ndarray:
        """The [node] integral of the given gradients times each basis function."""
        load = np.zeros(len(self.values))
        for edges, gradient in self.wall_fluxes:
            load += edges.value.T @ (edges.weight * gradient)
        return load

    @cached_property
    def conduction(self) -> np.ndarray:
        """The [node] steady field in a fluid at rest."""
        return self.conducted(self.values, self.flux_load)

    def conducted(self, values: np.ndarray, flux_load: np.ndarray) -> np.ndarray:
        """Return [node] the steady field in a fluid at rest, for other `values` and `flux_load`."""
        operators = Operators(self.mesh, anchor=np.empty(0, dtype=int))
        return self.solve(operators.stiffness, values, flux_load, operators.weights)

    def solve(
        self, matrix: csr_array, values: np.ndarray, load: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return [node] the solution of matrix @ field = load that has some prescribed values.

        A floating scalar gets the mean 0 instead, and a uniform sink takes up its net load.

        Args:
            weights: [node] the weights that integrate a field over the domain.
        """
        if self.is_floating:
            bordered = block_array(
                [[matrix, weights[:, None]], [weights[None], None]], format="csc"
            )
            return spsolve(bordered, np.append(load, 0))[:-1]
        system = diags_array(1.0 * ~self.is_fixed) @ matrix + diags_array(1.0 * self.is_fixed)
        return spsolve(csr_array(system), np.where(self.is_fixed, values, load))

    def rate(self, values: np.ndarray) -> float:
        """Return the scalar's rate for the CFL guard.

        The rate is a fraction of the greatest buoyancy frequency. Stable and unstable
        stratification count alike.
        """
        at_corners = values[self.mesh.cells[:, :3]]
        basis_slopes = self.mesh.gradients @ self.buoyancy
        buoyancy_slopes = np.einsum("ck...,ck->c...", at_corners, basis_slopes)
        return self.rate_law(np.abs(buoyancy_slopes).max())

    @property
    def rate_law(self) -> RateLaw:
        """The rule that gives the `rate` from the greatest magnitude of buoyancy . grad(scalar)."""
        return RateLaw(BUOYANCY_SHARE, takes_root=True)
