"""The velocity along a span."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.planes import Planes
from hydroenv.fem.scalars import Scalar
from hydroenv.runtime.arrays import Array, library_of

SPANWISE = "spanwise"
"""The variable for w."""
_ADDED = 0.5  # Measured: it keeps diagonal rolls still on 8 to 24 planes.


@dataclass(frozen=True, eq=False)
class SpanwiseVelocity(Scalar):
    """Within a plane, w is carried like a scalar that is 0 wherever the velocity is given.

    Attributes:
        spacing: The length that its rate is measured in.
    """

    spacing: float

    def rate(self, values: np.ndarray) -> float:
        return self.rate_at(np.abs(values).max())

    def rate_at(self, fastest: Any) -> Any:
        return fastest / self.spacing


def spanwise_velocity(boundary: Boundary, planes: Planes) -> SpanwiseVelocity:
    mesh, walls = boundary.mesh, (boundary.given,)
    nothing = np.zeros(len(mesh.nodes))
    # An outlet doubles the guard's limit, but lets nothing out along z.
    spacing = planes.spacing / (2 if len(boundary.outlet) else 1)
    return SpanwiseVelocity(SPANWISE, mesh, 1.0, np.zeros(2), walls, nothing, spacing)


def overall_rate(rates: Array, has_span: bool) -> Array:
    """The greatest of [variable, ...], of which the velocity's is first, and in a span w's is last.

    Oblique rolls go unstable before either of those reaches the limit, so part of w's is added.
    """
    xp = library_of(rates)
    fastest = xp.amax(rates, 0)
    return xp.maximum(fastest, rates[0] + _ADDED * rates[-1]) if has_span else fastest
