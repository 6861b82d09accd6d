"""The interfaces of the engines.

Every engine is constructed from a `Physics`, a `Readout`, a base flow and an `EngineChoice`.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Series
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.state import State

if TYPE_CHECKING:
    from pyadjoint import ReducedFunctional
    from torch import Tensor

    from hydroenv.runtime.devices import Place


class Attempt(NamedTuple):
    """An attempt of a group of environments at one interval. Their time steps may differ.

    Attributes:
        fields: Each environment's fields, whose history is spaced by its time step.
        steps: [environment] the number of time steps to take.
        dts: [environment] the time steps.
        inputs: [step, environment, input] the inputs at the start, and at the end of each step.
        cfl_limit: An environment stops at the first of `Guard.checks` that finds its CFL number
            above this limit, or NaN.
        is_taped: Whether to keep what the adjoint needs. Only an engine whose `Entry.adjoint` is
            "transpose" can.
    """

    fields: Sequence[Fields]
    steps: np.ndarray
    dts: np.ndarray
    inputs: np.ndarray
    cfl_limit: float = np.inf
    is_taped: bool = False


class Tape(Protocol):
    """What an attempt has kept for its adjoint, which runs its operations transposed."""

    nbytes: int
    """The memory that the tape holds."""

    def pull_back(
        self, steps: np.ndarray, to_fields: Sequence[np.ndarray], to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Run the adjoint of the attempt.

        Args:
            steps: [environment] the attempt's steps, or 0 to leave an environment out. The results
                for such an environment are meaningless.
            to_fields: An objective's sensitivity to each environment's last `Fields.values`.
            to_readings: [step, environment, reading] its direct sensitivity to the readings, up to
                the greatest of the `steps`.

        Returns:
            The objective's sensitivity to each environment's first fields, and
            [step, environment, input] its sensitivity to the inputs.
        """


class Result(NamedTuple):
    """The result of an `Attempt`.

    Attributes:
        fields: Each environment's fields where it stopped.
        readings: [step, environment, reading] the readout at the start and after each step. An
            environment's readings after it stopped are meaningless.
        peak_rate: [environment] the greatest `Physics.rate` that a check found, or NaN.
        steps_taken: [environment] the number of steps until it stopped.
        tape: The tape, if the attempt asked for one.
    """

    fields: list[Fields]
    readings: np.ndarray
    peak_rate: np.ndarray
    steps_taken: np.ndarray
    tape: Tape | None = None


class Engine(Protocol):
    """Code that advances the fields of one flow by time steps of the scheme."""

    width: int
    """The greatest number of environments in one attempt."""

    def attempt(self, attempt: Attempt) -> Result:
        """Step each environment of a group to its last step, or to its first breach."""


class DeviceEngine(Engine, Protocol):
    """An engine whose fields can stay on a PyTorch device."""

    place: "Place"

    # `choice` is an `EngineChoice`, whose module imports this one.
    @staticmethod
    def bytes_for(physics: Physics, choice: Any, engines: int) -> float:
        """Estimate the peak device memory of a number of engines."""

    def width_for(self, environments: int) -> int:
        """Return the number of environments to which a group must be filled up."""

    def interval(
        self, dt: float, checks: Sequence[bool], environments: int
    ) -> Callable[..., tuple["Tensor", ...]]:
        """Return a differentiable function that takes one time step for each entry of `checks`.

        The function takes `values[environment, ...]` and `inputs[step, environment, input]`. It
        returns the last values, [steps + 1, environment, reading] the readings, and
        [check, environment] the crossing rates after the steps whose entry is true.

        The number of environments must be a result of `width_for`. Once it has run, the function
        never waits for the device.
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
