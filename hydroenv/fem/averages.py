"""Quadrature rules for a field's mean over a boundary or a region, or for its value at a point."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import bsr_array, csr_array, diags_array, eye_array

from hydroenv.fem.edges import Edges
from hydroenv.fem.sampling import barycentric
from hydroenv.geometry.clipping import Pieces
from hydroenv.geometry.triangulation import Triangulation

# The six-point rule of degree 4 on a triangle (Dunavant 1985). It has two orbits of three points.
# A point has the barycentric coordinate 1 - 2 b for one vertex, and b for the other two.
_ORBITS = (0.445948490915965, 0.091576213509771)
_GAUSS_POINTS = np.vstack([b + (1 - 3 * b) * np.eye(3) for b in _ORBITS])
_GAUSS_WEIGHTS = np.repeat([0.223381589678011, 0.109951743655322], 3)
# A sliver of a cell cannot tell all quadratics apart. Those below this share of the largest squared
# norm are left out.
_NEGLIGIBLE_MODE = 1e-12


class Average(NamedTuple):
    """A weighted sum over points, whose values follow from the field's values at some sites.

    A cell that a region's edge cuts has hundreds of points, but only six sites. So the cost of
    reading a mean does not grow with the accuracy of the edge.

    Attributes:
        points: [point, 2] the quadrature points.
        weights: [point] their weights, which add up to 1.
        sites: [site, 2] the places where the field is read.
        interpolation: [point, site] the matrix that gives the field at the points.
        modes: [point, mode] orthonormal columns that span those of sqrt(weights) * interpolation.
    """

    points: np.ndarray
    weights: np.ndarray
    sites: np.ndarray
    interpolation: csr_array
    modes: csr_array

    def mean(self, at_sites: csr_array) -> csr_array:
        """Return [1, value] the row of a scalar's mean, from its rows [site, value] at sites."""
        return csr_array((self.weights @ self.interpolation)[None]) @ at_sites

    def misfit(self, at_sites: csr_array, target: np.ndarray) -> tuple[csr_array, np.ndarray]:
        """Return the rows R and the targets r with which |R x - r|^2 is a mean squared distance.

        Args:
            at_sites: [site, value] the rows that give a scalar at the sites.
            target: [point] the values from which the scalar's distance is measured.
        """
        roots = np.sqrt(self.weights)
        rows = csr_array(self.modes.T @ diags_array(roots) @ self.interpolation) @ at_sites
        targets = self.modes.T @ (roots * target)
        # One more row, of zeros, holds the part of the target that no field on this mesh can match.
        unmatched = np.linalg.norm(roots * target - self.modes @ targets)
        rows.resize(len(targets) + 1, rows.shape[1])
        return rows, np.append(targets, unmatched)


def at_point(point: np.ndarray) -> Average:
    """Return the rule that gives the value at one point."""
    return _without_interpolation(point[None], np.ones(1))


def over_facets(mesh: Triangulation, facets: np.ndarray) -> Average:
    """Return the rule for the mean over some facets."""
    edges = Edges(mesh, facets)
    return _without_interpolation(edges.points, edges.weight / edges.weight.sum())


def over_pieces(mesh: Triangulation, pieces: Pieces) -> Average:
    """Return the rule for the mean over some pieces of cells. The sites are their cells' own."""
    points = (_GAUSS_POINTS @ pieces.corners).reshape(-1, 2)
    weights = np.outer(pieces.areas, _GAUSS_WEIGHTS).ravel()
    weights /= weights.sum()
    cell_of_point = pieces.cells.repeat(len(_GAUSS_WEIGHTS))
    cells, block_of_point = np.unique(cell_of_point, return_inverse=True)
    sites = (_GAUSS_POINTS @ mesh.corners[cells]).reshape(-1, 2)

    # Every field is at most quadratic in a cell, so its values at six sites determine it.
    monomials = _monomials(barycentric(mesh, cell_of_point, points))
    basis = monomials @ np.linalg.inv(_monomials(_GAUSS_POINTS))
    weighted_basis = np.sqrt(weights)[:, None] * basis

    def by_cell(values: np.ndarray) -> csr_array:
        """Return the matrix that has `values[point, 6]` in the six columns of the point's cell."""
        blocks = (values[:, None], block_of_point, np.arange(len(points) + 1))
        return csr_array(bsr_array(blocks, shape=(len(points), len(sites))))

    gram = np.zeros((len(cells), 6, 6))
    np.add.at(gram, block_of_point, weighted_basis[:, :, None] * weighted_basis[:, None])
    squared_norms, directions = np.linalg.eigh(gram)
    is_kept = squared_norms > _NEGLIGIBLE_MODE * squared_norms[:, -1:]
    to_modes = directions / np.sqrt(np.where(is_kept, squared_norms, 1))[:, None]
    modes = by_cell(np.einsum("ps,psm->pm", weighted_basis, to_modes[block_of_point]))
    return Average(points, weights, sites, by_cell(basis), modes[:, is_kept.ravel()])


def _without_interpolation(points: np.ndarray, weights: np.ndarray) -> Average:
    identity = eye_array(len(points), format="csr")
    return Average(points, weights, sites=points, interpolation=identity, modes=identity)


def _monomials(coordinates: np.ndarray) -> np.ndarray:
    """Return [point, 6] the products of any two of [point, 3] barycentric coordinates."""
    first, second = np.triu_indices(3)
    return coordinates[:, first] * coordinates[:, second]
