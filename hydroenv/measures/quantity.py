"""What every quantity is: a few forms on the state, and a function of their readings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Series
from hydroenv.flows.flow import Flow
from hydroenv.measures.survey import History, wall_rows


@dataclass(frozen=True)
class Site:
    """Where quantities are measured.

    Attributes:
        steady: Gives the steady flow's velocity, which may first have to be computed.
    """

    flow: Flow
    physics: Physics
    steady: Callable[[], np.ndarray]

    @cached_property
    def wall_rows(self) -> csr_array:
        return wall_rows(self.physics)


class Quantity:
    """As it stands, one whose columns are its readings. Arrays are [step, environment, column].

    Attributes:
        is_vector: Whether it keeps its last axis when it has one column only.
        responds: Whether the actions can change it.
    """

    columns, is_vector, responds = 1, False, True

    def __init__(self, site: Site) -> None:
        self.site = site

    def rows(self) -> csr_array:
        """Its linear readings, as in a `Readout`."""
        return csr_array((0, self.site.physics.layout.size))

    def references(self) -> Sequence[np.ndarray]:
        """Its quadratic readings."""
        return ()

    def uncontrolled(self, history: History) -> np.ndarray | float:
        """[sample, reading] in the flow that is left alone."""
        return 0.0

    def value(self, series: Series) -> np.ndarray:
        """From a series that holds its own readings alone."""
        return series.readings

    def pull_back(
        self, series: Series, to_value: np.ndarray
    ) -> tuple[np.ndarray | float, np.ndarray | float]:
        """The adjoint of `value`: the sensitivities to the readings, and to the inputs."""
        return to_value, 0.0


class WallLoad(Quantity):
    """Sums of the walls' loads, with `weights[column, wall, load]`."""

    def __init__(self, site: Site, weights: np.ndarray) -> None:
        super().__init__(site)
        self.columns, self._weights = len(weights), weights.reshape(len(weights), -1)

    def rows(self) -> csr_array:
        return csr_array(self._weights) @ self.site.wall_rows

    def uncontrolled(self, history: History) -> np.ndarray:
        return history.loads @ self._weights.T
