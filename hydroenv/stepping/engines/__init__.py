"""What an engine does: take steps of the scheme, and measure."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.stepping.state import Fields


class Run(Protocol):
    """Some environments, loaded into an engine."""

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        """Take one step, to `inputs[environment, input]`: the controls and then the noises.

        Returns:
            [environment, reading] as in `Readings`; the shear is 0 if there is no sensor.
        """

    def crossing_rates(self) -> np.ndarray:
        """Each environment's crossing rate of `u - wind`; NaN or infinite if its velocity is."""

    def finish(self, which: np.ndarray) -> list[Fields]:
        """Give some environments' fields, after which their readings mean nothing. The run ends
        with the last of them."""


class Engine(Protocol):
    """The scheme for one problem, its steady flow and a wind."""

    width: int
    """The most environments in one run."""

    def begin(self, fields: Sequence[Fields], dt: ArrayLike) -> Run:
        """Load environments whose histories are spaced by `dt`: one for all, or one for each."""
