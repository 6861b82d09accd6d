"""A mesh's finite element matrices, assembled without Firedrake.

On a straight triangle, each element matrix is linear in a few geometric factors of the cell.
`reference.py` has Firedrake compute the tensors of these linear maps from the forms, and stores
them in `reference.json`.
"""

import json
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.ordering import order_nodes, order_vertices
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.cache import cached_solution, digest

TENSORS = Path(__file__).with_name("reference.json")
DENOMINATOR = 2520  # The tensors' entries are fractions. The file holds their numerators over this.
_ORDER_VERSION = 4
# The two vertices whose mean is each of a cell's six nodes.
_VERTICES_OF_NODE = [[0, 0], [1, 1], [2, 2], [1, 2], [2, 0], [0, 1]]


class Geometry:
    """The geometric factors in which the element matrices are linear, as [cell, factor] arrays.

    Below, g1 and g2 are the gradients of a cell's last two barycentric coordinates.

    Attributes:
        size: [cell, 1] the area.
        slopes: [cell, 4] the area times the components of g1 and g2.
        metric: [cell, 3] the area times g1 . g1, g1 . g2 and g2 . g2.
    """

    def __init__(self, mesh: Triangulation) -> None:
        self._mesh = mesh
        gradients = mesh.gradients[:, 1:]
        dot_products = (gradients[:, [0, 0, 1]] * gradients[:, [0, 1, 1]]).sum(axis=2)
        self.size = mesh.areas[:, None]
        self.slopes = self.size * gradients.reshape(-1, 4)
        self.metric = self.size * dot_products

    def transport(self, base_flow: np.ndarray) -> np.ndarray:
        """Return [cell, 12] the area times the base flow at each node, dotted with g1 and g2."""
        slopes = self.slopes.reshape(-1, 2, 2).transpose(0, 2, 1)
        factors = base_flow[self._mesh.cells] @ slopes
        return factors.reshape(len(factors), -1)

    def trace(self, facets: np.ndarray) -> np.ndarray:
        """Return [cell, 3] each edge's squared length over the area; 0 if it is not in `facets`."""
        mesh = self._mesh
        cells = mesh.facet_cells[facets]
        is_facet_midpoint = mesh.cells[cells, 3:] == mesh.facets[facets, 2:]
        edges = is_facet_midpoint.argmax(axis=1)
        factors = np.zeros((len(mesh.cells), 3))
        factors[cells, edges] = np.square(mesh.normals[facets]).sum(axis=1) / mesh.areas[cells]
        return factors


class Operators:
    """The finite element matrices of a mesh, without Dirichlet conditions.

    Each matrix is assembled when it is first needed. In the formulas, (a, b) is the integral of the
    product, f and g are quadratic, p and q are linear, and u and v are velocities. A velocity's
    values are in the order u0, v0, u1, v1, ...

    Args:
        anchor: The facets on which the potential's level is fixed.
    """

    def __init__(self, mesh: Triangulation, anchor: np.ndarray) -> None:
        self._mesh = mesh
        self._anchor = anchor

    def __reduce__(self) -> tuple[type, tuple[Triangulation, np.ndarray]]:
        # Assembling the matrices again is quicker than sending them to another process.
        return Operators, (self._mesh, self._anchor)

    @cached_property
    def mass(self) -> csr_array:
        """The mass matrix (f, g)."""
        return self._assemble(_element_matrices("mass", self._geometry.size))

    @cached_property
    def stiffness(self) -> csr_array:
        """The stiffness matrix (grad f, grad g)."""
        return self._assemble(_element_matrices("stiffness", self._geometry.metric))

    @cached_property
    def divergence(self) -> csr_array:
        """The [vertex, velocity value] matrix (div u, q)."""
        return self._assemble(_element_matrices("divergence", self._geometry.slopes))

    @cached_property
    def laplacian(self) -> csr_array:
        """The matrix (grad p, grad q), plus the Robin term on the anchor."""
        factors = np.hstack([self._geometry.metric, self._geometry.trace(self._anchor)])
        return self._assemble(_element_matrices("poisson", factors))

    @cached_property
    def poisson(self) -> csr_array:
        """The `laplacian`, made regular.

        Without an anchor, the solution's first value is pinned to 0. Its gradient is unchanged.
        """
        pin_weight = 0.0 if len(self._anchor) else 1.0
        pin = csr_array(([pin_weight], ([0], [0])), self.laplacian.shape)
        return self.laplacian + pin

    @cached_property
    def linear_at_nodes(self) -> csr_array:
        """The [node, vertex] matrix that evaluates a linear function at the quadratic nodes."""
        cells = self._mesh.cells
        nodes, first_occurrence = np.unique(cells, return_index=True)
        vertices = cells[:, _VERTICES_OF_NODE].reshape(-1, 2)[first_occurrence]
        halves = np.full(vertices.size, 0.5)
        return csr_array((halves, (nodes.repeat(2), vertices.ravel())))

    @cached_property
    def lumped_mass(self) -> np.ndarray:
        """The vector (1, q): the integral of each linear basis function."""
        return self._assemble(_element_matrices("lumped_mass", self._geometry.size)).diagonal()

    @cached_property
    def weights(self) -> np.ndarray:
        """The vector (1, f): the integral of each quadratic basis function."""
        return self.mass.sum(axis=0)

    def integrals(self, f: np.ndarray, g: np.ndarray) -> np.ndarray:
        """Return [cell] the integral of f g over each cell."""
        cells = self._mesh.cells
        (unit_mass,) = _tensors()["mass"]
        return self._mesh.areas * np.einsum("ci,ij,cj->c", f[cells], unit_mass, g[cells])

    def convection(self, base_flow: np.ndarray) -> csr_array:
        """Return the convection matrix (base_flow . grad f, g)."""
        return self._assemble(_element_matrices("convection", self._geometry.transport(base_flow)))

    def convection_by_base_flow(self, velocity: np.ndarray) -> csr_array:
        """Return the matrix (u . grad velocity, v), which acts on the convecting velocity u."""
        # The indices: c is the cell, i the test function's node, and k the node of u. The
        # component of `velocity` is e, the component of u is x, and d counts g1 and g2.
        tensor = _tensors()["convection"].reshape(6, 2, 6, 6)
        slopes = self._geometry.slopes.reshape(-1, 2, 2)
        convected = np.tensordot(velocity[self._mesh.cells], tensor, axes=(1, 3))
        blocks = np.einsum("cekdi,cdx->ciekx", convected, slopes)
        return self._assemble(blocks.reshape(-1, 12, 12))

    @cached_property
    def node_order(self) -> np.ndarray:
        """The nodes' order of elimination."""
        return self._cached_order("nodes", lambda: order_nodes(self._mesh, self.vertex_order))

    @cached_property
    def vertex_order(self) -> np.ndarray:
        """The vertices' order of elimination."""
        return self._cached_order("vertices", lambda: order_vertices(self._mesh))

    @cached_property
    def _geometry(self) -> Geometry:
        return Geometry(self._mesh)

    def _assemble(self, blocks: np.ndarray) -> csr_array:
        """Sum [cell, test function, trial function] element matrices into one sparse matrix."""
        _, num_test, num_trial = blocks.shape
        rows = np.repeat(cell_unknowns(self._mesh, num_test), num_trial, axis=1)
        columns = np.tile(cell_unknowns(self._mesh, num_trial), num_test)
        return csr_array((blocks.ravel(), (rows.ravel(), columns.ravel())))

    def _cached_order(self, name: str, find_order: Callable[[], np.ndarray]) -> np.ndarray:
        """Return an order of elimination through the cache."""
        key = f"{name}-{digest(self._mesh.key, _ORDER_VERSION)}"
        return cached_solution(key, lambda: {"order": find_order()})["order"]


def cell_unknowns(mesh: Triangulation, size: int) -> np.ndarray:
    """Return [cell, size] the indices of each cell's 3 vertices, 6 nodes or 12 velocity values."""
    if size == 12:
        velocity_values = 2 * mesh.cells[:, :, None] + np.arange(2)
        return velocity_values.reshape(-1, 12).astype(np.int32)
    return mesh.cells[:, :size].astype(np.int32)


def _element_matrices(name: str, factors: np.ndarray) -> np.ndarray:
    """Return an operator's [cell, test function, trial function], from [cell, factor]."""
    return np.tensordot(factors, _tensors()[name], axes=1)


@cache
def _tensors() -> dict[str, np.ndarray]:
    """Return each operator's [factor, test function, trial function] tensor."""
    numerators = json.loads(TENSORS.read_bytes())
    return {name: np.array(tensor) / DENOMINATOR for name, tensor in numerators.items()}
