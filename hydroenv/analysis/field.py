"""The fields that a linear analysis gives: modes, forcings, responses and maps."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.linear import Pencil
from hydroenv.fem.physics import Physics
from hydroenv.fem.sampling import in_fluid
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.io.vtu import write_vtu
from hydroenv.runtime.checks import as_path, as_points, choice, is_in_region

Region = Callable[..., ArrayLike]
"""A test of x and y, in the user's units, that is true inside a region."""

_MAX_POINTS = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Field:
    """A field on a flow's mesh, in the flow's units. `field(points)` samples it.

    Attributes:
        mesh: The mesh. Its `nodes` are the points at which the variables have their values.
        variables: [node, ...] the values by name. The first is the main one: a "velocity", a
            "force" or a map's "magnitude". In a heated flow, a "temperature" may follow.
        region: The region outside which the field is 0, if there is one.
    """

    mesh: Triangulation
    variables: Mapping[str, np.ndarray]
    region: Region | None = None

    def __repr__(self) -> str:
        return f"<Field of {' and '.join(self.variables)} at {len(self.mesh.nodes):,} nodes>"

    def __call__(self, points: ArrayLike, name: str | None = None) -> np.ndarray:
        """Return a variable at [point, 2] points: as [point, component] if it is a vector.

        Args:
            name: The variable's name. The default is the main variable.

        Raises:
            InputError: If a point is not in the fluid.
        """
        points = as_points("points", points, most=_MAX_POINTS)
        values = self._variable(name)
        return self._masked(in_fluid(self.mesh, points, "point").quadratic() @ values, points)

    @property
    def values(self) -> np.ndarray:
        """The main variable at the mesh's nodes."""
        return self.at_nodes()

    def at_nodes(self, name: str | None = None) -> np.ndarray:
        """Return a variable at the mesh's nodes. The default is the main variable."""
        return self._masked(self._variable(name), self.mesh.nodes)

    def magnitude(self, name: str | None = None) -> np.ndarray:
        """Return [node] a variable's magnitude. The default is the main variable."""
        return np.linalg.norm(self.at_nodes(name).reshape(len(self.mesh.nodes), -1), axis=1)

    @property
    def peak(self) -> np.ndarray:
        """The x and the y of the node at which the main variable's magnitude is greatest."""
        return self.mesh.nodes[self.magnitude().argmax()].copy()

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw every component into a .png, .pdf or .svg file.

        A complex field is shown at the phase of its peak.
        """
        from hydroenv.viz.field_plots import plot_field  # Matplotlib is optional.

        plot_field(as_path("path", path), self.mesh, self.all_at_nodes())

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write a .vtu file for ParaView. A complex variable gets a real and an imaginary part."""
        write_vtu(as_path("path", path), self.mesh, self.all_at_nodes())

    def all_at_nodes(self) -> dict[str, np.ndarray]:
        """Return every variable at the mesh's nodes, by its name."""
        return {name: self.at_nodes(name) for name in self.variables}

    def _variable(self, name: str | None) -> np.ndarray:
        if name is None:
            return next(iter(self.variables.values()))
        return self.variables[choice("variable", name, self.variables)]

    def _masked(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        if self.region is None:
            return values
        return (values.T * is_in_region("The field's region", self.region, points)).T


def velocity_field(
    pencil: Pencil, physics: Physics, x: np.ndarray, scalar_unit: float = 1
) -> Field:
    """Return the velocity and the scalars that a pencil's vector stands for.

    Args:
        scalar_unit: A factor on the scalars, which otherwise are not scaled.
    """
    mesh = physics.layout.in_user_units.mesh
    velocity = physics.scales.speed * (pencil.velocity @ x).reshape(len(mesh.nodes), -1)
    scalars = {name: scalar_unit * (matrix @ x) for name, matrix in pencil.scalars.items()}
    return Field(mesh, {"velocity": velocity, **scalars})
