"""The flow's fields, at any points or at the nodes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, diags_array, kron

from hydroenv.fem.fields import Fields, Layout
from hydroenv.fem.operators import Operators
from hydroenv.fem.planes import Planes, at_each
from hydroenv.fem.probes import FIELDS, Grid, Probe, Probes, check_field, components_of
from hydroenv.fem.sampling import Points
from hydroenv.runtime.checks import as_points

FIELD_NAMES = tuple(FIELDS)
MAX_POINTS = 10_000_000  # With a span, times its planes.


def field_names(names: Any, layout: Layout) -> list[str]:
    """The checked names in a list of fields, or of one."""
    listed = names if isinstance(names, list | tuple) else [names]
    return [check_field(name, layout) for name in listed]


class MeshData(NamedTuple):
    """The mesh on which fields are given.

    Attributes:
        points: [node, 2] the vertices, and then the midpoints of the edges. With a span, [node, 3]:
            those in each plane in turn, and in the first once more, a period on.
        cells: [cell, 6] quadratic triangles as VTK has them: three vertices counter-clockwise, and
            then the midpoint of the edge after each. With a span, linear wedges: a triangle that is
            counter-clockwise in x and y, and then the same in the next plane.
        mass_matrix: [node, node]. For scalars at the nodes, f @ mass_matrix @ g integrates f g.
    """

    points: np.ndarray
    cells: np.ndarray
    mass_matrix: csr_array

    @classmethod
    def of(cls, layout: Layout) -> Self:
        mesh, span = layout.mesh.cut, layout.span
        mass = Operators(mesh, anchor=np.arange(0)).mass
        if not span:
            return cls(mesh.nodes.copy(), mesh.cells[:, [0, 1, 2, 5, 3, 4]], mass)
        points, count = at_each(_layers(span), mesh.nodes), len(mesh.nodes)
        wedges = np.hstack([mesh.quarters, mesh.quarters + count])
        cells = (wedges + count * np.arange(span.count)[:, None, None]).reshape(-1, 6)
        widths = span.spacing * np.r_[0.5, np.ones(span.count - 1), 0.5]
        return cls(points, cells, csr_array(kron(diags_array(widths), mass, format="csr")))


class Sampler:
    """It keeps the matrices for the nodes and for the last points, as both are asked for often."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._mesh = layout, layout.mesh
        self._last: _Samples | None = None
        self._grids: dict[str, Grid] = {}

    def sample(
        self, name: str, flows: list[Fields], points: Any = None, outside: float | None = None
    ) -> np.ndarray:
        """[flow, point] values, or for a vector [flow, point, component]."""
        span, count = self._layout.span, len(components_of(name, self._layout))
        shape = len(flows), -1, *[count] * (count > 1)
        if points is not None:
            checked = as_points("points", points, MAX_POINTS // span.count, (span.dimensions,))
            at = self._at(checked, outside is None)
        elif span:
            return np.reshape([self.in_planes(name, f, _layers(span)) for f in flows], shape)
        elif name in ("velocity", "temperature"):
            return np.array([fields[name][self._mesh.of_cut] for fields in flows], dtype=float)
        else:
            at = self._at_nodes
        values = np.reshape([at[name].read(fields.values) for fields in flows], shape)
        if outside is not None:
            values[:, ~at.probes.in_fluid] = outside
        return values

    def in_planes(self, name: str, fields: Fields, z: np.ndarray) -> np.ndarray:
        """[z, node, component] of a span."""
        if name not in self._grids:
            points = Points(self._mesh, self._mesh.cut.nodes)
            self._grids[name] = Grid(self._layout, points, components_of(name, self._layout))
        return self._grids[name].read(fields.values, z)

    def source(self, fields: Fields) -> Callable[[str], np.ndarray]:
        """One flow's fields at the nodes, by name."""
        return lambda name: self.sample(name, [fields])[0]

    @cached_property
    def _at_nodes(self) -> "_Samples":
        return _Samples(self._layout, self._mesh.cut.nodes, strict=False)

    def _at(self, coordinates: np.ndarray, strict: bool) -> "_Samples":
        last = self._last
        if (
            last is None
            or last.strict != strict
            or not np.array_equal(last.coordinates, coordinates)
        ):
            last = self._last = _Samples(self._layout, coordinates, strict)
        return last


class _Samples(dict[str, Probe]):
    """Each field's matrices for some points, made when first needed.

    Args:
        strict: Whether they must all be in the fluid.
    """

    def __init__(self, layout: Layout, coordinates: np.ndarray, strict: bool) -> None:
        self.coordinates, self.strict, self._layout = coordinates, strict, layout
        self.probes = Probes(layout, coordinates, "point" if strict else None)

    def __missing__(self, name: str) -> Probe:
        return self.setdefault(name, self.probes.of(components_of(name, self._layout)))


def _layers(span: Planes) -> np.ndarray:
    return np.append(span.z, span.z[0] + span.length)
