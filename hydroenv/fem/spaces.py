"""A problem in Firedrake: its Taylor-Hood spaces, and the way between their numbering and ours."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from hydroenv.fem.problem import Problem
from hydroenv.runtime.firedrake import fd

# A facet's marker is the sum of these.
_BOUNDARY, _HELD_X, _HELD_Y, _SENSED, _ANCHOR = 1, 2, 4, 8, 16


class Spaces:
    """Quadratic velocity in `V` and linear pressure in `Q`, on this process or across `comm`.

    Arrays in our numbering are whole on every rank.

    Attributes:
        nodes: Our number of each node of `V` that this rank owns.
        vertices: The same for `Q`.
        outlet, sensor, anchor: Measures on those facets of the problem; None where it has none.
    """

    def __init__(self, problem: Problem, comm: Any = None) -> None:
        self._markers = _BOUNDARY + problem.held @ np.array([_HELD_X, _HELD_Y])
        self._markers[problem.sensed] += _SENSED
        self._markers[problem.anchor] += _ANCHOR
        self.mesh = _marked_mesh(problem, self._markers, fd.COMM_SELF if comm is None else comm)
        self.V = fd.VectorFunctionSpace(self.mesh, "CG", 2)
        self.Q = fd.FunctionSpace(self.mesh, "CG", 1)

        ours = KDTree(problem.mesh.nodes)
        self.nodes = ours.query(fd.Function(self.V).interpolate(self.mesh.coordinates).dat.data)[1]
        self.vertices = ours.query(self.mesh.coordinates.dat.data_ro)[1]

        self.anchor = self._measure(problem.anchor)
        self.outlet, self.sensor = (
            self._measure(facets) if len(facets) else None
            for facets in (problem.outlet, problem.sensed)
        )

    def homogeneous_conditions(self, space: fd.FunctionSpace) -> list[fd.DirichletBC]:
        """Zero in each prescribed component of a velocity space."""
        return [
            fd.DirichletBC(space.sub(c), 0, self._distinct(self._markers[self._markers & held > 0]))
            for c, held in enumerate([_HELD_X, _HELD_Y])
        ]

    def velocity(self, values: np.ndarray) -> fd.Function:
        """A new function in `V` with values in our numbering."""
        return self.write(fd.Function(self.V), values)

    def write(self, function: fd.Function, values: np.ndarray) -> fd.Function:
        function.dat.data_wo[:] = values[self._numbers(function)]
        return function

    def read(self, function: fd.Function) -> np.ndarray:
        parts = self.mesh.comm.allgather((self._numbers(function), function.dat.data_ro))
        numbers, values = map(np.concatenate, zip(*parts, strict=True))
        ordered = np.empty_like(values)
        ordered[numbers] = values
        return ordered

    def _measure(self, facets: np.ndarray) -> fd.Measure:
        return fd.ds(self._distinct(self._markers[facets]), domain=self.mesh)

    def _numbers(self, function: fd.Function) -> np.ndarray:
        return self.nodes if function.ufl_shape else self.vertices

    @staticmethod
    def _distinct(markers: np.ndarray) -> tuple[int, ...]:
        return tuple(np.unique(markers).tolist())


def _marked_mesh(problem: Problem, markers: np.ndarray, comm: Any) -> fd.MeshGeometry:
    ours = problem.mesh
    vertices = ours.nodes[: ours.num_vertices]
    plex = fd.mesh.plex_from_cell_list(2, ours.cells[:, :3], vertices, comm)
    plex.createLabel("Face Sets")
    if comm.rank == 0:  # It holds the whole mesh, until `Mesh` deals it out.
        first_vertex, _ = plex.getDepthStratum(0)
        for ends, marker in zip(ours.facets[:, :2] + first_vertex, markers, strict=True):
            (edge,) = plex.getJoin(ends.tolist())
            plex.setLabelValue("Face Sets", edge, marker)
    return fd.Mesh(plex, comm=comm)
