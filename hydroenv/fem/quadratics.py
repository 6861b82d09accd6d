"""The readings that are quadratic in the fields.

Each form gives `size` readings. Its `read` evaluates them with NumPy, and every engine has an
implementation of its own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.fields import Fields
from hydroenv.fem.operators import Operators
from hydroenv.geometry.triangulation import Triangulation


@dataclass(frozen=True, eq=False)
class Distance:
    """Half the integral of |u - reference|^2, where u is the velocity.

    Attributes:
        reference: [node, 2] the velocity from which the distance is measured.
    """

    reference: np.ndarray
    size = 1

    def read(self, fields: Fields, operators: Operators) -> np.ndarray:
        """Return the integral, as an array of one entry."""
        difference = fields["velocity"] - self.reference
        return np.array([np.sum(difference * (operators.mass @ difference)) / 2])


@dataclass(frozen=True, eq=False)
class Flux:
    """The integral of a scalar times the velocity along a direction, over each group of cells.

    Attributes:
        scalar: The name of the scalar.
        direction: [2] the vector by which the velocity is multiplied.
        groups: [cell] the number of each cell's group.
        size: The number of groups.
    """

    scalar: str
    direction: np.ndarray
    groups: np.ndarray
    size: int = 1

    def read(self, fields: Fields, operators: Operators) -> np.ndarray:
        """Return [group] the integral over each group of cells."""
        speed = fields["velocity"] @ self.direction
        cell_fluxes = operators.integrals(speed, fields[self.scalar])
        return np.bincount(self.groups, cell_fluxes, self.size)


@dataclass(frozen=True, eq=False)
class Square:
    """Half the integral of a scalar's square.

    Attributes:
        scalar: The name of the scalar.
    """

    scalar: str
    size = 1

    def read(self, fields: Fields, operators: Operators) -> np.ndarray:
        """Return the integral, as an array of one entry."""
        values = fields[self.scalar]
        return np.array([values @ (operators.mass @ values) / 2])


@dataclass(frozen=True, eq=False)
class GradientForm:
    """The integral of g^T W g / 2 over the mesh, where g = (du/dx, du/dy, dv/dx, dv/dy).

    Dissipation and enstrophy have this form. With a span, the form is taken in each plane, so it
    includes neither w nor any derivative along z.

    Attributes:
        weights: [4, 4] the constant symmetric matrix W.
    """

    weights: np.ndarray
    size = 1

    def __post_init__(self) -> None:
        # The compiled adjoint takes W g for the derivative, which holds only if W is symmetric.
        is_symmetric = np.array_equal(self.weights, np.transpose(self.weights))
        if np.shape(self.weights) != (4, 4) or not is_symmetric:
            raise ValueError(f"The weights must be a symmetric [4, 4] array, not {self.weights}.")

    def read(self, fields: Fields, operators: Operators) -> np.ndarray:
        """Return the integral, as an array of one entry."""
        mesh = fields.layout.mesh
        g = _gradient_at_midpoints(fields["velocity"], mesh)
        integrand = np.sum(g * (g @ self.weights), axis=-1) / 2
        # The integrand is quadratic in a cell, so its mean over the edges' midpoints is exact.
        return np.array([mesh.areas @ integrand.mean(axis=1)])


@dataclass(frozen=True, eq=False)
class Misfit:
    """The sum of the squared differences between some linear readings and their targets.

    The differences come before the squares, so a small misfit keeps its digits in single precision.

    Attributes:
        rows: [row, value] the linear readings, as a matrix on the values of `Fields`.
        targets: [row] their targets.
    """

    rows: csr_array
    targets: np.ndarray
    size = 1

    def read(self, fields: Fields, operators: Operators) -> np.ndarray:
        """Return the sum, as an array of one entry."""
        differences = self.rows @ fields.values - self.targets
        return np.array([np.square(differences).sum()])


def _gradient_at_midpoints(velocity: np.ndarray, mesh: Triangulation) -> np.ndarray:
    """Return [cell, edge, 4] (du/dx, du/dy, dv/dx, dv/dy) at the midpoints of each cell's edges."""
    # In barycentric coordinates b, the basis function of vertex k is b_k (2 b_k - 1), and that of
    # the midpoint opposite vertex k is 4 b_i b_j.
    b = (1 - np.eye(3)) / 2
    basis_slopes = np.zeros((3, 3, 6))  # [edge, coordinate, node]
    for k, i, j in [(0, 1, 2), (1, 2, 0), (2, 0, 1)]:
        basis_slopes[:, k, k] = 4 * b[:, k] - 1
        basis_slopes[:, i, 3 + k] = 4 * b[:, j]
        basis_slopes[:, j, 3 + k] = 4 * b[:, i]
    slopes = basis_slopes @ velocity[mesh.cells][:, None]  # [cell, edge, coordinate, component]
    gradient = slopes.mT @ mesh.gradients[:, None]  # [cell, edge, component, direction]
    return gradient.reshape(-1, 3, 4)


Quadratic = Distance | Flux | Square | GradientForm | Misfit
