"""What a flow's boundary conditions prescribe, node by node."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import bsr_array, csr_array
from scipy.sparse.csgraph import connected_components

from hydroenv.fem.openings import Opening
from hydroenv.geometry.mesh import Label
from hydroenv.geometry.triangulation import Triangulation

_CORNER = np.cos(np.radians(50))  # Where a slip wall turns by more, the fluid is at rest.
_ON_AXIS = 1e-8


class Boundary:
    """The velocity is given on inflows and walls, its normal part on slip walls, and none of it on
    outlets.

    Attributes:
        given, slip, outlet: The facets of each kind.
        inflows: The given facets that are no walls.
        walls: The facets of each wall, in an order that depends on the geometry alone. Where walls
            overlap, the overlap is one of its own.
        nodes: Those at which anything is prescribed.
        held: [node, 2, 2] the projection onto the part of the velocity that is prescribed.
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
        pieces: dict[tuple[int, ...], list[int]] = {}
        members = [set(mesh.boundaries[label].tolist()) for label in walls]
        for facet in self.facets(walls).tolist():
            pieces.setdefault(tuple(facet in wall for wall in members), []).append(facet)
        self.walls = list(map(np.array, pieces.values()))

        normals = self.normals(self.slip)
        self.held = normals[:, :, None] * normals[:, None, :]
        facet_normals = _unit(mesh.normals[self.slip])[:, None]
        turns = (normals[mesh.facets[self.slip]] * facet_normals).sum(axis=2)
        # The mean normal is nearer to the longer facet's, so the sum of both angles is the turn.
        angles = np.bincount(mesh.facets[self.slip].ravel(), np.arccos(turns.clip(-1, 1)).ravel())
        self.held[np.flatnonzero(angles > np.arccos(_CORNER))] = np.eye(2)
        self.held[mesh.facets[self.given]] = np.eye(2)
        self.nodes = np.flatnonzero(self.held.any(axis=(1, 2)))

    def facets(self, labels: Iterable[Label]) -> np.ndarray:
        """Those of some of the mesh's boundaries."""
        parts = [self.mesh.boundaries[label] for label in labels]
        return np.unique(np.concatenate([np.empty(0, dtype=int), *parts]))

    def normals(self, facets: np.ndarray) -> np.ndarray:
        """[node, 2] unit normals out of the fluid at the nodes of some facets, and 0 elsewhere.

        At a vertex, each facet counts by its length. So a velocity that has no part along these
        normals carries no volume through the facets.
        """
        sums = np.zeros(self.mesh.nodes.shape)
        np.add.at(sums, self.mesh.facets[facets], self.mesh.normals[facets, None])
        normals = _unit(sums)
        return _unit(np.where(np.abs(normals) > _ON_AXIS, normals, 0))

    def fluxes(self, velocity: np.ndarray) -> np.ndarray:
        """The volume that leaves through each facet in unit time."""
        simpson = np.array([1, 1, 4]) / 6
        return np.einsum("n,fnd,fd->f", simpson, velocity[self.mesh.facets], self.mesh.normals)

    @cached_property
    def connected_outlets(self) -> list[np.ndarray]:
        """The facets of each connected part of the outlet."""
        return self.chains(self.outlet)

    @cached_property
    def outlet_sides(self) -> list[np.ndarray]:
        """The facets of each part of the outlet that has no corner."""
        return self.chains(self.outlet, least_cosine=_CORNER)

    @cached_property
    def opening(self) -> Opening:
        """The outlet's quadrature points."""
        return Opening(self.mesh, self.outlet_sides)

    def chains(self, facets: np.ndarray, least_cosine: float = -np.inf) -> list[np.ndarray]:
        """Split facets into connected chains, which also end where the boundary turns too much."""
        starts, ends = self.mesh.facets[facets, :2].T
        starting_at = np.full(self.mesh.num_vertices, -1)
        starting_at[starts] = np.arange(len(facets))
        following = starting_at[ends]
        normals = _unit(self.mesh.normals[facets])
        cosines = np.sum(normals * normals[following], axis=1)
        linked = np.flatnonzero((following >= 0) & (cosines > least_cosine))
        shape = len(facets), len(facets)
        links = csr_array((np.ones(len(linked)), (linked, following[linked])), shape=shape)
        count, chain = connected_components(links, directed=False)
        return [facets[chain == number] for number in range(count)]

    @property
    def anchor(self) -> np.ndarray:
        """The facets that fix the pressure's level: the outlet, or any one of a closed box."""
        return self.outlet if len(self.outlet) or len(self.mesh.periods) else np.array([0])

    @property
    def is_levelled(self) -> bool:
        """Whether the pressure's mean is 0. An anchor would spoil a periodic flow's symmetry."""
        return not len(self.anchor)

    @cached_property
    def is_oblique(self) -> bool:
        """Whether any slip wall is not along an axis, and so ties u to v."""
        return bool((np.abs(_unit(self.mesh.normals[self.slip])) > _ON_AXIS).all(axis=1).any())

    @cached_property
    def projection(self) -> csr_array:
        """`held` as a matrix on the velocity's values: u0, v0, u1, v1, ..."""
        count = len(self.held)
        matrix = csr_array(bsr_array((self.held, np.arange(count), np.arange(count + 1))))
        matrix.eliminate_zeros()
        return matrix

    @cached_property
    def freedoms(self) -> tuple[np.ndarray, csr_array]:
        """The node of each unknown of the velocity, and [value, unknown] its unit direction."""
        directions = np.eye(2) - self.held
        sizes = np.linalg.norm(directions, axis=2)
        sliding = np.isclose(np.trace(self.held, axis1=1, axis2=2), 1)
        sizes[sliding, sizes[sliding].argmin(axis=1)] = 0  # Both rows lie along the wall.
        nodes, rows = np.nonzero(sizes)
        where = (2 * nodes[:, None] + np.arange(2)).ravel(), np.repeat(np.arange(len(nodes)), 2)
        basis = csr_array((_unit(directions[nodes, rows]).ravel(), where), (sizes.size, len(nodes)))
        basis.eliminate_zeros()
        return nodes, basis


def _unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > 0, lengths, 1)
