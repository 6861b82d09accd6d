"""A scalar that the flow carries: dT/dt + u . grad T = diffusivity lap T."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hydroenv.fem.fields import Variable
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


@dataclass(frozen=True, eq=False)
class Scalar:
    """A transported scalar field, such as the temperature, with its boundary conditions.

    Attributes:
        prandtl: The viscosity divided by the scalar's diffusivity.
        buoyancy: [2] the force on the fluid where the scalar is 1.
        walls: The facets of each boundary on which the scalar is prescribed.
        values: [node] the prescribed values while every input is 0.
    """

    name: str
    mesh: Triangulation
    prandtl: float
    buoyancy: np.ndarray
    walls: tuple[np.ndarray, ...]
    values: np.ndarray

    @property
    def flux(self) -> str:
        """The name of the variable for the scalar's flux into the fluid at the boundary's nodes."""
        return f"{self.name}_flux"

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The variables that the scalar adds to the state: the field and its flux."""
        return Variable(self.name, "nodes", has_history=True), Variable(self.flux, "boundary")

    @cached_property
    def facets(self) -> np.ndarray:
        """All the facets on which the scalar is prescribed."""
        return np.unique(np.concatenate(self.walls))

    @cached_property
    def is_fixed(self) -> np.ndarray:
        """Whether the scalar is prescribed, for each node."""
        return np.isin(np.arange(len(self.values)), self.mesh.facets[self.facets])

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
