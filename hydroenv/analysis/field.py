"""The fields that a linear analysis gives: modes, forcings, responses and maps."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.linear import Pencil
from hydroenv.fem.sampling import in_fluid
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.checks import apply_test, as_points, choice

Region = Callable[..., ArrayLike]
"""A test of x and y, in the user's units, that is true inside a region."""

_MAX_POINTS = 10_000_000


@dataclass(frozen=True, eq=False)
class Field:
    """A field on a flow's mesh, in the user's units. Calling it samples it at points.

    Attributes:
        mesh: The mesh. Its `nodes` are the points at which the variables have their values.
        variables: [node, ...] the values by name. A mode, a forcing or a response has a "velocity",
            and in a heated flow a "temperature". A map has only a "magnitude".
        region: The region outside which the field is 0, if there is one.
    """

    mesh: Triangulation
    variables: Mapping[str, np.ndarray]
    region: Region | None = None

    @classmethod
    def of(
        cls,
        pencil: Pencil,
        mesh: Triangulation,
        x: np.ndarray,
        velocity_unit: float,
        scalar_unit: float,
        region: Region | None = None,
    ) -> "Field":
        """Return the velocity and the scalars of a pencil's vector, each times its unit."""
        variables = {"velocity": velocity_unit * (pencil.velocity @ x).reshape(len(mesh.nodes), -1)}
        for name, matrix in pencil.scalars.items():
            variables[name] = scalar_unit * (matrix @ x)
        return cls(mesh, variables, region)

    def __call__(self, points: ArrayLike, name: str | None = None) -> np.ndarray:
        """Return the field at [point, 2] points: [point, component] if it is a velocity.

        Args:
            name: The variable to sample. The default is the velocity, or a map's magnitude.

        Raises:
            InputError: If a point is not in the fluid.
        """
        points = as_points("points", points, most=_MAX_POINTS)
        values = self.variables[self._name(name)]
        return self._masked(in_fluid(self.mesh, points, "point").quadratic() @ values, points)

    @property
    def values(self) -> np.ndarray:
        """The velocity as [node, component], or a map's magnitude as [node]."""
        return self.at_nodes()

    def at_nodes(self, name: str | None = None) -> np.ndarray:
        """Return a variable at the mesh's nodes. The default is as for sampling."""
        return self._masked(self.variables[self._name(name)], self.mesh.nodes)

    def _name(self, name: str | None) -> str:
        return next(iter(self.variables)) if name is None else choice("field", name, self.variables)

    def _masked(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        if self.region is None:
            return values
        is_inside = apply_test(self.region, points).astype(bool)
        return (values.T * is_inside).T
