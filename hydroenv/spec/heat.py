"""A temperature that the flow carries, and that may drive it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from hydroenv.geometry.mesh import Label
from hydroenv.runtime.checks import as_pair, number
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import Declaration


@dataclass(frozen=True, kw_only=True)
class Heat(Declaration):
    """A temperature, with Boussinesq's buoyancy. Its diffusivity is the viscosity over `prandtl`.

    With buoyancy, use free-fall units: the flow's `reynolds` is then the root of Ra / Pr.

    Attributes:
        prandtl: The Prandtl number.
        temperatures: On each inflow, and on any walls: a number, or a function of x and y. The
            other walls are insulated.
        buoyancy: The force on fluid of temperature 1; (0, 0) makes it a passive scalar. It may be
            left out only where nothing else drives the flow, and is then (0, 1).
    """

    prandtl: float
    temperatures: Mapping[Label, float | Callable[[np.ndarray, np.ndarray], Any]]
    buoyancy: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        number("prandtl", self.prandtl)
        if self.buoyancy is not None:
            as_pair("The buoyancy", self.buoyancy)
        if not isinstance(self.temperatures, Mapping) or not self.temperatures:
            raise InputError("temperatures must be a dictionary with at least one boundary.")
        for label, value in self.temperatures.items():
            if not isinstance(value, Real) and not callable(value):
                raise InputError(
                    f"The temperature of {label!r} must be a number or a function of x and y, not "
                    f"{value!r}."
                )
