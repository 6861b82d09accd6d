"""The terms of `fem/openings.py` on tensors. Autograd finds their transposes."""

import numpy as np
import torch
from scipy.sparse import csr_array

from hydroenv.fem.openings import SLOPE_DAMPING, STILL, Opening
from hydroenv.runtime.devices import Place, Sparse


class OpeningTerms:
    """Fields are [node, component, point, lane], at the six nodes of each point's cell.

    The terms come back in the same shape, each tested with its node's basis function.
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
        self._integrals = Sparse(by_side, place)

    def momentum(self, ambient: torch.Tensor, velocity: torch.Tensor) -> torch.Tensor:
        """`ambient` is the wind's speed along the outlet."""
        here = _at_points(self._value, velocity)
        slope = _at_points(self._across, velocity)
        outward = self._outward_speed(here)
        squared_slope = slope[0].square() + slope[1].square()
        ratio = squared_slope / (squared_slope + here[0].square() + here[1].square() + STILL)
        roughness = ratio.square() * (3 - 2 * ratio)
        bracket = self._slope_damping * slope + self._counterflow(outward) * roughness * here / 2
        sliding = (self._tangent[0] * here[0] + self._tangent[1] * here[1] - ambient) / 2
        return self._value * (torch.relu(-outward) * (bracket + self._tangent * sliding))

    def scalar(self, ambient: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:
        """The fields are the velocity, and then the scalar."""
        here = _at_points(self._value, fields)
        return self._value * (torch.relu(-self._outward_speed(here)) * (here[2:] - ambient))

    def explicit_rate(self, of_base_flow: torch.Tensor, velocity: torch.Tensor) -> torch.Tensor:
        """Return [lane] `Opening.explicit_rate`, given the speed at which the wind enters."""
        entering = torch.relu(-self._outward_speed(_at_points(self._value, velocity)))
        return (self._rate_per_speed * (entering - of_base_flow).abs()).amax(dim=0)

    def _outward_speed(self, here: torch.Tensor) -> torch.Tensor:
        return self._normal[0] * here[0] + self._normal[1] * here[1]

    def _counterflow(self, outward: torch.Tensor) -> torch.Tensor:
        leaving = self._integrals.times(torch.relu(outward))
        entering = self._integrals.times(torch.relu(-outward))
        mostly_enters = entering > leaving
        share = (leaving / entering.where(mostly_enters, 1)).where(mostly_enters, 1)
        return share.index_select(0, self._side)


def _at_points(basis: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:
    """Sum over the nodes in one order, so that no bit depends on the other lanes."""
    first, *others = basis * fields
    return sum(others, first)
