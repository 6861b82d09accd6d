"""What an engine does. It is made from a `Physics`, a `Readout`, a wind and its `EngineChoice`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Series
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.state import State

if TYPE_CHECKING:
    from torch import Tensor

    from hydroenv.runtime.devices import Place


class Run(Protocol):
    """Some environments, loaded into an engine."""

    def read(self) -> np.ndarray:
        """[environment, reading] the readout of the present fields."""

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        """Take one step, to `inputs[environment, input]`, and read."""

    def crossing_rates(self) -> np.ndarray:
        """Each environment's `Physics.rate`, which is NaN or infinite if a field is."""

    def finish(self, which: np.ndarray) -> list[Fields]:
        """Give some environments' fields, after which their readings mean nothing. The run ends
        with the last of them."""


class Engine(Protocol):
    width: int
    """The most environments in one run."""

    def begin(self, fields: Sequence[Fields], dt: ArrayLike) -> Run:
        """Load environments whose histories are spaced by `dt`: one for all, or one for each."""


class TapedRun(Run, Protocol):
    def pull_back(
        self, to_fields: np.ndarray, to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """End the run by going back through one `read` and all the steps after it.

        Args:
            to_fields: [environment, value] some number's sensitivity to the last fields' values.
            to_readings: [steps + 1, environment, reading] its direct sensitivity to those.

        Returns:
            Its sensitivity to each environment's first fields, and to [step, environment, input].
        """


class TransposableEngine(Engine, Protocol):
    """One that can run its operations transposed and backwards."""

    def begin_taped(self, fields: Sequence[Fields], dt: float) -> TapedRun:
        """As `begin`, for a run that keeps what its way back needs."""


class DeviceEngine(TransposableEngine, Protocol):
    """One whose fields can stay on a device of PyTorch's."""

    place: "Place"

    @staticmethod
    def bytes_for(physics: Physics, choice: Any, engines: int) -> float:
        """About the most that so many of these take on their device, if one runs at a time."""

    def interval(self, dt: float, checks: Sequence[bool]) -> Callable[..., tuple["Tensor", ...]]:
        """A differentiable function that takes a step for each of `checks`. The shapes of its
        arguments fix all that it does, and it never waits for the device.

        It takes `values[environment, ...]` and `inputs[step, environment, input]`. It gives the
        last values, [steps + 1, environment, reading], and [check, environment] the crossing
        rates after those steps that are checked.
        """


class Objective(Protocol):
    """A number for each environment from an interval, and its derivatives."""

    def reward(self, series: Series) -> np.ndarray: ...

    def reward_slopes(self, series: Series) -> tuple[np.ndarray, np.ndarray]: ...


class TapingEngine(Engine, Protocol):
    """One whose steps pyadjoint can record."""

    def record(
        self,
        inputs: Inputs,
        state: State,
        actions: np.ndarray,
        substeps: Sequence[int],
        objective: Objective,
    ) -> Callable[[Any], float]:
        """One environment's summed reward as a `ReducedFunctional` of `actions[interval,
        actuator]`, on a tape of its own, with each interval divided as given."""
