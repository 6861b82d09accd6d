"""A mesh in Firedrake: its Taylor-Hood spaces, and the way between their numbering and ours."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from finat.point_set import PointSet
from finat.quadrature import QuadratureRule
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from hydroenv.fem.boundary import Boundary
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.firedrake import fd

_NODES = np.array([(0, 0), (1, 0), (0, 1), (0.5, 0.5), (0, 0.5), (0.5, 0)])


class _NodalRule(QuadratureRule):
    ufl_signature = "equal weights at the quadratic nodes"  # UFL keys its kernels by this.


class Spaces:
    """Quadratic vectors in `V` and scalars in `S`, linear ones in `Q` and constants in `R`, on this
    process or across `comm`. Arrays in our numbering are whole on every rank.

    Args:
        parts: Further sets of facets that will need a measure or a condition of their own.

    Attributes:
        outlet, anchor: Measures on those facets of the boundary; None where it has none.
    """

    def __init__(
        self, boundary: Boundary, comm: Any = None, parts: Sequence[np.ndarray] = ()
    ) -> None:
        ours = boundary.mesh
        held = boundary.held[ours.facets[:, 2]].diagonal(axis1=1, axis2=2) == 1
        self._held = [np.flatnonzero(along_axis) for along_axis in held.T]
        # Facets share a marker if they belong to the same sets.
        sets = [*self._held, boundary.anchor, *boundary.outlet_sides, *parts]
        members = np.column_stack([np.isin(np.arange(len(held)), facets) for facets in sets])
        self._markers = 1 + np.unique(members, axis=0, return_inverse=True)[1].ravel()
        self.mesh = _marked_mesh(ours, self._markers, fd.COMM_SELF if comm is None else comm)
        if len(ours.periods):
            self.mesh = _unwrapped(self.mesh, ours)
        self._ours = ours
        self.V = fd.VectorFunctionSpace(self.mesh, "CG", 2)
        self.S = fd.FunctionSpace(self.mesh, "CG", 2)
        self.Q = fd.FunctionSpace(self.mesh, "CG", 1)
        self.R = fd.FunctionSpace(self.mesh, "R", 0)

        nearest = KDTree(ours.cut.nodes).query
        self._vertices, self._nodes = (
            ours.of_cut[nearest(self._points("CG", degree))[1]] for degree in (1, 2)
        )
        self.anchor, self.outlet = self.measure(boundary.anchor), self.measure(boundary.outlet)

    def homogeneous_conditions(self) -> list[fd.DirichletBC]:
        """Zero in each component of the velocity on the facets that prescribe just that, or all."""
        return [
            *self.zero_on(self.V.sub(0), self._held[0]),
            *self.zero_on(self.V.sub(1), self._held[1]),
        ]

    def zero_on(self, space: fd.FunctionSpace, facets: np.ndarray) -> list[fd.DirichletBC]:
        """Return the condition that a function is 0 on some facets, unless there are none."""
        return [fd.DirichletBC(space, 0, _distinct(self._markers[facets]))] if len(facets) else []

    def measure(self, facets: np.ndarray) -> fd.Measure | None:
        """Return the measure of some facets, or None if there are none."""
        return fd.ds(_distinct(self._markers[facets]), domain=self.mesh) if len(facets) else None

    def on_cells(self, values: np.ndarray) -> fd.Function:
        """A function that is constant on each cell."""
        function = fd.Function(fd.FunctionSpace(self.mesh, "DG", 0))
        cells = KDTree(self._ours.corners.mean(axis=1)).query(self._points("DG", 0))[1]
        function.dat.data_wo[:] = values[cells]
        return function

    def at_nodes(self, integrand: Any) -> fd.Form:
        """The sum of an expression over the nodes. With it, any algebra on nodal values is a form,
        which pyadjoint can tape."""
        measure, weights = self._nodal_rule
        return integrand / weights * measure

    def function(self, space: fd.FunctionSpace, values: np.ndarray) -> fd.Function:
        """A new function, with values in our numbering."""
        return self.write(fd.Function(space), values)

    def write(self, function: fd.Function, values: np.ndarray) -> fd.Function:
        function.dat.data_wo[:] = values[self._numbers(function)]
        return function

    def read(self, function: fd.Function) -> np.ndarray:
        parts = self.mesh.comm.allgather((self._numbers(function), function.dat.data_ro))
        numbers, values = map(np.concatenate, zip(*parts, strict=True))
        ordered = np.empty((numbers.max() + 1, *values.shape[1:]))
        ordered[numbers] = values
        return ordered

    def matrix(self, form: fd.Form) -> csr_array:
        """A bilinear form, assembled on one process and put in our numbering."""
        theirs = fd.assemble(form, mat_type="aij").petscmat
        rows, columns = (
            np.arange(size).reshape(-1, *argument.ufl_shape)[np.argsort(self._numbers(argument))]
            for size, argument in zip(theirs.size, form.arguments(), strict=True)
        )
        matrix = csr_array(theirs.getValuesCSR()[::-1], shape=theirs.size)
        return matrix[rows.ravel()][:, columns.ravel()]

    @cached_property
    def _nodal_rule(self) -> tuple[fd.Measure, fd.Function]:
        measure = fd.dx(scheme=_NodalRule(PointSet(_NODES), np.full(6, 1 / 12)))
        sums = fd.assemble(fd.TestFunction(self.S) * measure)
        weights = fd.Function(self.S)
        weights.dat.data_wo[:] = sums.dat.data_ro
        return measure, weights

    def _points(self, family: str, degree: int) -> np.ndarray:
        """Where this rank's nodes of a space lie. One on a seam is on either of its sides."""
        space = fd.VectorFunctionSpace(self.mesh, family, degree)
        return fd.Function(space).interpolate(self.mesh.coordinates).dat.data_ro

    def _numbers(self, function: Any) -> np.ndarray:
        """Our number of each of its nodes that this rank owns."""
        return [np.arange(1), self._vertices, self._nodes][function.ufl_element().degree()]


def _distinct(markers: np.ndarray) -> tuple[int, ...]:
    return tuple(np.unique(markers).tolist())


def _marked_mesh(ours: Triangulation, markers: np.ndarray, comm: Any) -> fd.MeshGeometry:
    vertices = ours.nodes[: ours.num_vertices]
    plex = fd.mesh.plex_from_cell_list(2, ours.cells[:, :3], vertices, comm)
    plex.createLabel("Face Sets")
    if comm.rank == 0:  # It holds the whole mesh, until `Mesh` deals it out.
        first_vertex, _ = plex.getDepthStratum(0)
        for ends, marker in zip(ours.facets[:, :2] + first_vertex, markers, strict=True):
            (edge,) = plex.getJoin(ends.tolist())
            plex.setLabelValue("Face Sets", edge, marker)
    return fd.Mesh(plex, comm=comm)


def _unwrapped(wrapped: fd.MeshGeometry, ours: Triangulation) -> fd.MeshGeometry:
    """Firedrake's form of a periodic mesh: each cell has coordinates of its own."""
    space = fd.VectorFunctionSpace(wrapped, "DG", 1, variant="equispaced")
    coordinates = fd.Function(space).interpolate(wrapped.coordinates)
    points, own = coordinates.dat.data_with_halos, space.cell_node_map().values_with_halo
    vertices = KDTree(ours.nodes[: ours.num_vertices]).query(points[own])[1]
    cells = KDTree(np.sort(ours.cells[:, :3])).query(np.sort(vertices))[1]
    corners = (vertices[:, :, None] == ours.cells[cells, None, :3]).argmax(axis=2)
    points[own] = ours.corners[cells[:, None], corners]
    return fd.Mesh(coordinates)
