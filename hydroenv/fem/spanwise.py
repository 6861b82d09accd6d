"""The velocity along a span."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.planes import SPANWISE, Planes
from hydroenv.fem.scalars import Scalar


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
