"""The uncontrolled history: the readings that a spin-up stores for any later task's baseline."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from hydroenv.fem.edges import Edges, dotted
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.fem.quadratics import Distance, Flux, Quadratic, Square
from hydroenv.fem.readout import Readout
from hydroenv.fem.scalars import Scalar
from hydroenv.measures.nusselt_form import nusselt_form
from hydroenv.measures.traction import traction_row
from hydroenv.spec.inputs import Boundaries, labels

LOADS = FORCE_X, FORCE_Y, MOMENT, SHEAR = range(4)
"""The loads on a wall: the fluid's force, its moment about the origin, and the integrated shear."""


class History(NamedTuple):
    """Evenly spaced readings of the uncontrolled flow, over whole periods or over a long time.

    Attributes:
        readings: [sample, reading] the readings of `history_readout`.
        spacing: The time between two samples.
        further: By name, [sample, reading] for quantities that a spin-up does not store.
    """

    readings: np.ndarray
    spacing: float
    further: Mapping[str, np.ndarray] = {}


def history_readout(physics: Physics, steady: np.ndarray) -> Readout:
    """Return the readout of a `History`: the groups of `history_columns`, and then the energy."""
    rows, fluxes = _readings(physics)
    quadratics = [*fluxes.values(), *energies(physics, steady)]
    return Readout(csr_array(vstack(list(rows.values()))), quadratics)


def history_columns(physics: Physics) -> dict[str, slice]:
    """Return where each group of readings lies in a sample of a `History`."""
    rows, fluxes = _readings(physics)
    sizes = {name: group.shape[0] for name, group in rows.items()} | dict.fromkeys(fluxes, 1)
    ends = np.cumsum(list(sizes.values())).tolist()
    return {name: slice(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def _readings(physics: Physics) -> tuple[dict[str, csr_array], dict[str, Flux]]:
    """Return a `History`'s linear readings and its fluxes through the volume, by name."""
    rows = {"wall loads": wall_rows(physics)}
    fluxes = {}
    everywhere = np.zeros(len(physics.mesh.cells), dtype=int)
    for scalar in physics.scalars:
        form = nusselt_form(physics, scalar)
        rows[f"{scalar.name} through walls"] = wall_flux_rows(physics, scalar)
        if form.wall_row is not None:
            rows[f"{scalar.name} from walls"] = form.wall_row
        fluxes[f"{scalar.name} carried"] = carried_flux(scalar, form.gradient, everywhere)
    for name in physics.motion:
        rows[name] = physics.layout.rows(**{name: [[1.0]]})
    return rows, fluxes


def energies(physics: Physics, steady: np.ndarray) -> list[Quadratic]:
    """Return the parts of the fluctuation energy: that of u and v, and in a span that of w."""
    parts: list[Quadratic] = [Distance(steady)]
    if SPANWISE in physics.transported:
        parts.append(Square(SPANWISE))
    return parts


def history_sample(physics: Physics, readings: np.ndarray) -> np.ndarray:
    """Return one sample of a `History`, from the readings of `history_readout`.

    The readings are averaged over a span's segments, and the parts of the energy are added up.
    """
    means = readings.reshape(physics.segments, -1).mean(axis=0)
    energy_parts = physics.span.dimensions - 1
    return np.append(means[:-energy_parts], means[-energy_parts:].sum())


def comparable_signals(physics: Physics, readings: np.ndarray) -> np.ndarray:
    """Return [sample, signal] a history's readings without the moments.

    The size of a moment depends on the origin, and so says nothing about the flow.
    """
    num_wall_loads = len(LOADS) * len(physics.boundary.walls)
    return np.delete(readings, slice(MOMENT, num_wall_loads, len(LOADS)), axis=1)


def carried_flux(scalar: Scalar, gradient: np.ndarray | None, groups: np.ndarray) -> Flux:
    """Return the form that integrates a scalar's convective flux over each group of cells.

    Args:
        gradient: [2] the flux is taken down this gradient, or along y if it is None.
        groups: [cell] the number of each cell's group.
    """
    direction = np.array([0.0, 1.0]) if gradient is None else 0 - gradient / np.hypot(*gradient)
    return Flux(scalar.name, direction, groups, groups.max() + 1)


def wall_flux_rows(physics: Physics, scalar: Scalar) -> csr_array:
    """Return [wall, value] rows for the flux into the fluid through each of a scalar's walls.

    Two walls that meet share their common node equally. The state holds no flux on an outlet, so
    there it comes from the scalar's gradient.
    """
    mesh = physics.mesh
    nodes = physics.boundary.nodes
    diffusivity = physics.viscosity / scalar.prandtl
    is_on_wall = np.zeros((len(scalar.walls), len(nodes)))
    by_gradient = np.zeros((len(scalar.walls), len(mesh.nodes)))
    for number, wall in enumerate(scalar.walls):
        is_on_wall[number] = np.isin(
            nodes, mesh.facets[np.setdiff1d(wall, physics.boundary.outlet)]
        )
        open_part = Edges(mesh, np.intersect1d(wall, physics.boundary.outlet))
        by_gradient[number] = diffusivity * open_part.weight @ open_part.across
    shares = is_on_wall / is_on_wall.sum(axis=0).clip(1)
    return physics.layout.rows(**{scalar.flux: shares, scalar.name: by_gradient})


def wall_rows(physics: Physics) -> csr_array:
    """Return rows for the `LOADS` of each wall, and then for the drive if it pushes on a wall."""
    x, y = physics.mesh.nodes.T
    # A load is the fluid's power on a rigid motion of unit speed.
    along_x = np.column_stack([np.ones_like(x), 0 * y])
    along_y = np.column_stack([0 * x, np.ones_like(y)])
    rotation = np.column_stack([-y, x])
    rows = [csr_array((0, physics.layout.size))]
    for facets in physics.boundary.walls:
        rows += [traction_row(physics, facets, motion) for motion in (along_x, along_y, rotation)]
        edges = Edges(physics.mesh, facets)
        shear = csr_array(-edges.weight[None]) @ dotted(edges.tangent, edges.across)
        rows.append(physics.layout.rows(velocity=shear))
    if drive_pushes_walls(physics):
        rows.append(physics.layout.rows(drive=[[1.0]]))
    return csr_array(vstack(rows))


def drive_pushes_walls(physics: Physics) -> bool:
    """Return whether the pressure gradient that holds a flow rate has a part normal to a wall."""
    if not physics.flow_rate:
        return False
    normals = physics.mesh.normals[physics.boundary.given]
    return bool(np.abs(normals @ physics.flow_rate.direction).max(initial=0) > 1e-12)


def wall_mask(physics: Physics, boundary: Boundaries | None) -> np.ndarray:
    """Return [wall] 1 for each wall that is part of `boundary`, and 0 for the others."""
    facets = physics.boundary.facets(labels(boundary))
    return np.array([wall[0] in facets for wall in physics.boundary.walls], dtype=float)
