"""How well a mesh resolves a flow, measured from the flow itself.

The gradient of a quadratic field jumps from cell to cell, and the true gradient does not. So the
distance of a cell's gradient from the mean of both cells' gradients, at the midpoint of each edge,
estimates the gradient's error (after Zienkiewicz and Zhu 1987). That takes one pass over the cells.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.sampling import basis_gradients
from hydroenv.geometry.mesh import Label
from hydroenv.geometry.triangulation import Triangulation

# A cell's weight falls by a factor of e over this distance from the walls, in reference lengths.
# Coarse cells far downstream hardly change the forces.
_REACH = 0.5
# Where a boundary turns into the fluid by more than this angle, the true gradient is unbounded.
_SHARP_TURN = np.radians(50)
_MIDPOINTS = (1 - np.eye(3)) / 2  # The barycentric coordinates of the midpoints of a cell's edges.
_NEGLIGIBLE_GRADIENT = 1e-3  # A field this uniform holds only round-off, which is always rough.


class Roughness(NamedTuple):
    """The estimated error of one field's gradient near the walls.

    Attributes:
        field: The name of the field.
        share: The error's norm, as a share of the gradient's norm.
        worst_place: [2] the centre of the cell that adds most to the error.
    """

    field: str
    share: float
    worst_place: np.ndarray


def roughness(physics: Physics, fields: Fields, walls: Sequence[Label]) -> Roughness:
    """Return the roughness of the velocity or of a scalar, whichever the mesh resolves least.

    Args:
        walls: The boundaries near which the flow matters. Without any, all cells count alike.
    """
    mesh = physics.mesh
    centres = mesh.corners.mean(axis=1)
    weights = mesh.areas * ~_touches_singular_point(mesh)
    if walls:
        wall_points = mesh.facet_points[physics.boundary.facets(walls)].reshape(-1, 2)
        distances, _ = KDTree(wall_points).query(centres)
        weights *= np.exp(-distances / _REACH)

    by_field = []
    for name in physics.section.transported:
        errors, sizes = _squared_errors_and_sizes(mesh, fields[name])
        size = weights @ (sizes + _NEGLIGIBLE_GRADIENT**2)
        share = np.sqrt(weights @ errors / size) if size else 0.0
        by_field.append(Roughness(name, float(share), centres[np.argmax(weights * errors)]))
    return max(by_field, key=lambda candidate: candidate.share)


def _squared_errors_and_sizes(mesh: Triangulation, values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return [cell] the mean squares of the gradient's estimated error, and of the gradient.

    Args:
        values: [node, ...] a field, with any components and planes.
    """
    cell_count = len(mesh.cells)
    cells = np.arange(cell_count)
    in_cells = values.reshape(len(values), -1)[mesh.cells]
    at_midpoints = []
    for midpoint in _MIDPOINTS:
        basis = basis_gradients(mesh, cells, np.tile(midpoint, (cell_count, 1)))
        at_midpoints.append(np.einsum("cnd,cnk->cdk", basis, in_cells).reshape(cell_count, -1))
    gradients = np.stack(at_midpoints, axis=1)  # [cell, edge, component]

    edges = mesh.cells[:, 3:]
    sums = np.zeros((len(values), gradients.shape[-1]))
    np.add.at(sums, edges, gradients)
    cells_per_edge = np.bincount(edges.ravel())
    recovered = sums[edges] / cells_per_edge[edges][..., None]
    errors = np.square(gradients - recovered).sum(axis=2).mean(axis=1)
    return errors, np.square(gradients).sum(axis=2).mean(axis=1)


def _touches_singular_point(mesh: Triangulation) -> np.ndarray:
    """Return [cell] whether a cell touches a sharp edge, or a point where two boundaries meet.

    No mesh resolves the gradient at such a point, and yet the results converge.
    """
    starts, ends = mesh.facets[:, :2].T
    directions = mesh.normals @ (1, 1j)
    label_numbers = np.zeros(len(mesh.facets), dtype=int)
    for number, facets in enumerate(mesh.boundaries.values()):
        label_numbers[facets] = number

    facet_from_vertex = np.full(len(mesh.nodes), -1)
    facet_from_vertex[starts] = np.arange(len(starts))
    following = facet_from_vertex[ends]
    # The fluid is on the left, so a turn to the right goes round an edge that juts into it.
    is_sharp = np.angle(directions[following] / directions) < -_SHARP_TURN
    is_singular = (following >= 0) & (is_sharp | (label_numbers[following] != label_numbers))
    return np.isin(mesh.cells[:, :3], ends[is_singular]).any(axis=1)
