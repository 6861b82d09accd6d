"""The readings that are not linear in the fields."""

from dataclasses import dataclass

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.operators import Operators


@dataclass(frozen=True, eq=False)
class Distance:
    """Half the squared distance of the velocity from a reference [node, 2]."""

    reference: np.ndarray
    size = 1

    def read(self, fields: Fields, operators: Operators) -> np.ndarray:
        change = fields["velocity"] - self.reference
        return np.array([np.sum(change * (operators.mass @ change)) / 2])


@dataclass(frozen=True, eq=False)
class Flux:
    """The integral of a scalar times the velocity along a direction, over each group of cells.

    Attributes:
        groups: [cell] the number of each one's.
    """

    scalar: str
    direction: np.ndarray
    groups: np.ndarray
    size: int = 1

    def read(self, fields: Fields, operators: Operators) -> np.ndarray:
        speed = fields["velocity"] @ self.direction
        return np.bincount(self.groups, operators.integrals(speed, fields[self.scalar]), self.size)


@dataclass(frozen=True, eq=False)
class Square:
    """Half the integral of a scalar's square."""

    scalar: str
    size = 1

    def read(self, fields: Fields, operators: Operators) -> np.ndarray:
        values = fields[self.scalar]
        return np.array([values @ (operators.mass @ values) / 2])


Quadratic = Distance | Flux | Square
