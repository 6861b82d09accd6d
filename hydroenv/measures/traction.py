"""The fluid's force on a part of the boundary."""

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.edges import Edges, dotted
from hydroenv.fem.physics import Physics


def traction_row(physics: Physics, facets: np.ndarray, motion: np.ndarray) -> csr_array:
    """The rate at which the fluid would work on some facets that moved at `motion[node, 2]`.

    It comes from the reaction at their nodes, which is more accurate than their stress by an
    order. Only where they end is the stress used, to tell their part from their neighbour's.
    """
    mesh, nu = physics.mesh, physics.viscosity
    ours = np.isin(np.arange(len(mesh.facets)), facets)
    uses = np.bincount(mesh.facets.ravel(), minlength=len(mesh.nodes))
    shares = np.bincount(mesh.facets[ours].ravel(), minlength=len(uses)) / np.maximum(uses, 1)
    is_end = (shares > 0) & (shares < 1)

    edges = Edges(mesh, np.flatnonzero(shares[mesh.facets].any(axis=1)))
    on, weight = ours[edges.facets, None], csr_array(edges.weight[None])
    at_ends = is_end[:, None] * motion
    unshared = on * (edges.value @ at_ends) - edges.value @ (shares[:, None] * at_ends)
    # The reaction is that of nu grad u alone. The stress has its transpose too, which on a
    # boundary is, by continuity, the velocity's slope along it, turned by a right angle.
    turned = on * (edges.value @ motion)[:, ::-1] * (-1, 1)
    return physics.layout.rows(
        reaction=(shares[:, None] * motion)[physics.boundary.nodes].reshape(1, -1),
        velocity=nu * weight @ (dotted(turned, edges.along) - dotted(unshared, edges.across)),
        pressure=weight * (unshared * edges.normal).sum(axis=1) @ edges.linear,
    )
