"""What is nonlinear within a cell. Autograd finds the transposes.

Fields are [node, component, cell, lane], with the velocity's components first. The reference
cell's matrices then apply to the whole mesh in one dense product.
"""

import numpy as np
import torch

from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.devices import Place

_NEXT, _LAST = [1, 2, 0], [2, 0, 1]


def _radon() -> tuple[np.ndarray, np.ndarray]:
    """The barycentric points and the weights of Radon's rule, which is exact for degree 5."""
    root = np.sqrt(15) * np.array([-1, 1])
    orbits = [b + (1 - 3 * b) * np.eye(3) for b in (6 + root) / 21]
    return np.vstack([*orbits, np.full(3, 1 / 3)]), np.append(np.repeat(155 + root, 3), 270) / 1200


class Cells:
    """Integrals are given as means over each cell."""

    def __init__(self, mesh: Triangulation, place: Place) -> None:
        (b, weights), self._place, self._nodes = _radon(), place, mesh.cells
        basis = np.hstack([b * (2 * b - 1), 4 * b[:, _NEXT] * b[:, _LAST]])
        # Along the second and third coordinates, of which the first is 1 less their sum.
        slopes = [
            np.hstack([(4 * b - 1) * g, 4 * (b[:, _NEXT] * g[_LAST] + b[:, _LAST] * g[_NEXT])])
            for g in np.array([[-1, 1, 0], [-1, 0, 1]])
        ]
        self._basis, self._slopes = place.real(basis), place.real(slopes)
        self._weights, self._test = place.real(weights[None]), place.real(basis.T * weights)
        self._gradients = place.real(mesh.gradients.transpose(2, 1, 0)[..., None])

    def constant(self, velocity: np.ndarray) -> torch.Tensor:
        """A field for every lane, from [node, component]."""
        return self._place.real(velocity[self._nodes].transpose(1, 2, 0)[..., None])

    def convection(self, carried: slice, fields: torch.Tensor) -> torch.Tensor:
        """(u . grad f, v) for some of the components f, and each basis function v."""
        rates = self._crossing(_times(self._basis, fields[:, :2]), slice(1, 3))
        slopes = _times(self._slopes, fields[:, carried])
        return _times(self._test, rates[:, :1] * slopes[0] + rates[:, 1:] * slopes[1])

    def span_terms(self, diffusivities: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:
        """What `SpanTerms` adds to the residuals, its fluxes and its imbalances; from u, v and w,
        the departures and the slopes."""
        along = (
            _times(self._slopes, fields[:, :2]) * self._gradients[:, 1:].transpose(0, 1)[:, None]
        )
        divergence = along[0, :, :1] + along[0, :, 1:] + along[1, :, :1] + along[1, :, 1:]
        count = len(diffusivities)
        w, departures, slopes = _times(self._basis, fields[:, 2:]).split([1, count, count], dim=1)
        spread, carried = divergence * departures / 2, w * slopes / 2
        fluxes = w * departures / 2 - diffusivities * slopes
        return _times(self._test, torch.cat([-spread - carried, fluxes, carried - spread], dim=1))

    def energy(self, reference: torch.Tensor | float, fields: torch.Tensor) -> torch.Tensor:
        """(f - reference)^2 / 2, for each component f."""
        return _times(self._weights, _times(self._basis, fields - reference).square()) / 2

    def flux(self, x: float, y: float, fields: torch.Tensor) -> torch.Tensor:
        """f u . (x, y), for the last component f."""
        at_points = _times(self._basis, fields)
        along = x * at_points[:, 0] + y * at_points[:, 1]
        return _times(self._weights, along * at_points[:, -1])

    def gradient_form(self, weights: torch.Tensor, velocity: torch.Tensor) -> torch.Tensor:
        """Return the mean of g^T weights g / 2, where g = (du/dx, du/dy, dv/dx, dv/dy)."""
        slopes = _times(self._slopes, velocity)  # [coordinate, point, component, cell, lane]
        derivatives = []
        for component in range(2):
            along_second, along_third = slopes[:, :, component]
            for gradients in self._gradients:  # Along x, and then along y.
                derivatives.append(along_second * gradients[1] + along_third * gradients[2])
        g = torch.stack(derivatives)
        terms = g * _times(weights, g)
        return _times(self._weights, terms[0] + terms[1] + terms[2] + terms[3]) / 2

    def crossing_rate(self, base_flow: torch.Tensor, velocity: torch.Tensor) -> torch.Tensor:
        """[lane] as in `Triangulation`, of u - wind."""
        return self._crossing(velocity - base_flow, slice(3)).abs().amax(dim=(0, 1, 2))

    def steepest_slope(self, x: float, y: float, scalar: torch.Tensor) -> torch.Tensor:
        """[lane] along (x, y), between any cell's vertices, as in `Scalar.rate`."""
        terms = (x * self._gradients[0] + y * self._gradients[1]) * scalar[:3, 0]
        return (terms[0] + terms[1] + terms[2]).abs().amax(dim=0)

    def _crossing(self, velocity: torch.Tensor, coordinates: slice) -> torch.Tensor:
        """How fast it changes some of the barycentric coordinates."""
        along_x, along_y = self._gradients[:, coordinates]
        return velocity[:, :1] * along_x + velocity[:, 1:2] * along_y


def _times(matrix: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:
    return torch.tensordot(matrix, fields, dims=1)
