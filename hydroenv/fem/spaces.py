"""A mesh in Firedrake: its Taylor-Hood spaces, and the way between their numbering and ours."""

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

# A facet's marker is the sum of these.
_BOUNDARY, _HELD_X, _HELD_Y, _ANCHOR = 1, 2, 4, 8
_NODES = np.array([(0, 0), (1, 0), (0, 1), (0.5, 0.5), (0, 0.5), (0.5, 0)])


class _NodalRule(QuadratureRule):
    ufl_signature = "equal weights at the quadratic nodes"  # UFL keys its kernels by this.


class Spaces:
    """Quadratic vectors in `V` and scalars in `S`, and linear ones in `Q`, on this process or
    across `comm`. Arrays in our numbering are whole on every rank.

    Attributes:
        outlet, anchor: Measures on those facets of the boundary; None where it has none.
    """

    def __init__(self, boundary: Boundary, comm: Any = None) -> None:
        ours = boundary.mesh
        held = boundary.held[ours.facets[:, 2]].diagonal(axis1=1, axis2=2) == 1
        self._markers = _BOUNDARY + held @ np.array([_HELD_X, _HELD_Y])
        self._markers[boundary.anchor] += _ANCHOR
        self.mesh = _marked_mesh(ours, self._markers, fd.COMM_SELF if comm is None else comm)
        self.V = fd.VectorFunctionSpace(self.mesh, "CG", 2)
        self.S = fd.FunctionSpace(self.mesh, "CG", 2)
        self.Q = fd.FunctionSpace(self.mesh, "CG", 1)

        nearest = KDTree(ours.nodes).query
        self._nodes = nearest(fd.Function(self.V).interpolate(self.mesh.coordinates).dat.data)[1]
        self._vertices = nearest(self.mesh.coordinates.dat.data_ro)[1]

        self.anchor = self._measure(boundary.anchor)
        self.outlet = self._measure(boundary.outlet) if len(boundary.outlet) else None

    def homogeneous_conditions(self) -> list[fd.DirichletBC]:
        """Zero in each component of the velocity on the facets that prescribe just that, or all."""
        return [
            fd.DirichletBC(self.V.sub(c), 0, _distinct(self._markers[self._markers & held > 0]))
            for c, held in enumerate([_HELD_X, _HELD_Y])
        ]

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
        ordered = np.empty_like(values)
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

    def _measure(self, facets: np.ndarray) -> fd.Measure:
        return fd.ds(_distinct(self._markers[facets]), domain=self.mesh)

    def _numbers(self, function: Any) -> np.ndarray:
        """Our number of each of its nodes that this rank owns."""
        return self._nodes if function.ufl_element().degree() == 2 else self._vertices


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
