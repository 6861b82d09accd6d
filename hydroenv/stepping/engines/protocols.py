"""The interfaces of the engines.

Every engine is constructed from a `Physics`, a `Readout`, a base flow and an `EngineChoice`.
"""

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
    from pyadjoint import ReducedFunctional
    from torch import Tensor

    from hydroenv.runtime.devices import Place


class Run(Protocol):
    """A group of environments that are loaded into an engine."""

    def read(self) -> np.ndarray:
        """Return [environment, reading] the first readings. Call it before `advance`."""

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        """Take one time step that ends at `inputs[environment, input]`, and return the readings."""

    def crossing_rates(self) -> np.ndarray:
        """Return [environment] `Physics.rate`, which is NaN or infinite if a field is."""

    def finish(self, which: np.ndarray) -> list[Fields]:
        """Return the fields of the environments with the indices `which`.

        Later readings of those environments are meaningless. The run ends when all of its
        environments are finished.
        """


class Engine(Protocol):
    """Code that advances the fields of one flow by time steps of the scheme."""

    width: int
    """The greatest number of environments in one run."""

    def begin(self, fields: Sequence[Fields], dt: ArrayLike) -> Run:
        """Load some environments, and return their run.

        Args:
            fields: The fields of each environment.
            dt: The time step, by which the histories are spaced: one for all, or one for each.
        """


class TapedRun(Run, Protocol):
    """A run that keeps what its adjoint needs."""

    def pull_back(
        self, to_fields: np.ndarray, to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Run the adjoint of one `read` and of all the steps after it, which ends the run.

        Args:
            to_fields: [environment, value] an objective's sensitivity to the last fields.
            to_readings: [steps + 1, environment, reading] its direct sensitivity to the readings.

        Returns:
            The objective's sensitivity to each environment's first fields, and
            [step, environment, input] its sensitivity to the inputs.
        """


class TransposableEngine(Engine, Protocol):
    """An engine whose adjoint runs its operations transposed and in reverse order."""

    def begin_taped(self, fields: Sequence[Fields], dt: float) -> TapedRun:
        """Load some environments that share a time step, and return a run with an adjoint."""


class DeviceEngine(TransposableEngine, Protocol):
    """An engine whose fields can stay on a PyTorch device."""

    place: "Place"

    # `choice` is an `EngineChoice`, whose module imports this one.
    @staticmethod
    def bytes_for(physics: Physics, choice: Any, engines: int) -> float:
        """Estimate the peak device memory of a number of engines, of which one runs at a time."""

    def interval(self, dt: float, checks: Sequence[bool]) -> Callable[..., tuple["Tensor", ...]]:
        """Return a differentiable function that takes one time step for each entry of `checks`.

        The function takes `values[environment, ...]` and `inputs[step, environment, input]`. It
        returns the last values, [steps + 1, environment, reading] the readings, and
        [check, environment] the crossing rates after the steps whose entry is true.

        The shapes of the arguments fix all that the function does. It never waits for the device.
        """


class Objective(Protocol):
    """The reward of an action interval, with its derivatives."""

    def reward(self, series: Series) -> np.ndarray:
        """Return [environment] the reward of an interval."""

    def reward_slopes(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the reward's derivatives by the readings of the series, and by its inputs."""


class TapingEngine(Engine, Protocol):
    """An engine whose steps pyadjoint can record."""

    def record(
        self,
        inputs: Inputs,
        state: State,
        actions: np.ndarray,
        substeps: Sequence[int],
        objective: Objective,
    ) -> "ReducedFunctional":
        """Return one environment's summed reward as a functional of its actions, on a new tape.

        Args:
            inputs: The map from the controls' targets to the inputs at each time step.
            state: The state from which the environment starts.
            actions: [interval, actuator] the actions at which the run is recorded.
            substeps: The number of time steps in each interval.
            objective: The reward of an interval.
        """
