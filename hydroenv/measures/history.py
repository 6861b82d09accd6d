"""What a spin-up keeps of the uncontrolled flow: enough for the baseline of any later task."""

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
"""Of each wall: the fluid's force, its moment about the origin, and the integral of the shear."""


class History(NamedTuple):
    """The survey at even times, over whole periods or over a long time.

    Attributes:
        readings: [sample, reading]
        spacing: The time between two samples.
        further: By name, [sample, reading] of quantities that a spin-up does not keep.
    """

    readings: np.ndarray
    spacing: float
    further: Mapping[str, np.ndarray] = {}


def history_readout(physics: Physics, steady: np.ndarray) -> Readout:
    """Return the readings that `history_columns` names, and last the fluctuation energy."""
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
    """Return the survey's linear readings and its fluxes through the volume, by name."""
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
    """The parts of the fluctuation energy: that within a plane, and that of any w."""
    return [Distance(steady), *[Square(SPANWISE)] * (SPANWISE in physics.transported)]


def history_sample(physics: Physics, readings: np.ndarray) -> np.ndarray:
    """A sample of a `History`: the survey's readings as means over any span, with one energy."""
    means = readings.reshape(physics.segments, -1).mean(axis=0)
    energy_parts = physics.span.dimensions - 1
    return np.append(means[:-energy_parts], means[-energy_parts:].sum())


def strongest_signal(physics: Physics, readings: np.ndarray) -> np.ndarray:
    """The column of a survey that swings most. A moment is none: its size depends on the origin."""
    swings = readings.std(axis=0)
    swings[MOMENT : len(LOADS) * len(physics.boundary.walls) : len(LOADS)] = 0
    return readings[:, swings.argmax()]


def carried_flux(scalar: Scalar, gradient: np.ndarray | None, groups: np.ndarray) -> Flux:
    """Return the flux down a gradient, or without one along y, over each group of cells."""
    direction = np.array([0.0, 1.0]) if gradient is None else 0 - gradient / np.hypot(*gradient)
    return Flux(scalar.name, direction, groups, groups.max() + 1)


def wall_flux_rows(physics: Physics, scalar: Scalar) -> csr_array:
    """What enters through each of its walls. Two that meet share their node equally."""
    nodes, facets = physics.boundary.nodes, physics.mesh.facets
    on = np.array([np.isin(nodes, facets[wall]) for wall in scalar.walls], dtype=float)
    return physics.layout.rows(**{scalar.flux: on / on.sum(axis=0).clip(1)})


def wall_rows(physics: Physics) -> csr_array:
    """Return the `LOADS` of each wall; and then the drive, if it pushes on any of them."""
    (x, y), rows = physics.mesh.nodes.T, [csr_array((0, physics.layout.size))]
    motions = [np.column_stack(pair) for pair in [(x**0, 0 * y), (0 * x, y**0), (-y, x)]]
    for facets in physics.boundary.walls:
        rows += [traction_row(physics, facets, motion) for motion in motions]
        edges = Edges(physics.mesh, facets)
        shear = csr_array(-edges.weight[None]) @ dotted(edges.tangent, edges.across)
        rows.append(physics.layout.rows(velocity=shear))
    if drive_pushes_walls(physics):
        rows.append(physics.layout.rows(drive=[[1.0]]))
    return csr_array(vstack(rows))


def drive_pushes_walls(physics: Physics) -> bool:
    """Whether the mean pressure gradient that holds a flow rate meets a wall across its way."""
    if not physics.flow_rate:
        return False
    normals = physics.mesh.normals[physics.boundary.given]
    return bool(np.abs(normals @ physics.flow_rate.direction).max(initial=0) > 1e-12)


def walls_of(physics: Physics, boundary: Boundaries | None) -> np.ndarray:
    """[wall] 1 for each that is part of a boundary."""
    facets = physics.boundary.facets(labels(boundary))
    return np.array([wall[0] in facets for wall in physics.boundary.walls], dtype=float)
