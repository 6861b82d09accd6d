"""A quantity that a user defines: a field at a point, on a boundary or in a region."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.runtime.pickling import Declaration
from hydroenv.spec.inputs import Boundaries

PointFunction = Callable[[np.ndarray, np.ndarray], ArrayLike]
"""A function of the arrays x and y that returns one value for each point."""


@dataclass(frozen=True)
class Measure(Declaration):
    """A field's value at a point, or its mean over a boundary or a region.

    Attributes:
        field: The name of the field.
        at: The point.
        over: A boundary, a list of boundaries, or a test of x and y that selects a region.
        target: A number, or a function of x and y. If it is given, the measure is the mean squared
            distance of the field from the target.
    """

    field: str
    _: KW_ONLY
    at: Sequence[float] | None = None
    over: Boundaries | PointFunction | None = None
    target: float | PointFunction | None = None
