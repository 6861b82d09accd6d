"""The operations that a step is made of. They address one array, `work[slot][environment]`.

With a span it is `work[slot][plane]`. Only `Across` then sees more than one plane.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hydroenv.fem.openings import Opening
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


@dataclass(frozen=True, eq=False)
class Residual:
    """target = minus the residual of the momentum equation, for given fields and d velocity/dt.

    Attributes:
        ambient: The wind's speed along the outlet, at each of its points.
    """

    target: range
    velocity: range
    acceleration: range
    pressure: range
    ambient: np.ndarray


@dataclass(frozen=True, eq=False)
class ScalarResidual:
    """target = minus the residual of a scalar's equation, for given fields and d scalar/dt.

    Attributes:
        ambient: The value that fluid brings in at each point of the `opening`.
    """

    target: range
    velocity: range
    scalar: range
    change: range
    diffusivity: float
    opening: Opening
    ambient: np.ndarray


@dataclass(frozen=True, eq=False)
class Reading:
    """target = a quadratic form on the velocity, and perhaps a scalar."""

    target: range
    form: Quadratic
    velocity: range
    scalar: range


@dataclass(frozen=True, eq=False)
class Across:
    """target[slot] = matrix @ source[slot], over the planes; or with that added to it."""

    target: range
    matrix: np.ndarray
    source: range
    adds: bool = False


@dataclass(frozen=True, eq=False)
class ModalProduct:
    """A `Product` in place, with its own rows for each plane. They all come in one order."""

    target: range
    rows: Sequence[Rows]


@dataclass(frozen=True, eq=False)
class SpanTerms:
    """For the velocity and each scalar, with its departure d and its slope s, tested:

        residual -= (div velocity d + spanwise s) / 2
        flux = spanwise d / 2 - diffusivity s
        imbalance = (spanwise s - div velocity d) / 2

    Each of those four is stacked in the order of the residuals. The imbalances follow the fluxes.
    """

    residuals: Sequence[range]
    velocity: range
    spanwise: range
    departures: range
    slopes: range
    fluxes: range
    imbalances: range
    diffusivities: Sequence[float]


Operation = (
    Product | Blend | Residual | ScalarResidual | Reading | Across | ModalProduct | SpanTerms
)
