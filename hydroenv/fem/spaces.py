"""A mesh in Firedrake, with its Taylor-Hood spaces.

Firedrake numbers the nodes in its own way. `Spaces` converts to and from the numbering of the
`Triangulation`, which the rest of the package uses.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from finat.point_set import PointSet
from finat.quadrature import QuadratureRule
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from hydroenv.fem.boundary import Boundary
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.firedrake import fd

if TYPE_CHECKING:
    from mpi4py.MPI import Comm
    from ufl.core.expr import Expr

_REFERENCE_NODES = np.array([(0, 0), (1, 0), (0, 1), (0.5, 0.5), (0, 0.5), (0.5, 0)])


class _NodalRule(QuadratureRule):
    ufl_signature = "equal weights at the quadratic nodes"  # UFL keys its kernels by this.


class Spaces:
    """The Firedrake function spaces of a mesh, on one process or distributed over MPI ranks.

    Arrays in the `Triangulation`'s numbering are whole on every rank.

    Args:
        comm: The communicator over which the mesh is distributed, or None for this process alone.
        parts: Further sets of facets that will need their own measure or boundary condition.

    Attributes:
        V: The space of quadratic vector fields.
        S: The space of quadratic scalar fields.
        Q: The space of linear scalar fields.
        R: The space of constants.
        outlet: The measure on the outlet, or None if the flow has no outlet.
        anchor: The measure on `Boundary.anchor`, or None if that has no facets.
    """

    def __init__(
        self, boundary: Boundary, comm: "Comm | None" = None, parts: Sequence[np.ndarray] = ()
    ) -> None:
        triangulation = boundary.mesh
        self._triangulation = triangulation
        midpoints = triangulation.facets[:, 2]
        is_prescribed = boundary.held[midpoints].diagonal(axis1=1, axis2=2) == 1
        self._facets_prescribing_u = np.flatnonzero(is_prescribed[:, 0])
        self._facets_prescribing_v = np.flatnonzero(is_prescribed[:, 1])
        facet_sets = [
            self._facets_prescribing_u,
            self._facets_prescribing_v,
            boundary.anchor,
            *boundary.outlet_sides,
            *parts,
        ]
        self._markers = _facet_markers(len(triangulation.facets), facet_sets)

        comm = fd.COMM_SELF if comm is None else comm
        self.mesh = _marked_mesh(triangulation, self._markers, comm)
        if len(triangulation.periods):
            self.mesh = _periodic_mesh(self.mesh, triangulation)
        self.V = fd.VectorFunctionSpace(self.mesh, "CG", 2)
        self.S = fd.FunctionSpace(self.mesh, "CG", 2)
        self.Q = fd.FunctionSpace(self.mesh, "CG", 1)
        self.R = fd.FunctionSpace(self.mesh, "R", 0)

        node_tree = KDTree(triangulation.cut.nodes)
        _, cut_vertices = node_tree.query(self._node_coordinates("CG", 1))
        _, cut_nodes = node_tree.query(self._node_coordinates("CG", 2))
        self._vertices = triangulation.node_of_cut_node[cut_vertices]
        self._nodes = triangulation.node_of_cut_node[cut_nodes]
        self.anchor = self.measure(boundary.anchor)
        self.outlet = self.measure(boundary.outlet)

    def homogeneous_conditions(self) -> list[fd.DirichletBC]:
        """Return the conditions u = 0 and v = 0, each on the facets that prescribe it."""
        return [
            *self.zero_on(self.V.sub(0), self._facets_prescribing_u),
            *self.zero_on(self.V.sub(1), self._facets_prescribing_v),
        ]

    def zero_on(self, space: fd.FunctionSpace, facets: np.ndarray) -> list[fd.DirichletBC]:
        """Return the condition that a function is 0 on some facets, or [] if there are none."""
        if not len(facets):
            return []
        return [fd.DirichletBC(space, 0, self._markers_of(facets))]

    def measure(self, facets: np.ndarray) -> fd.Measure | None:
        """Return the measure on some facets, or None if there are none."""
        if not len(facets):
            return None
        return fd.ds(self._markers_of(facets), domain=self.mesh)

    def on_cells(self, values: np.ndarray) -> fd.Function:
        """Return a function that is constant on each cell, from [cell] its values."""
        function = fd.Function(fd.FunctionSpace(self.mesh, "DG", 0))
        centres = self._triangulation.corners.mean(axis=1)
        _, cells = KDTree(centres).query(self._node_coordinates("DG", 0))
        function.dat.data_wo[:] = values[cells]
        return function

    def at_nodes(self, integrand: "Expr | float") -> fd.Form:
        """Return the form that sums an expression over the nodes.

        This turns any algebra on nodal values into a form, which pyadjoint can tape.
        """
        measure, weights = self._nodal_rule
        return integrand / weights * measure

    def function(self, space: fd.FunctionSpace, values: np.ndarray) -> fd.Function:
        """Return a new function, from values in the `Triangulation`'s numbering."""
        return self.write(fd.Function(space), values)

    def write(self, function: fd.Function, values: np.ndarray) -> fd.Function:
        """Set a function from values in the `Triangulation`'s numbering, and return it."""
        function.dat.data_wo[:] = values[self._node_indices(function)]
        return function

    def read(self, function: fd.Function) -> np.ndarray:
        """Gather a function's values from all ranks, in the `Triangulation`'s numbering."""
        by_rank = self.mesh.comm.allgather((self._node_indices(function), function.dat.data_ro))
        indices = np.concatenate([rank_indices for rank_indices, _ in by_rank])
        values = np.concatenate([rank_values for _, rank_values in by_rank])
        ordered = np.empty((indices.max() + 1, *values.shape[1:]))
        ordered[indices] = values
        return ordered

    def matrix(self, form: fd.Form) -> csr_array:
        """Assemble a bilinear form on one process, in the `Triangulation`'s numbering."""
        petsc_matrix = fd.assemble(form, mat_type="aij").petscmat
        indptr, indices, data = petsc_matrix.getValuesCSR()
        matrix = csr_array((data, indices, indptr), shape=petsc_matrix.size)
        test_function, trial_function = form.arguments()
        num_rows, num_columns = petsc_matrix.size
        rows = self._firedrake_indices(test_function, num_rows)
        columns = self._firedrake_indices(trial_function, num_columns)
        return matrix[rows][:, columns]

    @cached_property
    def _nodal_rule(self) -> tuple[fd.Measure, fd.Function]:
        """The measure whose quadrature points are the nodes, and each node's total weight in it."""
        measure = fd.dx(scheme=_NodalRule(PointSet(_REFERENCE_NODES), np.full(6, 1 / 12)))
        sums = fd.assemble(fd.TestFunction(self.S) * measure)
        weights = fd.Function(self.S)
        weights.dat.data_wo[:] = sums.dat.data_ro
        return measure, weights

    def _markers_of(self, facets: np.ndarray) -> tuple[int, ...]:
        """Return the distinct markers of some facets."""
        return tuple(np.unique(self._markers[facets]).tolist())

    def _node_coordinates(self, family: str, degree: int) -> np.ndarray:
        """Return [node, 2] the coordinates of this rank's nodes of a space.

        A node on a periodic seam may have the coordinates of either side.
        """
        space = fd.VectorFunctionSpace(self.mesh, family, degree)
        return fd.Function(space).interpolate(self.mesh.coordinates).dat.data_ro

    def _node_indices(self, function: "fd.Function | fd.Argument") -> np.ndarray:
        """Return the `Triangulation`'s index of each of a function's nodes that this rank owns."""
        indices_by_degree = [np.arange(1), self._vertices, self._nodes]
        return indices_by_degree[function.ufl_element().degree()]

    def _firedrake_indices(self, argument: "fd.Argument", size: int) -> np.ndarray:
        """Return Firedrake's index of each of an argument's values, in `Triangulation` order."""
        by_firedrake_node = np.arange(size).reshape(-1, *argument.ufl_shape)
        return by_firedrake_node[np.argsort(self._node_indices(argument))].ravel()


def _facet_markers(num_facets: int, facet_sets: Sequence[np.ndarray]) -> np.ndarray:
    """Return [facet] markers from 1 up. Facets share a marker if they belong to the same sets."""
    all_facets = np.arange(num_facets)
    membership = np.column_stack([np.isin(all_facets, facets) for facets in facet_sets])
    _, groups = np.unique(membership, axis=0, return_inverse=True)
    return 1 + groups.ravel()


def _marked_mesh(
    triangulation: Triangulation, markers: np.ndarray, comm: "Comm"
) -> fd.MeshGeometry:
    """Return a triangulation as a Firedrake mesh, with a marker on each boundary facet."""
    vertices = triangulation.nodes[: triangulation.num_vertices]
    plex = fd.mesh.plex_from_cell_list(2, triangulation.cells[:, :3], vertices, comm)
    plex.createLabel("Face Sets")
    if comm.rank == 0:  # This rank holds the whole mesh, until `Mesh` distributes it.
        first_vertex, _ = plex.getDepthStratum(0)
        facet_ends = triangulation.facets[:, :2] + first_vertex
        for ends, marker in zip(facet_ends, markers, strict=True):
            (edge,) = plex.getJoin(ends.tolist())
            plex.setLabelValue("Face Sets", edge, marker)
    return fd.Mesh(plex, comm=comm)


def _periodic_mesh(wrapped: fd.MeshGeometry, triangulation: Triangulation) -> fd.MeshGeometry:
    """Return Firedrake's form of a periodic mesh, in which each cell has its own coordinates.

    Args:
        wrapped: The mesh with one position for each vertex. Its cells at a seam reach across the
            whole domain.
    """
    space = fd.VectorFunctionSpace(wrapped, "DG", 1, variant="equispaced")
    coordinates = fd.Function(space).interpolate(wrapped.coordinates)
    points = coordinates.dat.data_with_halos
    points_of_cell = space.cell_node_map().values_with_halo

    # Match each of Firedrake's cells, and each of its corners, with the triangulation's.
    vertex_tree = KDTree(triangulation.nodes[: triangulation.num_vertices])
    _, vertices = vertex_tree.query(points[points_of_cell])
    cell_tree = KDTree(np.sort(triangulation.cells[:, :3]))
    _, cells = cell_tree.query(np.sort(vertices))
    corners = (vertices[:, :, None] == triangulation.cells[cells, None, :3]).argmax(axis=2)
    points[points_of_cell] = triangulation.corners[cells[:, None], corners]
    return fd.Mesh(coordinates)
