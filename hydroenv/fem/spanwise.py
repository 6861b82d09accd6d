"""The velocity along a span."""

from dataclasses import dataclass

import numpy as np

from hydroenv.fem.boundary import Boundary
from hydroenv.fem.planes import SPANWISE, Planes
from hydroenv.fem.scalars import RateLaw, Scalar


@dataclass(frozen=True, eq=False)
class SpanwiseVelocity(Scalar):
    """The velocity w along z, which a plane transports like a scalar.

    It is 0 wherever the whole velocity is prescribed.

    Attributes:
        spacing: The length by which |w| is divided to give its rate.
    """

    spacing: float

    def rate(self, values: np.ndarray) -> float:
        """Return the rate of convection along z, for the CFL guard."""
        return self.rate_law(np.abs(values).max())

    @property
    def rate_law(self) -> RateLaw:
        """The rule that gives the `rate` from the greatest magnitude of w."""
        return RateLaw(1 / self.spacing, takes_root=False)


def spanwise_velocity(boundary: Boundary, planes: Planes) -> SpanwiseVelocity:
    """Return the scalar w of a flow that is extruded onto some planes."""
    # An outlet doubles the guard's CFL limit, but lets nothing out along z. So w's rate doubles.
    spacing = planes.spacing / (2 if len(boundary.outlet) else 1)
    return SpanwiseVelocity(
        name=SPANWISE,
        mesh=boundary.mesh,
        prandtl=1.0,
        buoyancy=np.zeros(2),
        walls=(boundary.given,),
        values=np.zeros(len(boundary.mesh.nodes)),
        spacing=spacing,
    )
