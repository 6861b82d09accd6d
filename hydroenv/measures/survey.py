"""What a spin-up keeps of the uncontrolled flow: enough for the baseline of any later task."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from hydroenv.fem.edges import Edges, dotted
from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Distance, Flux, Quadratic, Square
from hydroenv.fem.readout import Readout
from hydroenv.fem.scalars import Scalar
from hydroenv.fem.spanwise import SPANWISE
from hydroenv.flows.inputs import Boundaries, labels
from hydroenv.measures.traction import traction_row

LOADS = FORCE_X, FORCE_Y, MOMENT, SHEAR = range(4)
"""Of each wall: the fluid's force, its moment about the origin, and the integral of the shear."""


class History(NamedTuple):
    """The survey at even times, over whole periods or over a long time.

    Attributes:
        readings: [sample, reading]
    """

    readings: np.ndarray
    spacing: float


def survey(physics: Physics, steady: np.ndarray) -> Readout:
    """The loads on each wall, each scalar's flux through each of its walls, any body's motion,
    each scalar's upward flux, and last the fluctuation energy."""
    rows = [wall_rows(physics), *(wall_flux_rows(physics, s) for s in physics.scalars)]
    rows += [physics.layout.rows(**{name: [[1.0]]}) for name in physics.motion]
    everywhere = np.zeros(len(physics.mesh.cells), dtype=int)
    fluxes = [upward_flux(scalar, everywhere) for scalar in physics.scalars]
    return Readout(csr_array(vstack(rows)), [*fluxes, *energies(physics, steady)])


def energies(physics: Physics, steady: np.ndarray) -> list[Quadratic]:
    """The parts of the fluctuation energy: that within a plane, and that of any w."""
    return [Distance(steady), *[Square(SPANWISE)] * (SPANWISE in physics.transported)]


def surveyed(physics: Physics, readings: np.ndarray) -> np.ndarray:
    """A sample of a `History`: the survey's readings as means over any span, with one energy."""
    if not physics.span:
        return readings
    means = readings.reshape(physics.segments, -1).mean(axis=0)
    return np.append(means[:-2], means[-2:].sum())


def scalar_columns(physics: Physics, scalar: Scalar) -> tuple[slice, int]:
    """Those of its walls' fluxes, and that of its upward flux."""
    number, counts = physics.scalars.index(scalar), [len(s.walls) for s in physics.scalars]
    first = len(LOADS) * len(physics.boundary.walls) + sum(counts[:number])
    return slice(first, first + counts[number]), number - len(counts) - 1


def motion_column(physics: Physics, name: str) -> int:
    return physics.motion.index(name) - len(physics.motion) - len(physics.scalars) - 1


def strongest_signal(physics: Physics, readings: np.ndarray) -> np.ndarray:
    """The column of a survey that swings most. A moment is none: its size depends on the origin."""
    swings = readings.std(axis=0)
    swings[MOMENT : len(LOADS) * len(physics.boundary.walls) : len(LOADS)] = 0
    return readings[:, swings.argmax()]


def upward_flux(scalar: Scalar, groups: np.ndarray) -> Flux:
    """Along its buoyancy, or without any along y."""
    size = np.hypot(*scalar.buoyancy)
    up = scalar.buoyancy / size if size else np.array([0.0, 1.0])
    return Flux(scalar.name, up, groups, groups.max() + 1)


def wall_flux_rows(physics: Physics, scalar: Scalar) -> csr_array:
    """What enters through each of its walls. Two that meet share their node equally."""
    nodes, facets = physics.boundary.nodes, physics.mesh.facets
    on = np.array([np.isin(nodes, facets[wall]) for wall in scalar.walls], dtype=float)
    return physics.layout.rows(**{scalar.flux: on / on.sum(axis=0).clip(1)})


def wall_rows(physics: Physics) -> csr_array:
    (x, y), rows = physics.mesh.nodes.T, [csr_array((0, physics.layout.size))]
    motions = [np.column_stack(pair) for pair in [(x**0, 0 * y), (0 * x, y**0), (-y, x)]]
    for facets in physics.boundary.walls:
        rows += [traction_row(physics, facets, motion) for motion in motions]
        edges = Edges(physics.mesh, facets)
        shear = csr_array(-edges.weight[None]) @ dotted(edges.tangent, edges.across)
        rows.append(physics.layout.rows(velocity=shear))
    return csr_array(vstack(rows))


def walls_of(physics: Physics, boundary: Boundaries | None) -> np.ndarray:
    """[wall] 1 for each that is part of a boundary."""
    facets = physics.boundary.facets(labels(boundary))
    return np.array([wall[0] in facets for wall in physics.boundary.walls], dtype=float)
