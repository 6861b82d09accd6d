"""Refusing a span that would not fit in memory, before any of it is taken."""

from math import log2

import numpy as np

from hydroenv.envs.settings import Settings
from hydroenv.fem.physics import Physics
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.machine import memory_bytes
from hydroenv.stepping.engines import EngineChoice

# Measured, in copies of the fields: a work array; and the states that one step holds at once.
_WORK, _STATES = 2.7, 3
_FILL = 7  # The entries in the pressure's two factors, for each vertex and each halving of them.
_PER_ENTRY = 6  # The bytes in which each is found, beside those in which it is then used.
_PER_NODE = 25_000  # All that a two-dimensional flow needs too.
_SPIN_UP = 2.3  # Its peak, over that of one environment.


def needed_bytes(physics: Physics, engine: EngineChoice, size: int, threads: int) -> float:
    """About the peak, for a batch of so many environments."""
    (planes,), vertices = physics.layout.planes, physics.mesh.num_vertices
    real = np.dtype(engine.precision).itemsize
    fields = physics.layout.size * (_WORK * real * min(size, threads) + _STATES * 8 * size)
    factors = _FILL * vertices * log2(vertices) * (real + _PER_ENTRY)
    return planes * (fields + factors) + _PER_NODE * len(physics.mesh.nodes)


def check_memory(physics: Physics, engine: EngineChoice, size: int, settings: Settings) -> None:
    if not physics.span:
        return
    spin_up = settings.spin_up * _SPIN_UP * needed_bytes(physics, engine, 1, 1)
    needed = max(needed_bytes(physics, engine, size, settings.num_threads), spin_up)
    if needed > memory_bytes():
        raise InputError(
            f"{size} of this flow, with {physics.span.count} planes of {len(physics.mesh.cells):,} "
            f"cells, would need about {needed / 1e9:.3g} GB, and this machine has "
            f"{memory_bytes() / 1e9:.3g}: use fewer environments or planes, or a coarser mesh."
        )
