"""A scalar that the flow carries: dT/dt + u . grad T = diffusivity lap T."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hydroenv.fem.fields import Variable
from hydroenv.geometry.triangulation import Triangulation

# The buoyancy frequency is explicit too, but no grid's finest wave makes more of it.
BUOYANCY_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Scalar:
    """Attributes:
    prandtl: The viscosity over its diffusivity.
    buoyancy: [2] the force on the fluid where it is 1.
    walls: The facets of each boundary on which it is prescribed.
    values: [node] what is prescribed there while every input is 0.
    """

    name: str
    mesh: Triangulation
    prandtl: float
    buoyancy: np.ndarray
    walls: tuple[np.ndarray, ...]
    values: np.ndarray

    @property
    def flux(self) -> str:
        """The name of the variable for what enters the fluid at each node of the boundary."""
        return f"{self.name}_flux"

    @property
    def variables(self) -> tuple[Variable, ...]:
        return Variable(self.name, "nodes", has_history=True), Variable(self.flux, "boundary")

    @cached_property
    def facets(self) -> np.ndarray:
        return np.unique(np.concatenate(self.walls))

    @cached_property
    def is_fixed(self) -> np.ndarray:
        """[node]"""
        return np.isin(np.arange(len(self.values)), self.mesh.facets[self.facets])

    def rate(self, values: np.ndarray) -> float:
        """What the guard watches: a share of the greatest buoyancy frequency, stable or not."""
        corners, along = values[self.mesh.cells[:, :3]], self.mesh.gradients @ self.buoyancy
        return self.rate_at(np.abs(np.einsum("ck...,ck->c...", corners, along)).max())

    def rate_at(self, steepest: Any) -> Any:
        """The same, from the greatest slope of its buoyancy."""
        return BUOYANCY_SHARE * steepest**0.5
