"""The fluid's force on a part of the boundary."""

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.edges import Edges, dotted
from hydroenv.fem.physics import Physics


def traction_row(physics: Physics, facets: np.ndarray, motion: np.ndarray) -> csr_array:
    """Return the row that reads the fluid's power on some facets, if they moved at `motion`.

    The power comes from the reaction at the facets' nodes, which is one order more accurate than
    their stress. The stress is used only at the nodes where the facets end, to separate their part
    of the reaction from that of the neighbouring facet.

    Args:
        motion: [node, 2] a virtual velocity. A uniform one of unit length gives a force component.
    """
    mesh = physics.mesh
    nu = physics.viscosity
    is_selected = np.isin(np.arange(len(mesh.facets)), facets)
    facets_at_node = np.bincount(mesh.facets.ravel(), minlength=len(mesh.nodes))
    selected_at_node = np.bincount(mesh.facets[is_selected].ravel(), minlength=len(mesh.nodes))
    shares = selected_at_node / np.maximum(facets_at_node, 1)
    is_end = (shares > 0) & (shares < 1)

    # The quadrature points of the selected facets and of their neighbours.
    edges = Edges(mesh, np.flatnonzero(shares[mesh.facets].any(axis=1)))
    on_selected = is_selected[edges.facets, None]
    weight = csr_array(edges.weight[None])
    # The reaction counts a share of an end node's motion on both of its facets. The whole of that
    # motion belongs on the selected facet alone, and the stress makes up the difference.
    end_motion = is_end[:, None] * motion
    wanted = on_selected * (edges.value @ end_motion)
    counted = edges.value @ (shares[:, None] * end_motion)
    missing = wanted - counted
    # The reaction is that of nu grad u alone, but the stress has the transpose too. On a boundary,
    # continuity makes that term the velocity's slope along the boundary, turned by a right angle.
    turned = on_selected * (edges.value @ motion)[:, ::-1] * (-1, 1)
    return physics.layout.rows(
        reaction=(shares[:, None] * motion)[physics.boundary.nodes].reshape(1, -1),
        velocity=nu * weight @ (dotted(turned, edges.along) - dotted(missing, edges.across)),
        pressure=weight * (missing * edges.normal).sum(axis=1) @ edges.linear,
    )
