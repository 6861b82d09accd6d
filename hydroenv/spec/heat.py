"""A temperature field that the flow carries, and whose buoyancy may drive the flow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.geometry.mesh import Label
from hydroenv.runtime.checks import as_pair, number
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import Declaration


@dataclass(frozen=True, kw_only=True)
class Heat(Declaration):
    """A temperature field with Boussinesq buoyancy.

    The thermal diffusivity is the viscosity divided by `prandtl`. With buoyancy, use free-fall
    units, in which the flow's `reynolds` is sqrt(Ra / Pr).

    Attributes:
        prandtl: The Prandtl number.
        temperatures: The temperature on every inflow and on any of the walls, as a number or as a
            function of x and y. The other walls are insulated.
        buoyancy: The force on fluid of temperature 1. With (0, 0), the temperature is a passive
            scalar. The default is (0, 1), and is allowed only if nothing else drives the flow.
    """

    prandtl: float
    temperatures: Mapping[Label, float | Callable[[np.ndarray, np.ndarray], ArrayLike]]
    fluxes: Mapping[Label, float | Callable[[np.ndarray, np.ndarray], ArrayLike]] = field(
        default_factory=dict
    )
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
