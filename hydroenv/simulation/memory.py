"""Refusing a batch that would not fit in memory, before any of it is taken."""

from math import log2

import numpy as np

from hydroenv.config.setup import Setup
from hydroenv.fem.physics import Physics
from hydroenv.runtime.errors import InputError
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
    planes = physics.span.count
    vertices = physics.mesh.num_vertices
    real = np.dtype(engine.precision).itemsize
    fields = physics.layout.size * (_WORK * real * min(size, threads) + _STATES * 8 * size)
    factors = _FILL * vertices * log2(vertices) * (real + _PER_ENTRY)
    return planes * (fields + factors) + _PER_NODE * len(physics.mesh.nodes)


def check_memory(physics: Physics, engine: EngineChoice, size: int, setup: Setup) -> None:
    """Raise unless a batch of this size fits in the memory of the host, and of any device."""
    if physics.span or not engine.entry.on_device:
        _check_host(physics, engine, size, setup)
    if engine.entry.on_device:
        _check_device(physics, engine, size, len(set(setup.reynolds)))


def _check_host(physics: Physics, engine: EngineChoice, size: int, setup: Setup) -> None:
    spin_up = setup.spin_up * _SPIN_UP * needed_bytes(physics, engine, 1, 1)
    needed = max(needed_bytes(physics, engine, size, setup.num_threads), spin_up)
    cells = f"{len(physics.mesh.cells):,} cells"
    if physics.span:
        cells = f"{physics.span.count} planes of {cells}"
    fewer = "fewer environments or planes" if physics.span else "fewer environments"
    require_memory(
        needed, f"{size:,} of this flow, with {cells},", f"use {fewer}, or a coarser mesh"
    )


def _check_device(physics: Physics, engine: EngineChoice, size: int, engine_count: int) -> None:
    place = engine.place
    values = physics.layout.size * physics.span.count
    for_each = _STATES * values * place.dtype.itemsize
    if place.device.type == "cpu":
        for_each += 8 * values  # The starts, which are drawn on the host.
    for_engines = engine.kind().bytes_for(physics, engine, engine_count)
    needed = for_engines + size * for_each
    room = place.room()
    if needed > room:
        most = max(int((room - for_engines) / for_each), 0)
        raise InputError(
            f"{size:,} of this flow would need about {needed / 1e9:.3g} GB on the device "
            f"{place.device}, which has room for {room / 1e9:.3g}: use at most {most:,}, "
            "precision='single' or a coarser mesh."
        )
