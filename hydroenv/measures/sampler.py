"""Sampling of a flow's fields, at any points or at the mesh's nodes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, diags_array, kron

from hydroenv.fem.fields import Fields, Layout
from hydroenv.fem.operators import Operators
from hydroenv.fem.planes import Planes, repeat_at_each_z
from hydroenv.fem.probes import FIELDS, Grid, Probe, Probes, check_field, components_of
from hydroenv.fem.sampling import Points
from hydroenv.runtime.checks import as_points
from hydroenv.spec.scales import FIELD_DIMENSIONS, unit_of

FIELD_NAMES = tuple(FIELDS)
MAX_POINTS = 10_000_000  # With a span, this limits the number of points times that of planes.


def field_names(names: Any, layout: Layout) -> list[str]:
    """Return a user's field name, or list of names, as a list. The flow must have each field."""
    listed = names if isinstance(names, list | tuple) else [names]
    return [check_field(name, layout) for name in listed]


class MeshData(NamedTuple):
    """The mesh on which fields are given.

    Attributes:
        points: [node, 2] the vertices, and then the midpoints of the edges. With a span they are
            [node, 3]: the nodes of each plane in turn, and then the first plane's again, one period
            further along z.
        cells: [cell, 6] quadratic triangles in VTK's order: three vertices counter-clockwise, and
            then the midpoint of the edge after each. With a span they are linear wedges: a triangle
            that is counter-clockwise in x and y, and then the same triangle in the next plane.
        mass_matrix: [node, node]. For scalars at the nodes, f @ mass_matrix @ g integrates f g.
    """

    points: np.ndarray
    cells: np.ndarray
    mass_matrix: csr_array

    @classmethod
    def of(cls, layout: Layout) -> Self:
        """Return a layout's mesh in the user's units. Each periodic side has nodes of its own."""
        layout = layout.in_user_units
        mesh = layout.mesh.cut
        span = layout.span
        mass = Operators(mesh, anchor=np.arange(0)).mass
        if not span:
            return cls(mesh.nodes.copy(), mesh.cells[:, [0, 1, 2, 5, 3, 4]], mass)
        points = repeat_at_each_z(_z_with_periodic_end(span), mesh.nodes)
        nodes_per_plane = len(mesh.nodes)
        first_wedges = np.hstack([mesh.quarters, mesh.quarters + nodes_per_plane])
        plane_offsets = nodes_per_plane * np.arange(span.count)[:, None, None]
        cells = (first_wedges + plane_offsets).reshape(-1, 6)
        trapezoid_weights = span.spacing * np.r_[0.5, np.ones(span.count - 1), 0.5]
        volume_mass = kron(diags_array(trapezoid_weights), mass, format="csr")
        return cls(points, cells, csr_array(volume_mass))


class Sampler:
    """The evaluation of fields, by their names, at points or at the nodes of `MeshData`.

    It reads the solver's scaled `Fields`. The points and the results are in the user's units.

    The matrices for the nodes and for the most recent points are cached, as both are used often.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._mesh = layout.mesh
        self._recent_probes: _FieldProbes | None = None
        self._grids: dict[str, Grid] = {}

    def sample(
        self, name: str, flows: list[Fields], points: Any = None, outside: float | None = None
    ) -> np.ndarray:
        """Return [flow, point] a field's values, or [flow, point, component] for a vector.

        Args:
            points: The user's coordinates, which are checked here, or None for the nodes.
            outside: The value at points outside the fluid. If None, such a point is an error.
        """
        span = self._layout.span
        scales = self._layout.scales
        components = len(components_of(name, self._layout))
        unit = unit_of(FIELD_DIMENSIONS[name], scales)
        shape = (len(flows), -1, components) if components > 1 else (len(flows), -1)
        if points is not None:
            coordinates = as_points("points", points, MAX_POINTS // span.count, (span.dimensions,))
            probes = self._probes_at(coordinates / scales.length, strict=outside is None)
        elif span:
            z = _z_with_periodic_end(span)
            return unit * np.reshape([self._in_planes(name, fields, z) for fields in flows], shape)
        elif name in ("velocity", "temperature"):  # These are stored at the nodes.
            return unit * np.array(
                [fields[name][self._mesh.node_of_cut_node] for fields in flows], dtype=float
            )
        else:
            probes = self._node_probes
        values = unit * np.reshape([probes[name].read(fields.values) for fields in flows], shape)
        if outside is not None:
            values[:, ~probes.locations.in_fluid] = outside
        return values

    def _in_planes(self, name: str, fields: Fields, z: np.ndarray) -> np.ndarray:
        """Return [z, node, component] a span's field at the nodes of a plane, at each given z."""
        if name not in self._grids:
            points = Points(self._mesh, self._mesh.cut.nodes)
            self._grids[name] = Grid(self._layout, points, components_of(name, self._layout))
        return self._grids[name].read(fields.values, z)

    def source(self, fields: Fields) -> Callable[[str], np.ndarray]:
        """Return a function that gives any one of these fields at the nodes, by its name."""
        return lambda name: self.sample(name, [fields])[0]

    @cached_property
    def _node_probes(self) -> "_FieldProbes":
        return _FieldProbes(self._layout, self._mesh.cut.nodes, strict=False)

    def _probes_at(self, coordinates: np.ndarray, strict: bool) -> "_FieldProbes":
        """Return the probes at some points. The most recent ones are reused if they match."""
        probes = self._recent_probes
        if (
            probes is None
            or probes.strict != strict
            or not np.array_equal(probes.coordinates, coordinates)
        ):
            probes = _FieldProbes(self._layout, coordinates, strict)
            self._recent_probes = probes
        return probes


class _FieldProbes(dict[str, Probe]):
    """The probe of each field at some points, by the field's name. Each is made at first use.

    Args:
        strict: Whether all the points must be in the fluid.
    """

    def __init__(self, layout: Layout, coordinates: np.ndarray, strict: bool) -> None:
        self.coordinates = coordinates
        self.strict = strict
        self.locations = Probes(layout, coordinates, "point" if strict else None)
        self._layout = layout

    def __missing__(self, name: str) -> Probe:
        return self.setdefault(name, self.locations.of(components_of(name, self._layout)))


def _z_with_periodic_end(span: Planes) -> np.ndarray:
    """Return the z of each plane, and then that of the first plane one period further on."""
    return np.append(span.z, span.z[0] + span.length)
