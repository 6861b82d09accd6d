"""The reference length and speed of a flow that is declared in the user's own units.

The solver works in scaled units, in which both are 1. A value in the user's units is its scaled
value times the unit of its dimension.
"""

from dataclasses import dataclass
from math import floor, log10
from typing import NamedTuple

from hydroenv.runtime.checks import number
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import Declaration

_SMALLEST_SCALE = 1e-9
_LARGEST_SCALE = 1e9
# A conversion leaves round-off in the last digits of a number. Without those digits, a Reynolds
# number of 100 is exactly 100, and the flow shares its cached solutions with its scaled twin.
_DIGITS_KEPT = 14


class Dimension(NamedTuple):
    """The powers of a length and of a speed that make up a physical dimension."""

    length: int = 0
    speed: int = 0


NUMBER = Dimension()
"""The dimension of a coefficient, and of a temperature, which is never scaled."""
LENGTH = Dimension(length=1)
SPEED = Dimension(speed=1)
TIME = Dimension(length=1, speed=-1)
RATE = Dimension(length=-1, speed=1)
ACCELERATION = Dimension(length=-1, speed=2)
PRESSURE = Dimension(speed=2)
"""The dimension of a kinematic pressure, which is the pressure divided by the density."""
PER_LENGTH = Dimension(length=-1)
FLOW_RATE = Dimension(length=1, speed=1)
"""The dimension of a volume in unit time, for a unit of depth along z."""

FIELD_DIMENSIONS = {
    "velocity": SPEED,
    "pressure": PRESSURE,
    "vorticity": RATE,
    "temperature": NUMBER,
}


@dataclass(frozen=True)
class Scales(Declaration):
    """The length and the speed on which the Reynolds number and the coefficients are based.

    A flow that has scales takes and gives all values in the units of these two numbers.

    Attributes:
        length: A body's diameter or chord, or a channel's height, in the units of the mesh.
        speed: The speed of the stream, in the units of the profiles.
    """

    length: float
    speed: float

    def __post_init__(self) -> None:
        for name in ("length", "speed"):
            value = number(f"The scales' {name}", getattr(self, name), most=_LARGEST_SCALE)
            if value < _SMALLEST_SCALE:
                raise InputError(f"The scales' {name} must be at least {_SMALLEST_SCALE:g}.")
            object.__setattr__(self, name, value)

    @property
    def time(self) -> float:
        """The reference length divided by the reference speed."""
        return self.length / self.speed


UNIT_SCALES = Scales(length=1, speed=1)
"""The scales of a flow that declares none."""


def unit_of(dimension: Dimension, scales: Scales) -> float:
    """Return the value in the user's units that a scaled value of 1 stands for."""
    if dimension == TIME:
        return scales.time
    return scales.length**dimension.length * scales.speed**dimension.speed


def to_scaled(value: float, dimension: Dimension, scales: Scales) -> float:
    """Return a number that the user declared, in scaled units."""
    unit = unit_of(dimension, scales)
    return float(value) if unit == 1 else without_round_off(value / unit)


def without_round_off(value: float) -> float:
    """Return a converted number without the last digits, which hold the conversion's round-off."""
    return float(f"{value:.{_DIGITS_KEPT}g}")


def decimals_for(unit: float, scaled_decimals: int) -> int:
    """Return the decimals that show a value in the user's units as finely as its scaled value."""
    return max(scaled_decimals - floor(log10(unit)), 0)
