"""The bodies whose forces are measured."""

from dataclasses import dataclass

from hydroenv.flows.inputs import Boundaries, labels
from hydroenv.runtime.checks import as_pair
from hydroenv.runtime.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Body:
    """Walls whose drag, lift and torque are measured as one.

    Attributes:
        boundary: One of the flow's walls, or a list of them.
        centre: The point about which the torque is taken; by default, the body's centroid.
    """

    boundary: Boundaries
    centre: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not labels(self.boundary):
            raise InputError("A body's boundary must name at least one wall.")
        if self.centre is not None:
            as_pair("A body's centre", self.centre)


def as_body(entry: Body | Boundaries) -> Body:
    return entry if isinstance(entry, Body) else Body(boundary=entry)
