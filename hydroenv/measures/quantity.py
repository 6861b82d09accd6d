"""What every quantity is: a few forms on the state, and a function of their readings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Quadratic
from hydroenv.fem.readout import Readout, Series
from hydroenv.measures.history import History, drive_pushes_walls, wall_rows
from hydroenv.measures.segments import segments_of
from hydroenv.spec.agents import Agents
from hydroenv.spec.flow import Flow


@dataclass(frozen=True)
class Site:
    """Where quantities are measured.

    Attributes:
        steady: Gives the steady flow's velocity, which may first have to be computed.
        history: Gives the uncontrolled flow's history, with some further readings by name.
    """

    flow: Flow
    physics: Physics
    steady: Callable[[], np.ndarray]
    history: Callable[[Mapping[str, Readout]], History] | None = None

    @cached_property
    def plane(self) -> "Site":
        """One plane of a span, or this site itself."""
        return replace(self, physics=self.physics.plane) if self.physics.span else self

    @cached_property
    def wall_rows(self) -> csr_array:
        return wall_rows(self.physics)

    @cached_property
    def segments(self) -> Any:
        return segments_of(self.physics, self.flow.agents or Agents())

    @property
    def is_local(self) -> bool:
        """Whether agents are paid for their own windows."""
        return bool(self.flow.agents and self.flow.agents.local_weight)


class Quantity(ABC):
    """As it stands, one whose columns are its readings. Arrays are [step, environment, column].

    Attributes:
        is_vector: Whether it keeps its last axis when it has one column only.
        responds: Whether the actions can change it.
        reads_fields, reads_inputs: Whether its value depends on each.
        needs_resolved_lags: Whether it is right only if the time step resolves the controls' lags.
        worth_of_power: How much of it a power of 1 is worth, in a net saving.
        history_name: If a spin-up does not keep its readings, their name in `History.further`.
        places: [column, 2] where each is, if it is anywhere.
    """

    columns, is_vector, responds = 1, False, True
    reads_fields, reads_inputs = True, False
    needs_resolved_lags = False
    worth_of_power = 1.0
    history_name: str | None = None
    places: np.ndarray | None = None

    def __init__(self, site: Site) -> None:
        self.site = site

    def rows(self) -> csr_array:
        """Its linear readings, as in a `Readout`."""
        return csr_array((0, self.site.physics.layout.size))

    def quadratics(self) -> Sequence[Quadratic]:
        """Its quadratic readings."""
        return ()

    @abstractmethod
    def uncontrolled(self, history: History) -> np.ndarray | float:
        """Return [sample, reading] its readings in the uncontrolled flow, for the baseline."""

    def value(self, series: Series) -> np.ndarray:
        """From a series that holds its own readings alone."""
        return series.readings

    def pull_back(
        self, series: Series, to_value: np.ndarray
    ) -> tuple[np.ndarray | float, np.ndarray | float]:
        """The adjoint of `value`: the sensitivities to the readings, and to the inputs."""
        return to_value, 0.0

    def parts(self, series: Series) -> np.ndarray:
        """Its values in each of the places that it is made of."""
        return self.value(series)

    def shares(self, windows: Any) -> Any:
        """[agent, part] weights for its value over `windows[agent, segment]`, if it has one."""
        return (
            None if self.places is None else windows[:, self.site.segments.locate(self.places)[0]]
        )


class SampledQuantity(Quantity):
    """A quantity that a spin-up's history lacks.

    For its baseline the uncontrolled flow is run once more, and that history is cached too.
    """

    history_name: str

    def uncontrolled(self, history: History) -> np.ndarray:
        return history.further[self.history_name]


class WallLoad(Quantity):
    """Sums of the walls' loads.

    Args:
        weights: [column, wall, load]
        per_drive: [column] what each gains from a mean pressure gradient of 1.
    """

    def __init__(
        self,
        site: Site,
        weights: np.ndarray,
        places: np.ndarray | None = None,
        per_drive: np.ndarray | float = 0.0,
    ) -> None:
        super().__init__(site)
        self.places = places
        self.columns = len(weights)
        self._weights = weights.reshape(self.columns, -1)
        if drive_pushes_walls(site.physics):
            by_drive = np.broadcast_to(per_drive, self.columns)
            self._weights = np.column_stack([self._weights, by_drive])

    def rows(self) -> csr_array:
        return csr_array(self._weights) @ self.site.wall_rows

    def uncontrolled(self, history: History) -> np.ndarray:
        return history.readings[:, : self._weights.shape[1]] @ self._weights.T
