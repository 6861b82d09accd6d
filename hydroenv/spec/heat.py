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

BoundaryValues = Mapping[Label, float | Callable[[np.ndarray, np.ndarray], ArrayLike]]
"""A value on each of some boundaries: a number, or a function of x and y."""


@dataclass(frozen=True, kw_only=True)
class Heat(Declaration):
    """A temperature field with Boussinesq buoyancy.

    The thermal diffusivity is the viscosity divided by `prandtl`. With buoyancy, use free-fall
    units, in which the flow's `reynolds` is sqrt(Ra / Pr).

    Attributes:
        prandtl: The Prandtl number.
        temperatures: The temperature on every inflow, and on any of the walls and the outlets. Each
            is a number or a function of x and y.
        fluxes: The gradient dT/dn on any of the other walls, with n out of the fluid, so that a
            positive one heats the fluid. It is the heat flux divided by the conductivity. Each is a
            number or a function of x and y. A wall with no temperature and no flux is insulated.
        buoyancy: The force on fluid of temperature 1. With (0, 0), the temperature is a passive
            scalar. The default is (0, 1), and is allowed only if nothing else drives the flow.
    """

    prandtl: float
    temperatures: BoundaryValues = field(default_factory=dict)
    fluxes: BoundaryValues = field(default_factory=dict)
    buoyancy: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        number("prandtl", self.prandtl)
        if self.buoyancy is not None:
            as_pair("The buoyancy", self.buoyancy)
        _check_values("temperatures", "temperature", self.temperatures)
        _check_values("fluxes", "heat flux", self.fluxes)
        if not self.temperatures and not self.fluxes:
            raise InputError("Heat needs temperatures or fluxes, on at least one boundary.")
        for label in self.fluxes:
            if label in self.temperatures:
                raise InputError(f"The boundary {label!r} is given a temperature and a heat flux.")

    @property
    def has_flux(self) -> bool:
        """Whether any wall is given a flux other than 0."""
        return any(callable(flux) or flux != 0 for flux in self.fluxes.values())


def _check_values(setting: str, kind: str, values: object) -> None:
    """Raise an `InputError` unless a setting holds `BoundaryValues` of some kind."""
    if not isinstance(values, Mapping):
        raise InputError(f"{setting} must be a dictionary by boundary, not {values!r}.")
    for label, value in values.items():
        if not isinstance(value, Real) and not callable(value):
            raise InputError(
                f"The {kind} of {label!r} must be a number or a function of x and y, not {value!r}."
            )
