"""The pressure that balances buoyancy.

The pressure leaves out the part that balances a scalar's ambient stratification. What is left of
the buoyancy still needs a pressure that varies along an outlet, or the outlet would act as the end
of a tank that opens into fluid of another density.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.edges import Edges, dotted
from hydroenv.fem.scalars import Scalar


def stratification(boundary: Boundary, scalar: Scalar) -> np.ndarray:
    """Return [node] the straight line in height whose buoyancy the pressure leaves out.

    That buoyancy only adds a quadratic pressure. The elements cannot hold one, and would stir a
    fluid at rest. In a closed flow the line is the nearest to all prescribed values, and in an
    open one the nearest to those of the inflow. Results then do not depend on the scalar's zero.
    """
    mesh = boundary.mesh
    heights = mesh.nodes @ scalar.buoyancy
    if len(boundary.outlet):
        known = np.unique(mesh.facets[boundary.inflows])
    else:
        known = np.flatnonzero(scalar.is_fixed)
    rises_along_a_period = not np.allclose(mesh.periods @ scalar.buoyancy, 0)
    if not len(known) or rises_along_a_period:
        return np.zeros(len(heights))
    heights -= heights[known].mean()
    if np.ptp(heights[known]) < 1e-9:
        return np.full(len(heights), scalar.values[known].mean())
    return np.polyval(np.polyfit(heights[known], scalar.values[known], 1), heights)


def outlet_load(boundary: Boundary, buoyancy: np.ndarray) -> csr_array:
    """Return the [velocity value, node] matrix of the outlet's push on the fluid, from a scalar.

    The pressure's slope along the outlet is the buoyancy's part along it. Its mean over each
    connected outlet is 0.
    """
    mesh = boundary.mesh
    load = csr_array((mesh.nodes.size, len(mesh.nodes)))
    for facets in boundary.connected_outlets if buoyancy.any() else []:
        edges = Edges(mesh, facets)
        nodes = np.unique(mesh.facets[facets])
        value = edges.value[:, nodes].toarray()
        along = edges.along[:, nodes].toarray()
        tested_along = along.T * edges.weight
        mean = edges.weight @ value / edges.weight.sum()
        system = tested_along @ along + np.outer(mean, mean)
        slopes = (edges.tangent @ buoyancy)[:, None] * value
        pressure = csr_array(value @ np.linalg.solve(system, tested_along @ slopes))
        on_outlet = eye_array(len(mesh.nodes), format="csr")[nodes]
        pushes = dotted(edges.normal, edges.value).T @ diags_array(edges.weight)
        load -= pushes @ pressure @ on_outlet
    return csr_array(load)
