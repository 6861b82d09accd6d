"""What a design reads of a flow's linear model."""

from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from hydroenv.analysis.modes import Mode
from hydroenv.config.setup import Setup
from hydroenv.fem.physics import Physics
from hydroenv.fem.saddle import Factors


class _Equations(Protocol):
    @property
    def velocity(self) -> csr_array:
        """The matrix that gives the velocity from x."""


class FullModel(Protocol):
    """The part of `hydroenv.LinearModel` that a design needs. That class describes each member."""

    env_id: str
    wavenumber: float
    setup: Setup
    physics: Physics

    @property
    def base_observation(self) -> np.ndarray:
        """The observation of the base flow."""

    @property
    def sensor_names(self) -> list[str]:
        """The name of each output."""

    def input_names(self, disturbances: bool = False) -> list[str]:
        """Return the name of each input."""

    def system(
        self, disturbances: bool = False
    ) -> tuple[csr_array, csr_array, csr_array, csr_array, csr_array]:
        """Return E, A, B, C and D."""

    def equations(self, disturbances: bool = False) -> _Equations:
        """Return the equations in scaled units."""

    def solver(self, shift: complex, disturbances: bool = False) -> Factors:
        """Return the factors of A - shift E."""

    def unstable_modes(self, neutral: bool = False) -> list[Mode]:
        """Return the modes that grow, or with `neutral` those that do not decay."""
