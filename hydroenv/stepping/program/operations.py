"""The operations that a step is made of. They address one array, `work[slot][environment]`.

With a span the array is `work[slot][plane]`, and only `Across` mixes values of different planes.
A `range` among an operation's attributes is a range of slots.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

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
        numbers: [row] each row's number in the whole matrix.
        matrix: The rows, in the order of `numbers`.
        regions: [row] each row's region. Rows of different regions need not wait for each other.
    """

    numbers: np.ndarray
    matrix: csr_array
    regions: np.ndarray

    @classmethod
    def of(
        cls, matrix: csr_array, numbers: np.ndarray | None = None, regions: np.ndarray | None = None
    ) -> Self:
        """Return some rows of a matrix.

        Args:
            numbers: The wanted rows, in order. By default they are all the rows.
            regions: The region of every row of `matrix`. By default all are `JOINING`.
        """
        count = matrix.shape[0]
        numbers = np.arange(count) if numbers is None else numbers
        regions = np.full(count, JOINING) if regions is None else regions
        return cls(numbers, csr_array(matrix)[numbers].sorted_indices(), regions[numbers])


@dataclass(frozen=True)
class Product:
    """target[i] = sum of rows[i, j] * source[j], one row after another.

    In place, a row sees the results of the rows before it, which makes a triangular solve.

    Attributes:
        dt: If given, only the lanes with this dt change.
    """

    target: range
    rows: Rows
    source: range
    dt: float | None = None


@dataclass(frozen=True)
class Blend:
    """targets = (fixed + timed / dt) @ sources, slot by slot, for up to 2 targets and 3 sources."""

    targets: Sequence[range]
    sources: Sequence[range]
    fixed: ArrayLike
    timed: ArrayLike = 0


@dataclass(frozen=True, eq=False)
class Residual:
    """target = minus the residual of the momentum equation, for given fields and d velocity/dt.

    Attributes:
        ambient: The base flow's speed along the outlet, at each of the outlet's points.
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
        change: The slots of d scalar/dt.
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
    """target = a quadratic form of the velocity, of a scalar, or of both.

    For a `Misfit`, the slots `scalar` hold the differences, whose squares remain to be summed.
    """

    target: range
    form: Quadratic
    velocity: range
    scalar: range


@dataclass(frozen=True, eq=False)
class Across:
    """target[slot] = matrix @ source[slot], a product across the planes of a span.

    Attributes:
        matrix: [plane, plane]
        adds: Whether the product is added to the target, instead of replacing it.
    """

    target: range
    matrix: np.ndarray
    source: range
    adds: bool = False


@dataclass(frozen=True, eq=False)
class ModalProduct:
    """A `Product` in place, with a different matrix for each Fourier mode of a span.

    Attributes:
        rows: The rows of each mode, whose values take one plane. All have the same order of rows.
    """

    target: range
    rows: Sequence[Rows]


@dataclass(frozen=True, eq=False)
class SpanTerms:
    """The products that couple a span's planes: see `spanwise.py`.

    Let d be a variable's departure from its mean over the span, and s its slope along z. For the
    velocity and for each scalar, these terms are integrated against the test functions:

        residual -= (div velocity d + spanwise s) / 2
        flux = spanwise d / 2 - diffusivity s
        imbalance = (spanwise s - div velocity d) / 2

    `departures`, `slopes`, `fluxes` and `imbalances` each stack the variables in the order of
    `residuals`. The slots of the imbalances directly follow those of the fluxes.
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
