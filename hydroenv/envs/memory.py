"""Refusing a batch that would not fit in memory, before any of it is taken."""

from math import log2, prod

import numpy as np

from hydroenv.envs.settings import Settings
from hydroenv.fem.physics import Physics
from hydroenv.runtime.machine import require_memory
from hydroenv.stepping.engines import EngineChoice

# Measured, in copies of the fields: a work array; and the states that one step holds at once.
_WORK, _STATES = 2.7, 3
_FILL = 7  # The entries in the pressure's two factors, for each vertex and each halving of them.
_PER_ENTRY = 6  # The bytes in which each is found, beside those in which it is then used.
_PER_NODE = 25_000  # All that a two-dimensional flow needs too.
_SPIN_UP = 2.3  # Its peak, over that of one environment.


def needed_bytes(physics: Physics, engine: EngineChoice, size: int, threads: int) -> float:
    """About the peak, for a batch of so many environments."""
    planes = prod(physics.layout.planes)
    vertices = physics.mesh.num_vertices
    real = np.dtype(engine.precision).itemsize
    fields = physics.layout.size * (_WORK * real * min(size, threads) + _STATES * 8 * size)
    factors = _FILL * vertices * log2(vertices) * (real + _PER_ENTRY)
    return planes * (fields + factors) + _PER_NODE * len(physics.mesh.nodes)


def check_memory(physics: Physics, engine: EngineChoice, size: int, settings: Settings) -> None:
    if engine.entry.on_device and not physics.span:  # Its batch asks the device.
        return
    spin_up = settings.spin_up * _SPIN_UP * needed_bytes(physics, engine, 1, 1)
    needed = max(needed_bytes(physics, engine, size, settings.num_threads), spin_up)
    cells = f"{len(physics.mesh.cells):,} cells"
    if physics.span:
        cells = f"{physics.span.count} planes of {cells}"
    fewer = "fewer environments or planes" if physics.span else "fewer environments"
    require_memory(
        needed, f"{size:,} of this flow, with {cells},", f"use {fewer}, or a coarser mesh"
    )
