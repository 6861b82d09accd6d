"""The terms of `fem/openings.py` on tensors. Autograd finds their transposes."""

import numpy as np
import torch
from scipy.sparse import csr_array

from hydroenv.fem.openings import SLOPE_DAMPING, STILL, Opening
from hydroenv.runtime.devices import Place, Sparse


class OpeningTerms:
    """The terms for fluid that enters through an opening, at its quadrature points.

    Fields are [node, component, point, lane], at the six nodes of each point's cell. A term is
    returned in the same shape, multiplied by each node's basis function.
    """

    def __init__(self, opening: Opening, place: Place) -> None:
        self._value = place.real(opening.in_cells(opening.value).T[:, None, :, None])
        self._across = place.real(opening.in_cells(opening.across).T[:, None, :, None])
        self._normal = place.real(opening.normal.T[..., None])
        self._tangent = place.real(opening.tangent.T[..., None])
        self._slope_damping = place.real(SLOPE_DAMPING * opening.height[:, None])
        self._rate_per_speed = place.real(opening.rate_per_speed[:, None])
        self._side = place.index(opening.side)
        by_side = csr_array((opening.weight, (opening.side, np.arange(len(opening)))))
        self._side_integrals = Sparse(by_side, place)

    def momentum(self, ambient: torch.Tensor, velocity: torch.Tensor) -> torch.Tensor:
        """Return the outlet's term in the momentum equation.

        With a the entering speed, h the cell's height, t the tangent and U the base flow, it is

            a (SLOPE_DAMPING h du/dn + counterflow roughness u / 2 + ((u - U) . t) t / 2)

        The parts enforce du/dn = 0, cancel the kinetic energy that a vortex draws in, and give
        entering fluid the base flow's tangential speed. `fem/openings.py` gives the reasons.

        Args:
            ambient: [point, 1] the base flow's speed along the outlet.
        """
        u = _at_points(self._value, velocity)
        dudn = _at_points(self._across, velocity)
        outward = self._outward_speed(u)
        squared_slope = dudn[0].square() + dudn[1].square()
        ratio = squared_slope / (squared_slope + u[0].square() + u[1].square() + STILL)
        # A smooth step from 0 in a developed flow to 1 where |du/dn| is well above |u|.
        roughness = ratio.square() * (3 - 2 * ratio)
        damping = self._slope_damping * dudn + self._counterflow(outward) * roughness * u / 2
        sliding = (self._tangent[0] * u[0] + self._tangent[1] * u[1] - ambient) / 2
        entering = torch.relu(-outward)
        return self._value * (entering * (damping + self._tangent * sliding))

    def scalar(self, ambient: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:
        """Return the opening's term in a scalar's equation.

        Args:
            ambient: [point, 1] the value of the scalar that entering fluid brings.
            fields: The velocity's components, and then the scalar.
        """
        at_points = _at_points(self._value, fields)
        entering = torch.relu(-self._outward_speed(at_points))
        return self._value * (entering * (at_points[2:] - ambient))

    def explicit_rate(self, base_flow_speed: torch.Tensor, velocity: torch.Tensor) -> torch.Tensor:
        """Return [lane] `Opening.explicit_rate`, given the speed at which the base flow enters."""
        entering = torch.relu(-self._outward_speed(_at_points(self._value, velocity)))
        return (self._rate_per_speed * (entering - base_flow_speed).abs()).amax(dim=0)

    def _outward_speed(self, u: torch.Tensor) -> torch.Tensor:
        return self._normal[0] * u[0] + self._normal[1] * u[1]

    def _counterflow(self, outward: torch.Tensor) -> torch.Tensor:
        """Return [point, lane] the outflow of each point's side over its inflow, at most 1."""
        leaving = self._side_integrals.times(torch.relu(outward))
        entering = self._side_integrals.times(torch.relu(-outward))
        mostly_enters = entering > leaving
        share = (leaving / entering.where(mostly_enters, 1)).where(mostly_enters, 1)
        return share.index_select(0, self._side)


def _at_points(basis: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:
    """Return [component, point, lane] the sum over the nodes of the basis times the fields.

    The order of the sum is fixed, so that no bit depends on the other lanes.
    """
    first, *others = basis * fields
    return sum(others, first)
