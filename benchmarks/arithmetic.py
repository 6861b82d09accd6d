"""The least time that a step's multiply-adds could take on this core."""

import ctypes
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.timing import engine_of, in_turns
from hydroenv.runtime.compiler import load_library, vector_bytes
from hydroenv.stepping.program.operations import (
    Blend,
    Operation,
    Product,
    Reading,
    Residual,
    ScalarResidual,
)

CHAINS, ROUNDS = 12, 10**7
# In each cell, with a lone sum or product counted as one.
RESIDUAL, SCALAR, READING = 400, 220, 85


@cache
def peak() -> float:
    """Multiply-adds a second, in single precision."""
    loop = load_library(Path(__file__).with_name("peak"), {}, BYTES=vector_bytes(), CHAINS=CHAINS)
    (seconds,) = in_turns(lambda: loop.multiply_add(ctypes.c_long(ROUNDS)), rounds=9)
    return ROUNDS * CHAINS * vector_bytes() / 4 / seconds


def least_seconds(envs: Any) -> float:
    """For one time step of one of a batch's environments, at its present step."""
    state, program, cells = envs.get_state(), engine_of(envs).program, len(envs.mesh.cells)

    def count(operation: Operation) -> int:
        match operation:
            case Product(rows=rows):
                return rows.matrix.nnz
            case Blend(targets, sources):
                return len(targets) * len(sources) * len(targets[0])
            case Residual():
                return RESIDUAL * cells
            case ScalarResidual():
                return SCALAR * cells
            case Reading():
                return READING * cells

    step = [*program.predict(0), *program.solve(state.dt[0]), *program.correct(0), *program.read(1)]
    step += program.amend(state.dt[0])[0]
    return sum(map(count, step)) / peak() * state.fields[0].values.itemsize / 4
