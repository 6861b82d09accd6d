"""The inputs of a flow: the agent's actuators, and the disturbances and noise beside them."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np

from hydroenv.geometry.mesh import Label
from hydroenv.runtime.checks import number, signed_number
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import Declaration

Profile = Callable[[np.ndarray, np.ndarray], Any]
"""A function of the arrays x and y that returns the two components of a vector field."""

Boundaries = Label | Sequence[Label]
"""The label of a boundary, or the labels of several boundaries that act as one."""


def uniform(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Return a uniform stream of speed 1 along x."""
    return 1.0, 0.0


@dataclass(frozen=True, kw_only=True)
class Actuator(Declaration):
    """A boundary that moves, blows or sucks, or a force on the fluid, in proportion to a control.

    Attributes:
        boundary: One of the flow's walls or inflows, or a list of them. None makes a body force.
            For a pressure, it is one of the outlets or a list of them.
        profile: The velocity, or the force, that a control of 1 adds. On a boundary, the profile
            may return a single component. That component is the speed of a jet that blows into the
            fluid along the normal.
        limit: The control that an action of 1 asks for.
        lag: The time constant with which the control follows the action.
        flux: The volume that crosses the boundary in unit time at a control of 1, counting both
            directions. If it is given, the profile is scaled to this exact flux on any mesh.
        temperature: The temperature of the fluid that a jet in a wall blows in. Nothing is imposed
            while the jet sucks or rests.
        acts_on: "velocity", "pressure", or "temperature" for a heater. The profile of a pressure or
            of a heater has one component, which is added to the boundary's given value. For a
            heater without a boundary, it is the rate of heating.
    """

    boundary: Boundaries | None
    profile: Profile
    limit: float
    lag: float = 0.0
    flux: float | None = None
    temperature: float | None = None
    acts_on: str = "velocity"

    def __post_init__(self) -> None:
        check_profile("An actuator's profile", self.profile)
        number("An actuator's limit", self.limit)
        number("An actuator's lag", self.lag, or_zero=True)
        if self.flux is not None:
            number("An actuator's flux", self.flux)
            if self.boundary is None or self.acts_on != "velocity":
                raise InputError("Only an actuator that moves a boundary has a flux.")
        if self.temperature is not None:
            signed_number("An actuator's temperature", self.temperature)
            if self.boundary is None or self.acts_on != "velocity":
                raise InputError(
                    'Only a jet has a temperature. For a heater, pass acts_on="temperature".'
                )
        _check_pressure_has_boundary(self)


@dataclass(frozen=True, kw_only=True)
class Disturbance(Declaration):
    """An input that follows a signal instead of the agent: a gust, a pulsation or noise.

    A disturbance acts like an `Actuator` without a lag or a limit. The starts remain those of the
    undisturbed flow. The reward's baseline is the mean cost of uncontrolled, disturbed episodes.

    Attributes:
        boundary: One of the flow's walls or inflows, or a list of them. None makes a body force.
            For a pressure, it is one of the outlets or a list of them.
        profile: The velocity, or the force, that a signal of 1 adds, as for an `Actuator`.
        signal: A function that takes a time and a NumPy generator, and returns one number. The
            generator is seeded afresh for every call, from the episode and from this disturbance's
            position in the flow's list. So the signal depends on the time alone, and not on the
            time step.
        acts_on: "velocity", "pressure" or "temperature", as for an `Actuator`.
    """

    boundary: Boundaries | None
    profile: Profile
    signal: Callable[[float, np.random.Generator], float]
    acts_on: str = "velocity"

    def __post_init__(self) -> None:
        check_profile("A disturbance's profile", self.profile)
        if not _takes_two_arguments(self.signal):
            raise InputError(
                f"A disturbance's signal must be a function of time and rng, not {self.signal!r}."
            )
        _check_pressure_has_boundary(self)


@dataclass(frozen=True, kw_only=True)
class Noise(Declaration):
    """A random body force: a profile times smooth Gaussian noise, drawn from the episode's seed.

    Unlike a `Disturbance`, the noise is part of the uncontrolled flow. So the starts and the
    reward's baseline include its effect.

    Attributes:
        profile: The two components of the force, as a function of x and y.
        deviation: The noise's standard deviation.
        correlation_time: The integral of the noise's autocorrelation over positive lags.
    """

    profile: Profile
    deviation: float
    correlation_time: float

    def __post_init__(self) -> None:
        check_profile("The noise's profile", self.profile)
        number("The noise's deviation", self.deviation)
        number("The noise's correlation_time", self.correlation_time)


def labels(boundary: Boundaries | None) -> list[Label]:
    """Return a list of labels, from one label, several labels or None."""
    if isinstance(boundary, list | tuple):
        return list(boundary)
    return [] if boundary is None else [boundary]  # type: ignore[list-item]


def needs_z(profile: Profile) -> bool:
    """Return whether a profile cannot be called with x and y alone."""
    try:
        signature(profile).bind("x", "y")
    except TypeError:
        return True
    except ValueError:  # A compiled function may have no signature.
        pass
    return False


def check_profile(name: str, profile: object) -> None:
    """Raise an `InputError` that begins with `name`, unless the profile is a function."""
    if not callable(profile):
        raise InputError(f"{name} must be a function of x and y, not {profile!r}.")


def _takes_two_arguments(function: object) -> bool:
    """Return whether a value can be called with two arguments, as far as its signature tells."""
    if not callable(function):
        return False
    try:
        inspect.signature(function).bind(None, None)
    except TypeError:
        return False
    except ValueError:  # Some compiled functions have no signature.
        pass
    return True


def _check_pressure_has_boundary(flow_input: Actuator | Disturbance) -> None:
    if flow_input.acts_on == "pressure" and not labels(flow_input.boundary):
        raise InputError("A pressure acts on an open boundary: name one of the flow's outlets.")
