"""How the heat that crosses a flow is read, which depends on where its walls are."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem import equations
from hydroenv.fem.edges import Edges
from hydroenv.fem.physics import Physics
from hydroenv.fem.scalars import Scalar

_EQUAL = 1e-7  # Of the temperatures' spread.


class NusseltForm(NamedTuple):
    """One of two ways to the Nusselt number, or neither if no wall has a temperature difference.

    Attributes:
        gradient: That of the conduction profile, if it is uniform, as between two plates or across
            a box. The number is then 1 less the mean of T u . gradient / (kappa |gradient|^2).
        wall_row: Otherwise, the row on the fields that gives the number from the walls' fluxes.
    """

    gradient: np.ndarray | None = None
    wall_row: csr_array | None = None


def nusselt_form(physics: Physics, scalar: Scalar) -> NusseltForm:
    """In a stream, the number is on the reference length and the difference from the inflow's
    temperature. In any other flow, it is the heat that crosses over what conduction would carry.

    Each wall's flux is weighed by its temperature difference. So a wall counts whether it heats or
    cools, and fluxes that cancel each other do not hide the heat that they carry.
    """
    mesh = physics.mesh
    boundary = physics.boundary
    prescribed = scalar.values[scalar.is_fixed]
    spread = np.ptp(prescribed) if prescribed.size else 0.0
    if spread <= _EQUAL * np.abs(prescribed).max(initial=0):
        return NusseltForm()

    if np.abs(boundary.fluxes(physics.inflow)).max() > 1e-12:
        is_inflow = np.isin(np.arange(len(mesh.nodes)), mesh.facets[boundary.inflows])
        walls = Edges(mesh, np.setdiff1d(scalar.facets, boundary.inflows))
        is_wall = np.isin(np.arange(len(mesh.nodes)), mesh.facets[walls.facets])
        differences = is_wall * (scalar.values - scalar.values[is_inflow].mean())
        by_conduction = walls.weight @ (walls.value @ differences) ** 2
    else:
        conduction = equations.steady_scalar(physics, scalar, np.zeros(mesh.nodes.shape))
        terms = np.column_stack([mesh.nodes, np.ones(len(mesh.nodes))])
        plane = np.linalg.lstsq(terms, conduction)[0]
        if np.abs(terms @ plane - conduction).max() < _EQUAL * spread:
            return NusseltForm(gradient=spread * np.round(plane[:2] / spread, 9) + 0.0)
        differences = scalar.is_fixed * (scalar.values - prescribed.mean())
        by_conduction = conduction @ (physics.operators.stiffness @ conduction)

    if np.abs(differences).max() < _EQUAL * spread:
        return NusseltForm()
    diffusivity = physics.viscosity / scalar.prandtl
    weights = differences[boundary.nodes] / (diffusivity * by_conduction)
    return NusseltForm(wall_row=physics.layout.rows(**{scalar.flux: weights[None]}))
