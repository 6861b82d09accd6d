"""What a flow's boundary conditions prescribe, node by node."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import bsr_array, csr_array
from scipy.sparse.csgraph import connected_components

from hydroenv.fem.openings import Opening
from hydroenv.geometry.mesh import Label
from hydroenv.geometry.triangulation import Triangulation

SIMPSON_WEIGHTS = np.array([1, 1, 4]) / 6
"""The weights of a facet's start, end and midpoint in the mean over the facet."""

# The boundary has a corner where it turns by more than this angle. In a corner of a slip wall,
# the fluid is at rest.
_CORNER_COSINE = np.cos(np.radians(50))
_AXIS_TOLERANCE = 1e-8  # A smaller component of a unit normal counts as 0.


class Boundary:
    """The velocity's boundary conditions on a mesh.

    Inflows and walls prescribe the whole velocity. Slip walls prescribe its normal component.
    Outlets prescribe nothing.

    Attributes:
        given: The facets on which the whole velocity is prescribed.
        inflows: The facets of the inflows, which are among `given`.
        slip: The facets of the slip walls.
        outlet: All other facets.
        walls: The facets of each wall, in an order that depends on the geometry alone. Where walls
            overlap, the overlap counts as a separate wall.
        nodes: The nodes at which any component of the velocity is prescribed.
        held: [node, 2, 2] the projection onto the prescribed part of the velocity.
    """

    def __init__(
        self,
        mesh: Triangulation,
        inflows: Iterable[Label] = (),
        walls: Sequence[Label] = (),
        slip: Iterable[Label] = (),
    ) -> None:
        self.mesh = mesh
        self.inflows = self.facets(inflows)
        self.given = np.union1d(self.inflows, self.facets(walls))
        self.slip = self.facets(slip)
        self.outlet = np.setdiff1d(np.arange(len(mesh.facets)), [*self.given, *self.slip])
        self.walls = self._disjoint_walls(walls)

        slip_normals = self.normals(self.slip)
        self.held = slip_normals[:, :, None] * slip_normals[:, None, :]
        self.held[self._slip_corners(slip_normals)] = np.eye(2)
        self.held[mesh.facets[self.given]] = np.eye(2)
        self.nodes = np.flatnonzero(self.held.any(axis=(1, 2)))

    def facets(self, labels: Iterable[Label]) -> np.ndarray:
        """Return the sorted facets of the boundaries with these labels."""
        facet_sets = [self.mesh.boundaries[label] for label in labels]
        return np.unique(np.concatenate([np.empty(0, dtype=int), *facet_sets]))

    def normals(self, facets: np.ndarray) -> np.ndarray:
        """Return [node, 2] unit normals out of the fluid at the facets' nodes, and 0 elsewhere.

        At a vertex, each facet's normal is weighted by the facet's length. A velocity that is
        perpendicular to these normals therefore carries no volume through the facets.
        """
        sums = np.zeros(self.mesh.nodes.shape)
        np.add.at(sums, self.mesh.facets[facets], self.mesh.normals[facets, None])
        normals = _normalised(sums)
        snapped_to_axes = np.where(np.abs(normals) > _AXIS_TOLERANCE, normals, 0)
        return _normalised(snapped_to_axes)

    def fluxes(self, velocity: np.ndarray) -> np.ndarray:
        """Return [facet] the volume that leaves through each facet in unit time."""
        on_facets = velocity[self.mesh.facets]
        return np.einsum("n,fnd,fd->f", SIMPSON_WEIGHTS, on_facets, self.mesh.normals)

    @cached_property
    def connected_outlets(self) -> list[np.ndarray]:
        """The facets of each connected part of the outlet."""
        return self.chains(self.outlet)

    @cached_property
    def outlet_sides(self) -> list[np.ndarray]:
        """The facets of each part of the outlet that has no corner."""
        return self.chains(self.outlet, least_cosine=_CORNER_COSINE)

    @cached_property
    def opening(self) -> Opening:
        """The outlet's quadrature points."""
        return Opening(self.mesh, self.outlet_sides)

    def chains(self, facets: np.ndarray, least_cosine: float = -np.inf) -> list[np.ndarray]:
        """Split facets into connected chains.

        Args:
            facets: The facets to split.
            least_cosine: A chain also ends where the cosine of the boundary's turn is this or less.
        """
        starts, ends = self.mesh.facets[facets, :2].T
        facet_starting_at = np.full(self.mesh.num_vertices, -1)
        facet_starting_at[starts] = np.arange(len(facets))
        successors = facet_starting_at[ends]

        normals = _normalised(self.mesh.normals[facets])
        cosines = np.sum(normals * normals[successors], axis=1)
        linked = np.flatnonzero((successors >= 0) & (cosines > least_cosine))
        links = csr_array(
            (np.ones(len(linked)), (linked, successors[linked])), shape=(len(facets), len(facets))
        )
        num_chains, chain_of_facet = connected_components(links, directed=False)
        return [facets[chain_of_facet == chain] for chain in range(num_chains)]

    @property
    def anchor(self) -> np.ndarray:
        """The facets that fix the pressure's level.

        These are the outlet's facets, or the first facet of a closed box. A periodic flow without
        an outlet has no anchor, which would spoil its symmetry.
        """
        if len(self.outlet) or len(self.mesh.periods):
            return self.outlet
        return np.array([0])

    @property
    def has_zero_mean_pressure(self) -> bool:
        """Whether the pressure's mean is held at 0, because the flow has no `anchor`."""
        return not len(self.anchor)

    @cached_property
    def is_oblique(self) -> bool:
        """Whether any slip wall is not along an axis, and so couples u to v."""
        normals = _normalised(self.mesh.normals[self.slip])
        has_both_components = (np.abs(normals) > _AXIS_TOLERANCE).all(axis=1)
        return bool(has_both_components.any())

    @cached_property
    def projection(self) -> csr_array:
        """The projection `held` as a matrix on the velocity's values u0, v0, u1, v1, ..."""
        num_nodes = len(self.held)
        block_diagonal = bsr_array((self.held, np.arange(num_nodes), np.arange(num_nodes + 1)))
        matrix = csr_array(block_diagonal)
        matrix.eliminate_zeros()
        return matrix

    @cached_property
    def velocity_unknowns(self) -> tuple[np.ndarray, csr_array]:
        """The node of each unknown of the velocity, and [value, unknown] its unit direction.

        A node has two unknowns if it is free, one if it slides along a slip wall, and else none.
        """
        directions = np.eye(2) - self.held
        norms = np.linalg.norm(directions, axis=2)
        # At a sliding node both rows of `directions` lie along the wall, so drop the shorter one.
        is_sliding = np.isclose(np.trace(self.held, axis1=1, axis2=2), 1)
        norms[is_sliding, norms[is_sliding].argmin(axis=1)] = 0
        nodes, axes = np.nonzero(norms)

        entries = _normalised(directions[nodes, axes]).ravel()
        rows = (2 * nodes[:, None] + np.arange(2)).ravel()
        columns = np.repeat(np.arange(len(nodes)), 2)
        basis = csr_array((entries, (rows, columns)), shape=(norms.size, len(nodes)))
        basis.eliminate_zeros()
        return nodes, basis

    def _disjoint_walls(self, labels: Sequence[Label]) -> list[np.ndarray]:
        """Group the walls' facets by the set of walls to which each facet belongs."""
        walls = [set(self.mesh.boundaries[label].tolist()) for label in labels]
        groups: dict[tuple[bool, ...], list[int]] = {}
        for facet in self.facets(labels).tolist():
            membership = tuple(facet in wall for wall in walls)
            groups.setdefault(membership, []).append(facet)
        return [np.array(facets) for facets in groups.values()]

    def _slip_corners(self, node_normals: np.ndarray) -> np.ndarray:
        """Return the nodes at which a slip wall has a corner."""
        facet_nodes = self.mesh.facets[self.slip]
        facet_normals = _normalised(self.mesh.normals[self.slip])[:, None]
        cosines = (node_normals[facet_nodes] * facet_normals).sum(axis=2)
        angles = np.arccos(cosines.clip(-1, 1))
        # A node's normal is nearer to the longer facet's, so the turn is the sum of both angles.
        turns = np.bincount(facet_nodes.ravel(), angles.ravel())
        return np.flatnonzero(turns > np.arccos(_CORNER_COSINE))


def _normalised(vectors: np.ndarray) -> np.ndarray:
    """Scale vectors to length 1. A zero vector stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)
