"""What a spin-up keeps of the uncontrolled flow: enough for the baseline of any later task."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from hydroenv.fem.edges import Edges, dotted
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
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

    @property
    def loads(self) -> np.ndarray:
        return self.readings[:, :-1]

    @property
    def energy(self) -> np.ndarray:
        return self.readings[:, -1:]


def survey(physics: Physics, steady: np.ndarray) -> Readout:
    """The loads on each wall, and last the fluctuation energy."""
    return Readout(wall_rows(physics), [steady])


def strongest_signal(readings: np.ndarray) -> np.ndarray:
    """The column of a survey that swings most. A moment is none: its size depends on the origin."""
    swings = readings.std(axis=0)
    swings[MOMENT : -1 : len(LOADS)] = 0
    return readings[:, swings.argmax()]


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
