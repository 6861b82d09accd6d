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
    """Return [node] a scalar's ambient stratification, which is linear in the height.

    The equations leave out the stratification's buoyancy, which would only add a quadratic
    pressure. The linear pressure elements cannot represent that, and would stir a fluid at rest.

    In a closed flow the line is fitted to all prescribed values, or with given fluxes to the field
    of conduction. In an open flow it is fitted to the values on the inflows, or else on the
    outlets. Results then do not depend on where the scalar's scale has its zero.
    """
    mesh = boundary.mesh
    heights = mesh.nodes @ scalar.buoyancy
    values = scalar.values
    if len(boundary.inflows) and len(boundary.outlet):
        fit_nodes = np.unique(mesh.facets[boundary.inflows])
    elif len(boundary.outlet):
        fit_nodes = np.unique(mesh.facets[np.intersect1d(boundary.outlet, scalar.facets)])
    elif scalar.flux_load.any():
        fit_nodes = np.arange(len(heights))
        values = scalar.conduction
    else:
        fit_nodes = np.flatnonzero(scalar.is_fixed)
    rises_along_a_period = not np.allclose(mesh.periods @ scalar.buoyancy, 0)
    if not len(fit_nodes) or rises_along_a_period:
        return np.zeros(len(heights))
    heights -= heights[fit_nodes].mean()
    if np.ptp(heights[fit_nodes]) < 1e-9:
        return np.full(len(heights), values[fit_nodes].mean())
    return np.polyval(np.polyfit(heights[fit_nodes], values[fit_nodes], 1), heights)


def outlet_load(boundary: Boundary, buoyancy: np.ndarray) -> csr_array:
    """Return the [velocity value, node] matrix of the outlet's force on the fluid, from a scalar.

    The outlet's pressure is hydrostatic: its derivative along the outlet is the buoyancy's
    component in that direction. The pressure's mean over each connected outlet is 0.
    """
    mesh = boundary.mesh
    load = csr_array((mesh.nodes.size, len(mesh.nodes)))
    if not buoyancy.any():
        return load
    for facets in boundary.connected_outlets:
        edges = Edges(mesh, facets)
        nodes = np.unique(mesh.facets[facets])
        pressure = _hydrostatic_pressure(edges, nodes, buoyancy)
        select_nodes = eye_array(len(mesh.nodes), format="csr")[nodes]
        pressure_to_load = dotted(edges.normal, edges.value).T @ diags_array(edges.weight)
        load -= pressure_to_load @ pressure @ select_nodes
    return csr_array(load)


def _hydrostatic_pressure(edges: Edges, nodes: np.ndarray, buoyancy: np.ndarray) -> csr_array:
    """Return the [point, node] matrix of one connected outlet's pressure, from a scalar there.

    The pressure's tangential derivative is a least-squares fit to the tangential buoyancy.
    """
    value = edges.value[:, nodes].toarray()
    derivative = edges.along[:, nodes].toarray()
    weighted_derivative = derivative.T * edges.weight
    mean = edges.weight @ value / edges.weight.sum()
    # The second term makes the system regular, and the pressure's mean 0.
    system = weighted_derivative @ derivative + np.outer(mean, mean)
    tangential_buoyancy = (edges.tangent @ buoyancy)[:, None] * value
    at_nodes = np.linalg.solve(system, weighted_derivative @ tangential_buoyancy)
    return csr_array(value @ at_nodes)
