"""The check that refuses a batch which would not fit in memory, before any memory is taken."""

from math import log2

import numpy as np

from hydroenv.config.setup import Setup
from hydroenv.fem.physics import Physics
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.machine import require_memory
from hydroenv.stepping.engines import EngineChoice

# Both were measured, in copies of the fields.
_WORK_COPIES = 2.7  # One thread's work array.
_STATE_COPIES = 3  # The states of one environment that a step holds at once.

_FILL = 7  # The pressure's two factors have about _FILL * n * log2(n) entries for n vertices.
_FACTORISATION_BYTES = 6  # For computing each entry, on top of the bytes that then store it.
_BYTES_PER_NODE = 25_000  # For everything that a two-dimensional flow needs too.
_SPIN_UP_FACTOR = 2.3  # The peak of a spin-up, over the peak of one environment.
_DOUBLE_BYTES = 8


def needed_bytes(physics: Physics, engine: EngineChoice, size: int, threads: int) -> float:
    """Return an estimate of the peak memory on the host, for a batch of `size` environments."""
    real_bytes = np.dtype(engine.precision).itemsize
    work_bytes = _WORK_COPIES * real_bytes * min(size, threads)
    state_bytes = _STATE_COPIES * _DOUBLE_BYTES * size
    field_bytes = physics.layout.size * (work_bytes + state_bytes)

    vertices = physics.mesh.num_vertices
    factor_bytes = _FILL * vertices * log2(vertices) * (real_bytes + _FACTORISATION_BYTES)
    bytes_per_plane = field_bytes + factor_bytes
    return physics.span.count * bytes_per_plane + _BYTES_PER_NODE * len(physics.mesh.nodes)


def check_memory(physics: Physics, engine: EngineChoice, size: int, setup: Setup) -> None:
    """Raise unless a batch of this size fits in the memory of the host, and of any device."""
    if physics.span or not engine.entry.on_device:
        _check_host(physics, engine, size, setup)
    if engine.entry.on_device:
        _check_device(physics, engine, size, engine_count=len(set(setup.reynolds)))


def _check_host(physics: Physics, engine: EngineChoice, size: int, setup: Setup) -> None:
    needed = needed_bytes(physics, engine, size, setup.num_threads)
    if setup.spin_up:
        spin_up_bytes = _SPIN_UP_FACTOR * needed_bytes(physics, engine, size=1, threads=1)
        needed = max(needed, spin_up_bytes)
    cells = f"{len(physics.mesh.cells):,} cells"
    if physics.span:
        cells = f"{physics.span.count} planes of {cells}"
    fewer = "fewer environments or planes" if physics.span else "fewer environments"
    require_memory(
        needed, f"{size:,} of this flow, with {cells},", f"use {fewer}, or a coarser mesh"
    )


def _check_device(physics: Physics, engine: EngineChoice, size: int, engine_count: int) -> None:
    place = engine.place
    value_count = physics.layout.size * physics.span.count
    bytes_per_environment = _STATE_COPIES * value_count * place.dtype.itemsize
    if place.device.type == "cpu":
        # The starts are drawn on the host, which here shares its memory with the device.
        bytes_per_environment += _DOUBLE_BYTES * value_count
    engine_bytes = engine.kind().bytes_for(physics, engine, engine_count)
    needed = engine_bytes + size * bytes_per_environment
    available = place.room()
    if needed > available:
        max_size = max(int((available - engine_bytes) / bytes_per_environment), 0)
        raise InputError(
            f"{size:,} of this flow would need about {needed / 1e9:.3g} GB on the device "
            f"{place.device}, which has room for {available / 1e9:.3g}: use at most {max_size:,}, "
            "precision='single' or a coarser mesh."
        )
