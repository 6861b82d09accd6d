"""The definition of a flow's Nusselt number, which depends on where its walls are."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem import equations
from hydroenv.fem.edges import Edges
from hydroenv.fem.physics import Physics
from hydroenv.fem.scalars import Scalar

_TOLERANCE = 1e-7  # Temperatures count as equal within this fraction of their spread.


class NusseltForm(NamedTuple):
    """One of two ways to compute the Nusselt number.

    Both attributes are None if no wall has a temperature difference.

    Attributes:
        gradient: [2] the gradient of the conduction profile if it is uniform, as between two plates
            or across a box. Then Nu = 1 - mean(T u . gradient) / (kappa |gradient|^2).
        wall_row: Otherwise, the row on the fields that gives Nu from the walls' fluxes.
    """

    gradient: np.ndarray | None = None
    wall_row: csr_array | None = None


def nusselt_form(physics: Physics, scalar: Scalar) -> NusseltForm:
    """Return the way to compute a scalar's Nusselt number.

    In a stream, the number is based on the reference length, and on the difference from the
    inflow's temperature. In any other flow, it is the heat that crosses the flow, divided by the
    heat that conduction alone would carry.

    Each wall's flux is weighted by its temperature difference. So a wall counts whether it heats or
    cools, and fluxes that cancel each other do not hide the heat that they carry.
    """
    mesh = physics.mesh
    boundary = physics.boundary
    prescribed = scalar.values[scalar.is_fixed]
    spread = np.ptp(prescribed) if prescribed.size else 0.0
    if spread <= _TOLERANCE * np.abs(prescribed).max(initial=0):
        return NusseltForm()

    is_stream = np.abs(boundary.fluxes(physics.inflow)).max() > 1e-12
    if is_stream:
        is_inflow = np.isin(np.arange(len(mesh.nodes)), mesh.facets[boundary.inflows])
        walls = Edges(mesh, np.setdiff1d(scalar.facets, boundary.inflows))
        is_wall = np.isin(np.arange(len(mesh.nodes)), mesh.facets[walls.facets])
        differences = is_wall * (scalar.values - scalar.values[is_inflow].mean())
        normalisation = walls.weight @ (walls.value @ differences) ** 2
    else:
        conduction = equations.steady_scalar(physics, scalar, np.zeros(mesh.nodes.shape))
        linear_basis = np.column_stack([mesh.nodes, np.ones(len(mesh.nodes))])
        linear_fit = np.linalg.lstsq(linear_basis, conduction)[0]
        if np.abs(linear_basis @ linear_fit - conduction).max() < _TOLERANCE * spread:
            # Adding 0 turns any -0.0 into 0.0.
            return NusseltForm(gradient=spread * np.round(linear_fit[:2] / spread, 9) + 0.0)
        differences = scalar.is_fixed * (scalar.values - prescribed.mean())
        normalisation = conduction @ (physics.operators.stiffness @ conduction)

    if np.abs(differences).max() < _TOLERANCE * spread:
        return NusseltForm()
    diffusivity = physics.viscosity / scalar.prandtl
    weights = differences[boundary.nodes] / (diffusivity * normalisation)
    return NusseltForm(wall_row=physics.layout.rows(**{scalar.flux: weights[None]}))
