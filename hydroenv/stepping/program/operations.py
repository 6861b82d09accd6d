"""The operations that a step is made of. They address one array, `work[slot][environment]`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hydroenv.fem.quadratics import Quadratic
from hydroenv.stepping.program.regions import JOINING


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of a sparse matrix, in the order in which they are to be applied.

    Attributes:
        numbers: The number of each row.
        regions: That of each. Rows of different ones need not wait for each other.
    """

    numbers: np.ndarray
    matrix: csr_array
    regions: np.ndarray

    @classmethod
    def of(cls, matrix: csr_array, numbers: Any = None, regions: Any = None) -> Self:
        """All of a matrix's rows, or some."""
        count = matrix.shape[0]
        numbers = np.arange(count) if numbers is None else numbers
        regions = np.full(count, JOINING) if regions is None else regions
        return cls(numbers, csr_array(matrix)[numbers].sorted_indices(), regions[numbers])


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
