"""The operations that a step is made of. They address one array, `work[slot][environment]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hydroenv.fem.quadratics import Quadratic


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of a sparse matrix, in the order in which they are to be applied.

    Attributes:
        numbers: The number of each row.
        starts, columns: As in the CSR format.
        values: [entry, part]. With two parts there are two matrices, which act on alternate slots.
    """

    numbers: np.ndarray
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, parts: Sequence[csr_array], numbers: np.ndarray, dtype: np.dtype) -> Self:
        """Some rows of one or two matrices, on the union of their patterns."""
        union = csr_array(sum(unit * part for unit, part in zip((1 + 0j, 1j), parts, strict=False)))
        rows = union[numbers].sorted_indices()
        values = np.column_stack([rows.data.real, rows.data.imag][: len(parts)])
        indices = (array.astype(np.int32) for array in (numbers, rows.indptr, rows.indices))
        return cls(*indices, values=values.astype(dtype, order="C"))  # type: ignore[misc]


@dataclass(frozen=True)
class Product:
    """target[i] = sum of rows[i, j] * source[j], one row after another.

    In place, a row sees the results of the rows before it, which makes a triangular solve.

    Attributes:
        dt: If given, only the lanes with this time step change.
    """

    target: range
    rows: Rows
    source: range
    dt: float | None = None


@dataclass(frozen=True)
class Blend:
    """targets = (fixed + timed / dt) @ sources, for up to two targets and three sources."""

    targets: Sequence[range]
    sources: Sequence[range]
    fixed: ArrayLike
    timed: ArrayLike = 0


@dataclass(frozen=True)
class Residual:
    """target = minus the residual of the momentum equation, for given fields and d velocity/dt."""

    target: range
    velocity: range
    acceleration: range
    pressure: range


@dataclass(frozen=True)
class ScalarResidual:
    """target = minus the residual of a scalar's equation, for given fields and d scalar/dt."""

    target: range
    velocity: range
    scalar: range
    change: range
    diffusivity: float


@dataclass(frozen=True, eq=False)
class Reading:
    """target = a quadratic form on the velocity, and perhaps a scalar."""

    target: range
    form: Quadratic
    velocity: range
    scalar: range


Operation = Product | Blend | Residual | ScalarResidual | Reading
