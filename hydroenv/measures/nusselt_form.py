"""The definition of a flow's Nusselt number, which depends on where its walls are."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.edges import Edges
from hydroenv.fem.physics import Physics
from hydroenv.fem.scalars import Scalar

_TOLERANCE = 1e-7  # Temperatures count as equal within this fraction of their spread.


class NusseltForm(NamedTuple):
    """A way to compute the Nusselt number.

    Both `gradient` and `wall_row` are None if no wall has a temperature difference or a flux.

    Attributes:
        gradient: [2] the gradient of the conduction profile if it is uniform, as between two plates
            or across a box. Then Nu = 1 - mean(T u . gradient) / (kappa |gradient|^2).
        wall_row: Otherwise, a row on the fields. Then Nu = wall_row . fields + offset.
        is_reciprocal: Whether that sum is 1 / Nu instead, because the walls' flux is given and
            their temperature is measured.
    """

    gradient: np.ndarray | None = None
    wall_row: csr_array | None = None
    offset: float = 0.0
    is_reciprocal: bool = False


def nusselt_form(physics: Physics, scalar: Scalar) -> NusseltForm:
    """Return the way to compute a scalar's Nusselt number.

    In a stream, the number is based on the reference length, and on the difference from the
    temperature of the entering fluid. In any other flow, it is the heat that crosses the flow for
    each unit of temperature difference, divided by the same for conduction alone.

    The number belongs to the walls that have a temperature difference. If there are none, it
    belongs to the walls that have a flux.
    """
    inlets = _inlets(physics, scalar)
    form = _in_stream(physics, scalar, inlets) if len(inlets) else _in_enclosure(physics, scalar)
    if form is not None:
        return form
    return _under_given_flux(physics, scalar, inlets) if scalar.flux_load.any() else NusseltForm()


def _inlets(physics: Physics, scalar: Scalar) -> np.ndarray:
    """Return the facets through which a stream of a given temperature enters."""
    boundary = physics.boundary
    if np.abs(boundary.fluxes(physics.inflow)).max(initial=0) > 1e-12:
        return boundary.inflows
    return np.intersect1d(boundary.outlet, scalar.facets)


def _spread(scalar: Scalar) -> float:
    """Return the range of a scalar's prescribed values, or 0 if they are all about equal."""
    prescribed = scalar.values[scalar.is_fixed]
    spread = np.ptp(prescribed) if prescribed.size else 0.0
    return spread if spread > _TOLERANCE * np.abs(prescribed).max(initial=0) else 0.0


def _mean_on(scalar: Scalar, facets: np.ndarray) -> float:
    """Return the mean of a scalar's prescribed values at the nodes of some facets."""
    return scalar.values[np.unique(scalar.mesh.facets[facets])].mean()


def _in_stream(physics: Physics, scalar: Scalar, inlets: np.ndarray) -> NusseltForm | None:
    """Return the form for walls whose temperature is not the stream's, or None if there are none.

    Each wall's flux is weighted by its temperature difference. So a wall counts whether it heats or
    cools, and fluxes that cancel each other do not hide the heat that they carry.
    """
    mesh = physics.mesh
    spread = _spread(scalar)
    if not spread:
        return None
    walls = Edges(mesh, np.setdiff1d(scalar.facets, [*inlets, *physics.boundary.outlet]))
    is_wall = np.isin(np.arange(len(mesh.nodes)), mesh.facets[walls.facets])
    differences = is_wall * (scalar.values - _mean_on(scalar, inlets))
    if np.abs(differences).max() < _TOLERANCE * spread:
        return None
    normalisation = walls.weight @ (walls.value @ differences) ** 2
    return NusseltForm(wall_row=_weighted_flux_row(physics, scalar, differences, normalisation))


def _in_enclosure(physics: Physics, scalar: Scalar) -> NusseltForm | None:
    """Return the form for walls at different temperatures, or None if they all have the same.

    The flux through each wall is weighted by the temperature that conduction between those walls
    would give there.
    """
    mesh = physics.mesh
    spread = _spread(scalar)
    if not spread:
        return None
    conduction = scalar.conducted(scalar.values, np.zeros(len(mesh.nodes)))
    linear_basis = np.column_stack([mesh.nodes, np.ones(len(mesh.nodes))])
    linear_fit = np.linalg.lstsq(linear_basis, conduction)[0]
    if np.abs(linear_basis @ linear_fit - conduction).max() < _TOLERANCE * spread:
        # Adding 0 turns any -0.0 into 0.0.
        return NusseltForm(gradient=spread * np.round(linear_fit[:2] / spread, 9) + 0.0)

    level = _mean_on(scalar, scalar.facets)
    differences = scalar.is_fixed * (scalar.values - level)
    normalisation = conduction @ (physics.operators.stiffness @ conduction)
    return NusseltForm(
        wall_row=_weighted_flux_row(physics, scalar, differences, normalisation),
        offset=scalar.flux_load @ (conduction - level) / normalisation,
    )


def _weighted_flux_row(
    physics: Physics, scalar: Scalar, differences: np.ndarray, normalisation: float
) -> csr_array:
    """Return the row for the integral of dT/dn times [node] `differences`, over `normalisation`."""
    diffusivity = physics.viscosity / scalar.prandtl
    weights = differences[physics.boundary.nodes] / (diffusivity * normalisation)
    return physics.layout.rows(**{scalar.flux: weights[None]})


def _under_given_flux(physics: Physics, scalar: Scalar, inlets: np.ndarray) -> NusseltForm:
    """Return the form that integrates the given flux times the wall's excess of temperature.

    The excess is that over the stream, or else over the other walls. If no boundary has a
    temperature, it is the excess over the fluid's mean.
    """
    weights = scalar.flux_load
    if scalar.is_floating:
        volume_weights = physics.operators.weights
        weights = weights - weights.sum() * volume_weights / volume_weights.sum()
        level = 0.0
    else:
        level = _mean_on(scalar, inlets if len(inlets) else scalar.facets)
    if len(inlets):
        normalisation = sum(edges.weight @ gradient**2 for edges, gradient in scalar.wall_fluxes)
    else:
        normalisation = weights @ (scalar.conduction - level)
    return NusseltForm(
        wall_row=physics.layout.rows(**{scalar.name: weights[None] / normalisation}),
        offset=-level * weights.sum() / normalisation,
        is_reciprocal=True,
    )
