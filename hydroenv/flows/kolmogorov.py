"""Kolmogorov's flow: a periodic box under a sinusoidal force (Chandler and Kerswell 2013)."""

from functools import partial
from itertools import product

import numpy as np

from hydroenv.flows.levels import FORMER_COARSE, at_level, coarse_name
from hydroenv.flows.profiles import Vector
from hydroenv.flows.record import TaskRecord
from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.rectangle import rectangle
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import Actuator

SIDE = 2 * np.pi
WAVENUMBER = 4  # The driving force has this many waves along y.
PROBES_PER_SIDE = 8
# The coarse mesh's cells along a side, by the Reynolds number.
COARSE_CELLS = {40: 32, 100: 48, 200: 64, 450: 96, 800: 128}


def kolmogorov(*, level: str = "easy") -> Flow:
    """Lower a chaotic flow's dissipation, by more than the power of four weak forces."""
    reynolds = at_level(level, 40, 100, 200)
    coarse_cells = COARSE_CELLS[reynolds]
    cells_per_side = {
        "coarse": coarse_cells,
        "medium": 3 * coarse_cells // 2,
        "fine": 2 * coarse_cells,
        FORMER_COARSE: coarse_cells,
    }
    for higher_reynolds, cells in COARSE_CELLS.items():
        if higher_reynolds >= reynolds:
            cells_per_side[coarse_name(higher_reynolds)] = cells
    boxes = {cells: _box(cells) for cells in cells_per_side.values()}
    waves = [
        partial(longest_wave, along=axis, phase=phase) for axis in "xy" for phase in (0, np.pi / 2)
    ]
    probe_lines = (np.arange(PROBES_PER_SIDE) + 0.5) * SIDE / PROBES_PER_SIDE
    return Flow(
        meshes={name: boxes[cells] for name, cells in cells_per_side.items()},
        reynolds=reynolds,
        periodic=[("left", "right"), ("bottom", "top")],
        homogeneous=True,
        force=driving_force,
        actuators=[Actuator(boundary=None, profile=wave, limit=0.1, lag=0.1) for wave in waves],
        probes=list(product(probe_lines, repeat=2)),
        observation="velocity",
        objective="dissipation",
        # `power` is twice the actuators' work in the whole box, and the dissipation is a mean.
        cost={"dissipation": 1, "power": 1 / (2 * SIDE**2)},
        action_interval=0.5,
        episode_steps=200,
        max_dt=0.025,
        settling_time=100,
    )


def driving_force(x: np.ndarray, y: np.ndarray) -> Vector:
    return np.sin(WAVENUMBER * y), 0.0


def longest_wave(x: np.ndarray, y: np.ndarray, along: str, phase: float) -> Vector:
    """Return a force with one wave along x or y. It points across the wave."""
    if along == "x":
        return 0.0, np.cos(x - phase)
    return np.cos(y - phase), 0.0


def _box(cells: int) -> Mesh:
    lines = np.linspace(0, SIDE, cells + 1)
    # With alternating diagonals, Newton's method loses the laminar flow below Re 40.
    return rectangle(lines, lines, alternating=False)


KOLMOGOROV = TaskRecord(id="Kolmogorov-v0", make_flow=kolmogorov, page="kolmogorov", scatter=0.2)
