"""The flow's fields, at any points or at the nodes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.fields import Fields, Layout
from hydroenv.fem.sampling import Points, in_fluid
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.checks import as_points
from hydroenv.tasks.sensors import PROBED, check_field

FIELD_NAMES = tuple(PROBED)
MAX_POINTS = 10_000_000


def field_names(names: Any, layout: Layout) -> list[str]:
    """The checked names in a list of fields, or of one."""
    listed = names if isinstance(names, list | tuple) else [names]
    return [check_field(name, layout) for name in listed]


class MeshData(NamedTuple):
    """The mesh on which fields are given.

    Attributes:
        points: [node, 2] the vertices, and then the midpoints of the edges.
        cells: [cell, 6] quadratic triangles as VTK has them: three vertices counter-clockwise, and
            then the midpoint of the edge after each.
        mass_matrix: [node, node]. For scalars at the nodes, f @ mass_matrix @ g integrates f g.
    """

    points: np.ndarray
    cells: np.ndarray
    mass_matrix: csr_array


class Sampler:
    """It keeps the matrices for the nodes and for the last points, as both are asked for often."""

    def __init__(self, mesh: Triangulation) -> None:
        self._mesh = mesh
        self._last: _Samples | None = None

    def sample(
        self, name: str, flows: list[Fields], points: Any = None, outside: float | None = None
    ) -> np.ndarray:
        """[flow, point] values, or for the velocity [flow, point, 2]."""
        variable, _, symbols = PROBED[check_field(name, flows[0].layout)]
        if name == variable != "pressure" and points is None:
            return np.array([fields[variable][self._mesh.of_cut] for fields in flows], dtype=float)
        if points is None:
            at = self._at_nodes
        else:
            at = self._at(as_points("points", points, MAX_POINTS), outside is None)
        values = np.array([at[name] @ fields[variable].ravel() for fields in flows])
        if len(symbols) > 1:
            values = values.reshape(len(flows), -1, len(symbols))
        if outside is not None:
            values[:, ~at.points.in_fluid] = outside
        return values

    def source(self, fields: Fields) -> Callable[[str], np.ndarray]:
        """One flow's fields at the nodes, by name."""
        return lambda name: self.sample(name, [fields])[0]

    @cached_property
    def _at_nodes(self) -> "_Samples":
        return _Samples(self._mesh, self._mesh.cut.nodes, strict=False)

    def _at(self, coordinates: np.ndarray, strict: bool) -> "_Samples":
        last = self._last
        if (
            last is None
            or last.strict != strict
            or not np.array_equal(last.coordinates, coordinates)
        ):
            last = self._last = _Samples(self._mesh, coordinates, strict)
        return last


class _Samples(dict[str, csr_array]):
    """Each field's matrix for some points, made when first needed.

    Args:
        strict: Whether they must all be in the fluid.
    """

    def __init__(self, mesh: Triangulation, coordinates: np.ndarray, strict: bool) -> None:
        self.coordinates, self.strict = coordinates, strict
        self.points = in_fluid(mesh, coordinates, "point") if strict else Points(mesh, coordinates)

    def __missing__(self, name: str) -> csr_array:
        return self.setdefault(name, PROBED[name][1](self.points))
