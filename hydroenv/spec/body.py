"""The bodies whose forces are measured."""

from dataclasses import dataclass

from hydroenv.runtime.checks import as_pair, number
from hydroenv.runtime.errors import InputError
from hydroenv.spec.inputs import Boundaries, labels


@dataclass(frozen=True, kw_only=True)
class Spring:
    """A spring and a damper, on which a body moves along y.

    The body's displacement y obeys m y'' + 2 damping m w y' + m w^2 y = lift / 2.

    Attributes:
        mass_ratio: The body's mass m, divided by the mass of the fluid that the body displaces.
        damping: The damping ratio, which is 1 at critical damping.
        reduced_velocity: The body's natural period 2 pi / w, without a fluid.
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
    """A set of walls whose drag, lift and torque are measured together.

    Attributes:
        boundary: One of the flow's walls, or a list of walls.
        centre: The point about which the torque is taken. By default, the body's centroid.
        spring: A spring on which the body moves across the stream. The body must then be the flow's
            only wall, and the inflow must be uniform. The mesh and the probes move with the body,
            but velocities are still those in the fixed frame.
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
    """Return an entry of `Flow.bodies` as a `Body`. The entry may be just its walls."""
    return entry if isinstance(entry, Body) else Body(boundary=entry)
