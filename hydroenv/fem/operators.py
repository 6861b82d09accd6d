"""A mesh's operators, assembled without Firedrake.

On a straight triangle, each is linear in a few numbers of the cell's geometry. Firedrake has found
the tensors of that map from the forms, once and for all: see `reference.py`.
"""

import json
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.ordering import elimination_order
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.cache import cached_solution, digest

TENSORS = Path(__file__).with_name("reference.json")
DENOMINATOR = 2520  # Their entries are fractions, and are kept as whole numbers over this.
_ORDER_VERSION = 2


class Geometry:
    """[cell, factor] the numbers in which the operators are linear."""

    def __init__(self, mesh: Triangulation) -> None:
        self._mesh, gradients = mesh, mesh.gradients[:, 1:]
        self.size = mesh.areas[:, None]
        self.slopes = self.size * gradients.reshape(-1, 4)
        self.metric = self.size * (gradients[:, [0, 0, 1]] * gradients[:, [0, 1, 1]]).sum(axis=2)

    def transport(self, base_flow: np.ndarray) -> np.ndarray:
        """The wind at each of a cell's nodes, along the gradients of two of its coordinates."""
        along = base_flow[self._mesh.cells] @ self.slopes.reshape(-1, 2, 2).transpose(0, 2, 1)
        return along.reshape(len(along), -1)

    def trace(self, facets: np.ndarray) -> np.ndarray:
        """For each of a cell's edges that is among the facets, its squared length over the area."""
        mesh, cells = self._mesh, self._mesh.facet_cells[facets]
        edges = (mesh.cells[cells, 3:] == mesh.facets[facets, 2:]).argmax(axis=1)
        factors = np.zeros((len(mesh.cells), 3))
        factors[cells, edges] = np.square(mesh.normals[facets]).sum(axis=1) / mesh.areas[cells]
        return factors


class Operators:
    """Matrices with no Dirichlet condition, for quadratic f and g and linear p and q. Each is made
    when it is first needed. A velocity's values are in the order u0, v0, u1, v1, ...

    Args:
        anchor: The facets on which the potential's level is fixed.
    """

    def __init__(self, mesh: Triangulation, anchor: np.ndarray) -> None:
        self._mesh, self._anchor = mesh, anchor

    def __reduce__(self) -> tuple[type, tuple[Triangulation, np.ndarray]]:
        return Operators, (self._mesh, self._anchor)  # Quicker to make again than to send.

    @cached_property
    def mass(self) -> csr_array:
        """(f, g)"""
        return self._assemble(_cellwise("mass", self._geometry.size))

    @cached_property
    def stiffness(self) -> csr_array:
        """(grad f, grad g)"""
        return self._assemble(_cellwise("stiffness", self._geometry.metric))

    @cached_property
    def divergence(self) -> csr_array:
        """(div u, q)"""
        return self._assemble(_cellwise("divergence", self._geometry.slopes))

    @cached_property
    def laplacian(self) -> csr_array:
        """(grad p, grad q), with the term that anchors it."""
        factors = np.hstack([self._geometry.metric, self._geometry.trace(self._anchor)])
        return self._assemble(_cellwise("poisson", factors))

    @cached_property
    def poisson(self) -> csr_array:
        """The same, made regular: without an anchor the first value is 0, at the same gradient."""
        pin = csr_array(([1.0 * (not len(self._anchor))], ([0], [0])), self.laplacian.shape)
        return self.laplacian + pin

    @cached_property
    def linear_at_nodes(self) -> csr_array:
        """[node, vertex] a linear function as a quadratic one."""
        cells = self._mesh.cells
        nodes, first = np.unique(cells, return_index=True)
        ends = cells[:, [[0, 0], [1, 1], [2, 2], [1, 2], [2, 0], [0, 1]]].reshape(-1, 2)[first]
        return csr_array((np.full(ends.size, 0.5), (nodes.repeat(2), ends.ravel())))

    @cached_property
    def lumped_mass(self) -> np.ndarray:
        """(1, q), a vector."""
        return self._assemble(_cellwise("lumped_mass", self._geometry.size)).diagonal()

    @cached_property
    def weights(self) -> np.ndarray:
        """(1, f), a vector."""
        return self.mass.sum(axis=0)

    def integrals(self, f: np.ndarray, g: np.ndarray) -> np.ndarray:
        """[cell] (f, g) over each."""
        cells, (mass,) = self._mesh.cells, _tensors()["mass"]
        return self._mesh.areas * np.einsum("ci,ij,cj->c", f[cells], mass, g[cells])

    def convection(self, base_flow: np.ndarray) -> csr_array:
        """(wind . grad f, g)"""
        return self._assemble(_cellwise("convection", self._geometry.transport(base_flow)))

    def convection_by_base_flow(self, velocity: np.ndarray) -> csr_array:
        """(u . grad velocity, v): the same form, as a matrix on the wind."""
        tensor = _tensors()["convection"].reshape(6, 2, 6, 6)
        slopes = self._geometry.slopes.reshape(-1, 2, 2)
        carried = np.tensordot(velocity[self._mesh.cells], tensor, axes=(1, 3))
        return self._assemble(np.einsum("cekdi,cdx->ciekx", carried, slopes).reshape(-1, 12, 12))

    @cached_property
    def node_order(self) -> np.ndarray:
        """An order of elimination, by nested dissection."""
        return self._order("nodes", self._mesh.cells)

    @cached_property
    def vertex_order(self) -> np.ndarray:
        return self._order("vertices", self._mesh.cells[:, :3])

    @cached_property
    def _geometry(self) -> Geometry:
        return Geometry(self._mesh)

    def _assemble(self, blocks: np.ndarray) -> csr_array:
        rows, columns = (cell_unknowns(self._mesh, size) for size in blocks.shape[1:])
        where = np.repeat(rows, columns.shape[1], axis=1), np.tile(columns, rows.shape[1])
        return csr_array((blocks.ravel(), tuple(map(np.ravel, where))))

    def _order(self, name: str, cells: np.ndarray) -> np.ndarray:
        def dissect() -> dict[str, np.ndarray]:
            size = cells.shape[1]
            graph = self._assemble(np.broadcast_to(1 - np.eye(size), (len(cells), size, size)))
            graph.eliminate_zeros()
            return {"order": elimination_order(graph)}

        return cached_solution(f"{name}-{digest(self._mesh.key, _ORDER_VERSION)}", dissect)["order"]


def cell_unknowns(mesh: Triangulation, size: int) -> np.ndarray:
    """[cell, size] each cell's 3 vertices, 6 nodes, or 12 values of a velocity."""
    if size == 12:
        return (2 * mesh.cells[:, :, None] + np.arange(2)).reshape(-1, 12).astype(np.int32)
    return mesh.cells[:, :size].astype(np.int32)


def _cellwise(name: str, factors: np.ndarray) -> np.ndarray:
    return np.tensordot(factors, _tensors()[name], axes=1)


@cache
def _tensors() -> dict[str, np.ndarray]:
    """[factor, test function, trial function] for each operator."""
    return {k: np.array(v) / DENOMINATOR for k, v in json.loads(TENSORS.read_bytes()).items()}
