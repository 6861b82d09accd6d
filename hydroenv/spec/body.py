"""The bodies whose forces are measured."""

from dataclasses import dataclass

from hydroenv.runtime.checks import as_pair, number
from hydroenv.runtime.errors import InputError
from hydroenv.spec.inputs import Boundaries, labels


@dataclass(frozen=True, kw_only=True)
class Spring:
    """Lets a body move along y, by m y'' + 2 damping m w y' + m w^2 y = lift / 2.

    Attributes:
        mass_ratio: The mass m, over that of the fluid which the body displaces.
        damping: As a share of the critical one.
        reduced_velocity: The period 2 pi / w of the body without a fluid.
    """

    mass_ratio: float
    damping: float = 0.0
    reduced_velocity: float

    def __post_init__(self) -> None:
        number("mass_ratio", self.mass_ratio, most=1e6)
        number("damping", self.damping, or_zero=True, most=1e6)
        if number("reduced_velocity", self.reduced_velocity, most=1e6) < 1e-6:
            raise InputError("reduced_velocity must be at least 1e-06.")


@dataclass(frozen=True, kw_only=True)
class Body:
    """Walls whose drag, lift and torque are measured as one.

    Attributes:
        boundary: One of the flow's walls, or a list of them.
        centre: The point about which the torque is taken; by default, the body's centroid.
        spring: If given, the body moves across the stream. It must then be the flow's only wall,
            in a uniform inflow. The mesh and the probes move with it; velocities stay absolute.
    """

    boundary: Boundaries
    centre: tuple[float, float] | None = None
    spring: Spring | None = None

    def __post_init__(self) -> None:
        if not labels(self.boundary):
            raise InputError("A body's boundary must name at least one wall.")
        if self.centre is not None:
            as_pair("A body's centre", self.centre)
        if not isinstance(self.spring, Spring | None):
            raise InputError(f"A body's spring must be a Spring or None, not {self.spring!r}.")


def as_body(entry: Body | Boundaries) -> Body:
    return entry if isinstance(entry, Body) else Body(boundary=entry)
