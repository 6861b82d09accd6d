"""Given pressures on open boundaries, where nu du/dn - p n = -p0 n.

The pressure p0 is a load on the momentum equation, so the pressure field is the true one.

A change of p0 is felt at once throughout the fluid. A time step that began from the old pressure
field would put the whole change across the cells at the boundary, and its projection would take
several steps to spread it. So each step first adds the change's harmonic extension to the pressure.
That is the exact response in a straight channel, and leaves only a smooth remainder elsewhere.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, diags_array
from scipy.sparse.linalg import splu

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.edges import Edges
from hydroenv.fem.fields import Variable
from hydroenv.fem.operators import Operators
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError
from hydroenv.spec.outlets import Outlets, outlet_pressures

DRIVEN_PRESSURE = Variable("driven_pressure", "vertices")
"""The harmonic extension of the pressures that the inputs gave in the last time step."""

PRESSURE_INLET_HINT = (
    "The profile at a pressure inlet of this flow is not held, and may have distorted itself. Give "
    "an inflow instead: see docs/pressures.md."
)
"""A sentence for the error of a flow that diverges, and has a `FreeInlet`."""

# Single precision resolves a flow's pressure differences under a common level of up to this many
# times their size.
_MAX_LEVEL = 1e3


class GivenPressure(NamedTuple):
    """The steady pressure on a flow's open boundaries.

    Attributes:
        values: [node] the pressure, which is 0 off those boundaries.
        load: [node, 2] the pressure's force on the fluid.
    """

    values: np.ndarray
    load: np.ndarray


def given_pressure(outlets: Outlets, mesh: Triangulation) -> GivenPressure:
    """Return the steady pressure on the outlets. A node that they share gets their mean.

    Raises:
        InputError: If the pressures share a level that would drown their differences.
    """
    pressures = outlet_pressures(outlets)
    _check_level(list(pressures.values()))
    on_facets = np.zeros(len(mesh.facets))
    is_open = np.zeros(len(mesh.facets), dtype=bool)
    for label, pressure in pressures.items():
        on_facets[mesh.boundaries[label]] = pressure
        is_open[mesh.boundaries[label]] = True

    facets = np.flatnonzero(is_open)
    nodes = mesh.facets[facets].ravel()
    sums = np.bincount(nodes, on_facets[facets].repeat(3), minlength=len(mesh.nodes))
    counts = np.bincount(nodes, minlength=len(mesh.nodes))
    edges = Edges(mesh, facets)
    return GivenPressure(sums / counts.clip(1), pressure_load(edges, on_facets[edges.facets]))


def pressure_load(edges: Edges, pressure: np.ndarray) -> np.ndarray:
    """Return [node, 2] the force on the fluid of a pressure at the quadrature points of `edges`."""
    return -(edges.value.T @ ((edges.weight * pressure)[:, None] * edges.normal))


def harmonic_extension(boundary: Boundary, operators: Operators, values: np.ndarray) -> np.ndarray:
    """Return [vertex, ...] the solution of Laplace's equation with given values on the outlet.

    On every other boundary, its normal derivative is 0.

    Args:
        values: [node, ...] the values on the outlet, and 0 elsewhere.
    """
    mesh = boundary.mesh
    on_vertices = values[: mesh.num_vertices]
    if not on_vertices.any():
        return np.zeros(on_vertices.shape)
    is_given = np.isin(np.arange(mesh.num_vertices), mesh.facets[boundary.outlet])
    system = diags_array(1.0 * ~is_given) @ operators.laplacian + diags_array(1.0 * is_given)
    return splu(csc_array(system)).solve(on_vertices)


def _check_level(pressures: list[float]) -> None:
    if pressures and np.abs(pressures).min() > _MAX_LEVEL * max(np.ptp(pressures), 1):
        raise InputError(
            f"The outlets' pressures share a level that is over {_MAX_LEVEL:g} times the flow's "
            "pressure differences, which round-off would then spoil. Only the differences act on "
            "the flow: subtract the lowest pressure from all of them."
        )
