"""A quantity that a user defines: a field at a point, on a boundary or in a region."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.runtime.checks import as_pair, choice
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import Declaration
from hydroenv.spec.inputs import Boundaries, labels
from hydroenv.spec.scales import FIELD_DIMENSIONS, SPEED, Dimension

PointFunction = Callable[[np.ndarray, np.ndarray], ArrayLike]
"""A function of the arrays x and y that returns one value for each point."""

COMPONENTS = ("u", "v", "w")
_DIMENSIONS = FIELD_DIMENSIONS | dict.fromkeys(COMPONENTS, SPEED)


@dataclass(frozen=True)
class Measure(Declaration):
    """A field's value at a point, or its mean over a boundary or a region.

    In `Flow.measures`, its name is a quantity, a term of the cost and a sensor. In a span, a
    measure is also the mean along z.

    Attributes:
        field: "temperature", "pressure", "vorticity", "velocity", or one of the velocity's
            components "u", "v" and "w". The vorticity is the component along z.
        at: The point (x, y).
        over: A boundary, a list of boundaries, or a test of x and y that selects a region. Give
            either `at` or `over`.
        target: A number, or a function of x and y. If it is given, the measure is the mean squared
            distance of the field from the target. The velocity's target is 0, its components, or a
            function that returns them.
    """

    field: str
    _: KW_ONLY
    at: Sequence[float] | None = None
    over: Boundaries | PointFunction | None = None
    target: float | Sequence[float] | PointFunction | None = None

    def __post_init__(self) -> None:
        choice("field to measure", self.field, _DIMENSIONS)
        if (self.at is None) == (self.over is None):
            raise InputError(
                "A measure needs either `at`, a point, or `over`, a boundary or a region."
            )
        if self.at is not None:
            as_pair("A measure's point `at`", self.at)
        elif not callable(self.over) and not labels(self.over):
            raise InputError("A measure's list of boundaries `over` is empty.")
        if self.target is not None and not callable(self.target):
            self._check_constant_target()

    @property
    def is_vector(self) -> bool:
        """Whether the measure has a value for each of the velocity's components."""
        return self.field == "velocity" and self.target is None

    @property
    def field_dimension(self) -> Dimension:
        """The dimension of the field, and so of the target."""
        return _DIMENSIONS[self.field]

    @property
    def dimension(self) -> Dimension:
        """The dimension of the measure's value."""
        power = 1 if self.target is None else 2
        length, speed = self.field_dimension
        return Dimension(power * length, power * speed)

    def _check_constant_target(self) -> None:
        values = np.asarray(self.target, dtype=object)
        are_numbers = all(
            isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < 1e100
            for value in values.flat
        )
        if self.field == "velocity":
            expected = "0, the velocity's components"
            has_shape = values.shape in ((2,), (3,)) or (values.shape == () and self.target == 0)
        else:
            expected = "a number"
            has_shape = values.shape == ()
        if not are_numbers or not has_shape:
            raise InputError(
                f"The target of a measure of {self.field!r} must be {expected} or a function of x "
                f"and y, not {self.target!r}."
            )


def split_vectors(
    values: Mapping[str, np.ndarray], measures: Mapping[str, Measure]
) -> dict[str, np.ndarray]:
    """Return quantities by name, with each vector measure "name" split into "name_u" and so on.

    A report sums a quantity over its columns, which suits bodies but not a vector's components.
    """
    split = {}
    for name, value in values.items():
        if name in measures and measures[name].is_vector:
            for symbol, component in zip(COMPONENTS, np.moveaxis(value, -1, 0), strict=False):
                split[f"{name}_{symbol}"] = component
        else:
            split[name] = value
    return split
