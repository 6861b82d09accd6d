"""The nonlinear terms within a cell, on tensors. Autograd finds their transposes.

Fields are [node, component, cell, lane], with the velocity's components first. In that layout, a
matrix of the reference cell applies to the whole mesh in one dense product.
"""

import numpy as np
import torch

from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.devices import Place

# For each vertex of a triangle, the other two.
_NEXT = [1, 2, 0]
_LAST = [2, 0, 1]


def _radon_rule() -> tuple[np.ndarray, np.ndarray]:
    """Return the barycentric points and the weights of Radon's rule, which is exact for degree 5.

    Its seven points are two orbits of three, and the centroid.
    """
    roots = np.sqrt(15) * np.array([-1, 1])
    orbits = [b + (1 - 3 * b) * np.eye(3) for b in (6 + roots) / 21]
    points = np.vstack([*orbits, np.full(3, 1 / 3)])
    weights = np.append(np.repeat(155 + roots, 3), 270) / 1200
    return points, weights


def _basis_values(b: np.ndarray) -> np.ndarray:
    """Return [point, node] the quadratic basis functions at barycentric points `b[point, 3]`."""
    return np.hstack([b * (2 * b - 1), 4 * b[:, _NEXT] * b[:, _LAST]])


def _basis_slopes(b: np.ndarray) -> np.ndarray:
    """Return [coordinate, point, node] the basis functions' derivatives at barycentric points.

    The derivatives are by the second and the third coordinate. The first is 1 minus their sum.
    """
    slopes = []
    for db in np.array([[-1, 1, 0], [-1, 0, 1]]):
        of_vertices = (4 * b - 1) * db
        of_midpoints = 4 * (b[:, _NEXT] * db[_LAST] + b[:, _LAST] * db[_NEXT])
        slopes.append(np.hstack([of_vertices, of_midpoints]))
    return np.array(slopes)


class Cells:
    """The terms of a mesh's cells. An integral is returned as its mean over each cell."""

    def __init__(self, mesh: Triangulation, place: Place) -> None:
        self._place = place
        self._cell_nodes = mesh.cells
        points, weights = _radon_rule()
        basis = _basis_values(points)
        self._basis = place.real(basis)
        self._slopes = place.real(_basis_slopes(points))
        self._weights = place.real(weights[None])
        # [node, point] gives the mean of a term times each basis function.
        self._test = place.real(basis.T * weights)
        # [direction, coordinate, cell, 1] the gradients of the barycentric coordinates.
        self._gradients = place.real(mesh.gradients.transpose(2, 1, 0)[..., None])

    def constant(self, velocity: np.ndarray) -> torch.Tensor:
        """Return `velocity[node, component]` as a field that broadcasts over the lanes."""
        return self._place.real(velocity[self._cell_nodes].transpose(1, 2, 0)[..., None])

    def convection(self, carried: slice, fields: torch.Tensor) -> torch.Tensor:
        """Return (u . grad f, v) for each of the `carried` components f and basis function v."""
        velocity = self._times(self._basis, fields[:, :2])
        rates = self._coordinate_rates(velocity, slice(1, 3))
        slopes = self._times(self._slopes, fields[:, carried])
        return self._times(self._test, rates[:, :1] * slopes[0] + rates[:, 1:] * slopes[1])

    def span_terms(self, diffusivities: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:
        """Return what `SpanTerms` adds to the residuals, then its fluxes, then its imbalances.

        Args:
            diffusivities: [component, 1, 1] the diffusivity of each transported component.
            fields: The components u, v and w, then the departures, and then the slopes.
        """
        # [coordinate, point, component, cell, lane] the terms of du/dx and dv/dy.
        gradients = self._gradients[:, 1:].transpose(0, 1)[:, None]
        parts = self._times(self._slopes, fields[:, :2]) * gradients
        divergence = parts[0, :, :1] + parts[0, :, 1:] + parts[1, :, :1] + parts[1, :, 1:]
        count = len(diffusivities)
        at_points = self._times(self._basis, fields[:, 2:])
        w, departures, slopes = at_points.split([1, count, count], dim=1)
        dilation = divergence * departures / 2
        convection = w * slopes / 2
        fluxes = w * departures / 2 - diffusivities * slopes
        terms = torch.cat([-dilation - convection, fluxes, convection - dilation], dim=1)
        return self._times(self._test, terms)

    def energy(self, reference: torch.Tensor | float, fields: torch.Tensor) -> torch.Tensor:
        """Return the mean of (f - reference)^2 / 2, for each component f."""
        differences = self._times(self._basis, fields - reference)
        return self._times(self._weights, differences.square()) / 2

    def flux(self, x: float, y: float, fields: torch.Tensor) -> torch.Tensor:
        """Return the mean of f u . (x, y), where f is the last component."""
        at_points = self._times(self._basis, fields)
        speed = x * at_points[:, 0] + y * at_points[:, 1]
        return self._times(self._weights, speed * at_points[:, -1])

    def gradient_form(self, weights: torch.Tensor, velocity: torch.Tensor) -> torch.Tensor:
        """Return the mean of g^T weights g / 2, where g = (du/dx, du/dy, dv/dx, dv/dy)."""
        # [coordinate, point, component, cell, lane]
        slopes = self._times(self._slopes, velocity)
        derivatives = []
        for component in range(2):
            along_second, along_third = slopes[:, :, component]
            for gradients in self._gradients:  # Along x, and then along y.
                derivatives.append(along_second * gradients[1] + along_third * gradients[2])
        g = torch.stack(derivatives)
        terms = g * self._times(weights, g)
        return self._times(self._weights, terms[0] + terms[1] + terms[2] + terms[3]) / 2

    def crossing_rate(self, base_flow: torch.Tensor, velocity: torch.Tensor) -> torch.Tensor:
        """Return [lane] `Triangulation.crossing_rate` of the velocity minus the base flow."""
        return self._coordinate_rates(velocity - base_flow, slice(3)).abs().amax(dim=(0, 1, 2))

    def steepest_slope(self, x: float, y: float, scalar: torch.Tensor) -> torch.Tensor:
        """Return [lane] a scalar's steepest slope along (x, y), as in `Scalar.rate`.

        The slope in a cell is taken from the values at its vertices.
        """
        terms = (x * self._gradients[0] + y * self._gradients[1]) * scalar[:3, 0]
        return (terms[0] + terms[1] + terms[2]).abs().amax(dim=0)

    def _coordinate_rates(self, velocity: torch.Tensor, coordinates: slice) -> torch.Tensor:
        """Return the rates at which a velocity changes some of the barycentric coordinates."""
        along_x, along_y = self._gradients[:, coordinates]
        return velocity[:, :1] * along_x + velocity[:, 1:2] * along_y

    def _times(self, matrix: torch.Tensor, fields: torch.Tensor) -> torch.Tensor:
        """Contract the matrix's last axis with the fields' first axis."""
        return torch.tensordot(matrix, fields, dims=1)
