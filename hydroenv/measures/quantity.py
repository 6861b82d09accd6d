"""The base classes of quantities. A quantity is a function of the readings of a few forms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.physics import Physics
from hydroenv.fem.quadratics import Quadratic
from hydroenv.fem.readout import Readout, Series
from hydroenv.measures.history import History, drive_pushes_walls, wall_rows
from hydroenv.measures.measure_form import MeasureForm, measure_form
from hydroenv.measures.segments import Segments, segments_of
from hydroenv.runtime.properties import cached_unless_self
from hydroenv.spec.agents import Agents
from hydroenv.spec.flow import Flow
from hydroenv.spec.scales import NUMBER, unit_of


@dataclass(frozen=True)
class Site:
    """The flow on which quantities are measured, with the reference solutions that they need.

    Attributes:
        steady: A function that returns the steady flow's velocity, or a mean flow's if there is no
            steady one. It may have to compute it.
        history: A function that returns the uncontrolled history. Its argument holds the further
            readouts that are wanted, by name.
        history_reference: A function that returns the velocity from which that history measures its
            energy. None means the steady flow's.
    """

    flow: Flow
    physics: Physics
    steady: Callable[[], np.ndarray]
    history: Callable[[Mapping[str, Readout]], History] | None = None
    history_reference: Callable[[], np.ndarray] | None = None

    @cached_unless_self
    def plane(self) -> "Site":
        """The site of one plane of a span, or in two dimensions this site itself."""
        return replace(self, physics=self.physics.plane) if self.physics.span else self

    @cached_property
    def wall_rows(self) -> csr_array:
        """The rows that read the loads on every wall: see `history.wall_rows`."""
        return wall_rows(self.physics)

    @cached_property
    def measure_forms(self) -> dict[str, MeasureForm]:
        """The form of each of the flow's measures, by its name."""
        layout = self.physics.layout.plane
        measures = self.flow.measures
        return {name: measure_form(name, measure, layout) for name, measure in measures.items()}

    @cached_property
    def segments(self) -> Segments:
        """The division of the flow among its actuators."""
        return segments_of(self.physics, self.flow.agents or Agents())

    @property
    def is_local(self) -> bool:
        """Whether a part of each agent's reward comes from its own window."""
        return bool(self.flow.agents and self.flow.agents.local_weight)


class Quantity(ABC):
    """Something that is measured of a flow, such as the drag.

    A subclass gives the forms that an engine reads at every substep, in `rows` and `quadratics`.
    `value` turns those readings into the quantity's columns. By default the columns are the
    readings themselves. Arrays are [step, environment, column].

    Attributes:
        columns: The number of values at one moment, such as one for each body.
        dimension: The dimension of the values, which are in scaled units.
        is_vector: Whether users get a last axis even if there is only one column.
        responds: Whether the actions can change the quantity.
        reads_fields: Whether the value depends on the fields.
        reads_inputs: Whether the value depends on the controls or the forcings' signals.
        needs_resolved_lags: Whether the value is right only if dt resolves the controls' lags.
        worth_of_power: The amount of this quantity that a power of 1 is worth, in a net saving.
        allowance: How far a bad state may take a column past its uncontrolled mean. The penalty for
            a failed step grows with it.
        places: [column, 2] the position of each column, or None if the columns have no position.
    """

    columns = 1
    dimension = NUMBER
    is_vector = False
    responds = True
    reads_fields = True
    reads_inputs = False
    needs_resolved_lags = False
    worth_of_power = 1.0
    allowance = 1.0
    places: np.ndarray | None = None

    def __init__(self, site: Site) -> None:
        self.site = site

    @cached_property
    def unit(self) -> float:
        """The value in the user's units that a value of 1 stands for."""
        return unit_of(self.dimension, self.site.physics.layout.scales)

    @property
    def history_name(self) -> str | None:
        """If a spin-up does not store the readings, their name in `History.further`."""
        return None

    def rows(self) -> csr_array:
        """Return [reading, value] the rows of the linear readings, as in a `Readout`."""
        return csr_array((0, self.site.physics.layout.size))

    def quadratics(self) -> Sequence[Quadratic]:
        """Return the forms of the quadratic readings, which follow the linear ones."""
        return ()

    @abstractmethod
    def uncontrolled(self, history: History) -> np.ndarray | float:
        """Return [sample, reading] the readings in the uncontrolled flow, for the baseline."""

    def value(self, series: Series) -> np.ndarray:
        """Return the quantity's values, from a series that holds only this quantity's readings."""
        return series.readings

    def pull_back(
        self, series: Series, to_value: np.ndarray
    ) -> tuple[np.ndarray | float, np.ndarray | float]:
        """Return the sensitivities to the readings and to the inputs: the adjoint of `value`."""
        return to_value, 0.0

    def parts(self, series: Series) -> np.ndarray:
        """Return [step, environment, part] the local values, from which agents' costs are made."""
        return self.value(series)

    def shares(self, windows: np.ndarray | csr_array) -> np.ndarray | csr_array | None:
        """Return [agent, part] the weights of the `parts` in each agent's local value.

        The result is None if the quantity has no local values.

        Args:
            windows: [agent, segment] 1 where the segment is in the agent's window.
        """
        if self.places is None:
            return None
        segments, _ = self.site.segments.locate(self.places)
        return windows[:, segments]


class SampledQuantity(Quantity):
    """A quantity that a spin-up's history lacks.

    For its baseline the uncontrolled flow is run once more, and that history is cached too.
    """

    @property
    @abstractmethod
    def history_name(self) -> str:
        """The name of the readings in `History.further`."""

    def uncontrolled(self, history: History) -> np.ndarray:
        return history.further[self.history_name]


class WallLoad(Quantity):
    """A quantity whose columns are weighted sums of the `LOADS` on the walls.

    Args:
        weights: [column, wall, load] the weights of those sums.
        places: [column, 2] the position of each column.
        per_drive: [column] what each column gains from a mean pressure gradient of 1.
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
