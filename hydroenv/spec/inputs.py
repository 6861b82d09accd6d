"""What drives a flow: actuators, which the agent sets, and disturbances, which it does not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from hydroenv.geometry.mesh import Label
from hydroenv.runtime.checks import number
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import Declaration

Profile = Callable[[np.ndarray, np.ndarray], Any]
"""The two components of a vector, as a function of arrays x and y."""

Boundaries = Label | Sequence[Label]
"""The label of a boundary, or those of several that act as one."""


@dataclass(frozen=True, kw_only=True)
class Actuator(Declaration):
    """A boundary that moves, blows or sucks, or a force on the fluid, in proportion to a control.

    Attributes:
        boundary: One of the flow's walls or inflows, or a list of them; None for a body force.
        profile: The velocity, or the force, that a control of 1 adds. On a boundary it may give
            one component only, which is then the speed of a jet along the normal, into the fluid.
        limit: The control that an action of 1 asks for.
        lag: The time constant with which the control follows the action.
        flux: If given, the profile is scaled so that on any mesh the volume that crosses the
            boundary in unit time, inwards and outwards together, is exactly this.
        acts_on: "velocity", or "temperature" for a heater. Its profile is then one number: what it
            adds to the boundary's temperature, or without a boundary the rate at which it heats.
    """

    boundary: Boundaries | None
    profile: Profile
    limit: float
    lag: float = 0.0
    flux: float | None = None
    acts_on: str = "velocity"

    def __post_init__(self) -> None:
        check_profile("An actuator's profile", self.profile)
        number("An actuator's limit", self.limit)
        number("An actuator's lag", self.lag, or_zero=True)
        if self.flux is not None:
            number("An actuator's flux", self.flux)
            if self.boundary is None or self.acts_on != "velocity":
                raise InputError("Only an actuator that moves a boundary has a flux.")


@dataclass(frozen=True, kw_only=True)
class Disturbance(Declaration):
    """An actuator that a signal drives, with no lag and no limit: a gust, a pulsation or noise.

    The starts and the reward's baseline stay those of the undisturbed flow.

    Attributes:
        boundary: One of the flow's walls or inflows, or a list of them; None for a body force.
        profile: What a signal of 1 adds, as for an `Actuator`.
        signal: A function of one time and of a NumPy generator, which gives one number. The
            generator is seeded afresh for every call, by the episode and this disturbance's place
            in the flow's list, so the signal depends on the time alone, whatever the time step.
        acts_on: As for an `Actuator`.
    """

    boundary: Boundaries | None
    profile: Profile
    signal: Callable[[float, np.random.Generator], float]
    acts_on: str = "velocity"

    def __post_init__(self) -> None:
        check_profile("A disturbance's profile", self.profile)
        if not callable(self.signal):
            raise InputError(
                f"A disturbance's signal must be a function of time and rng, not {self.signal!r}."
            )


@dataclass(frozen=True, kw_only=True)
class Noise(Declaration):
    """A body force: the profile times a smooth Gaussian noise, drawn from the episode's seed.

    Unlike a `Disturbance` it belongs to the uncontrolled flow, and so to its starts and baseline.

    Attributes:
        profile: The two components of the force, as a function of x and y.
        deviation: The noise's standard deviation.
        correlation_time: The integral of its autocorrelation over positive lags.
    """

    profile: Profile
    deviation: float
    correlation_time: float

    def __post_init__(self) -> None:
        check_profile("The noise's profile", self.profile)
        number("The noise's deviation", self.deviation)
        number("The noise's correlation_time", self.correlation_time)


def labels(boundary: Boundaries | None) -> list[Label]:
    """One boundary, several or none, as a list."""
    if isinstance(boundary, list | tuple):
        return list(boundary)
    return [] if boundary is None else [boundary]  # type: ignore[list-item]


def needs_z(profile: Profile) -> bool:
    try:
        signature(profile).bind("x", "y")
    except TypeError:
        return True
    except ValueError:  # A compiled function may not tell its arguments.
        pass
    return False


def check_profile(name: str, profile: object) -> None:
    if not callable(profile):
        raise InputError(f"{name} must be a function of x and y, not {profile!r}.")
