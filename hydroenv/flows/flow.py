"""How a flow is declared, in units of its reference length and its reference speed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.geometry.mesh import Label, MeshSource, as_label
from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError, unknown

Profile = Callable[[np.ndarray, np.ndarray], tuple[ArrayLike, ArrayLike]]
"""The two components of a vector, as a function of arrays x and y."""


@dataclass(frozen=True, kw_only=True)
class Actuator:
    """A boundary that moves, blows or sucks in proportion to one control.

    Attributes:
        boundary: One of the flow's walls or inflows.
        profile: The velocity that a control of 1 adds there.
        limit: The control that an action of 1 asks for.
        lag: The time constant with which the control follows the action.
        flux: If given, the profile is scaled so that on any mesh the volume that crosses the
            boundary in unit time, inwards and outwards together, is exactly this.
    """

    boundary: Label
    profile: Profile
    limit: float
    lag: float
    flux: float | None = None

    def __post_init__(self) -> None:
        _check_profile("An actuator's profile", self.profile)
        number("An actuator's limit", self.limit)
        number("An actuator's lag", self.lag)
        if self.flux is not None:
            number("An actuator's flux", self.flux)


@dataclass(frozen=True, kw_only=True)
class Noise:
    """A body force: the profile times a smooth Gaussian noise, drawn from the episode's seed.

    Attributes:
        deviation: The noise's standard deviation.
        correlation_time: The integral of its autocorrelation over positive lags.
    """

    profile: Profile
    deviation: float
    correlation_time: float

    def __post_init__(self) -> None:
        _check_profile("The noise's profile", self.profile)
        number("The noise's deviation", self.deviation)
        number("The noise's correlation_time", self.correlation_time)


@dataclass(frozen=True, kw_only=True)
class Flow:
    """A two-dimensional incompressible flow, and the task of controlling it.

    The cost of a flow with bodies is their drag. That of any other is its fluctuation energy:
    half the squared distance from its steady flow.

    Attributes:
        meshes: Mesh files, or each a `Mesh`, by name. The first is the default.
        reynolds: The usual Reynolds number.
        reynolds_length: The length that it is based on: the viscosity is this over Re.
        inflow: The velocity on each boundary that has one prescribed.
        walls: Boundaries without slip, at rest unless an actuator moves them.
        slip: Boundaries with free slip, each part of which is parallel to an axis.
        outlets: Boundaries where `nu du/dn - p n = 0`.
        aliases: For some boundaries, a second name that a mesh may have for it.
        noise: A random body force.
        actuators: One for each entry of the action.
        bodies: The walls whose drag and lift are measured.
        shear: The wall over which the shear sensor integrates.
        probes: The usual points of the velocity, pressure and vorticity sensors.
        observation: The usual sensor, or a list of them.
        lift_weight: The weight of |lift| in the cost.
        control_weight: The weight of the squared controls in the cost.
        action_interval: The usual simulated time per action: a tenth of the fastest period.
        episode_steps: The actions in an episode.
        max_dt: The longest accurate time step. By default, a tenth of the usual interval.
        settling_time: A few periods of the uncontrolled flow, and the unit of its spin-up. By
            default, a hundred of the usual intervals.
    """

    meshes: Mapping[str, MeshSource]
    reynolds: float
    reynolds_length: float = 1.0
    inflow: Mapping[Label, Profile]
    walls: Sequence[Label] = ()
    slip: Sequence[Label] = ()
    outlets: Sequence[Label] = ()
    aliases: Mapping[Label, Label] = field(default_factory=dict)
    noise: Noise | None = None
    actuators: Sequence[Actuator]
    bodies: Sequence[Label] = ()
    shear: Label | None = None
    probes: ArrayLike | None = None
    observation: str | Sequence[str]
    lift_weight: float = 0.0
    control_weight: float = 0.0
    action_interval: float
    episode_steps: int = 200
    max_dt: float | None = None
    settling_time: float | None = None

    def __post_init__(self) -> None:
        for name in ("meshes", "inflow"):
            if not isinstance(getattr(self, name), Mapping) or not getattr(self, name):
                raise InputError(f"A flow's {name} must be a dictionary with at least one entry.")
        for name in ("walls", "slip", "outlets", "bodies", "actuators"):
            if not isinstance(getattr(self, name), list | tuple):
                raise InputError(f"A flow's {name} must be a list, not {getattr(self, name)!r}.")
        if not self.actuators or not all(isinstance(a, Actuator) for a in self.actuators):
            raise InputError("A flow's actuators must be a list of at least one Actuator.")
        if not isinstance(self.noise, Noise | None):
            raise InputError(f"A flow's noise must be a Noise or None, not {self.noise!r}.")
        if not isinstance(self.aliases, Mapping):
            raise InputError(f"A flow's aliases must be a dictionary, not {self.aliases!r}.")
        labels = [as_label(label) for label in self.boundaries]
        if twice := [label for label in labels if labels.count(label) > 1]:
            raise InputError(f"The boundary {twice[0]!r} is given two conditions.")

        for label, profile in self.inflow.items():
            _check_profile(f"The inflow on {label!r}", profile)
        for label in self.bodies if self.shear is None else [*self.bodies, self.shear]:
            _check_among("wall", label, self.walls)
        for actuator in self.actuators:
            _check_among("actuated boundary", actuator.boundary, [*self.walls, *self.inflow])
        for name in ("reynolds", "reynolds_length", "action_interval", "max_dt", "settling_time"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name))
        count("episode_steps", self.episode_steps)

    @property
    def boundaries(self) -> list[Label]:
        """The labels that a mesh of this flow must have."""
        return [*self.inflow, *self.walls, *self.slip, *self.outlets]


def longest_step(flow: Flow) -> float:
    return float(flow.max_dt or flow.action_interval / 10)


def settling_time(flow: Flow) -> float:
    return float(flow.settling_time or 100 * flow.action_interval)


def packaged_meshes(geometry: str) -> dict[str, Path]:
    """The three meshes of a geometry that ship with the package."""
    folder = Path(__file__).parent / "meshes"
    return {size: folder / f"{geometry}-{size}.msh" for size in ("coarse", "medium", "fine")}


def _check_among(kind: str, label: Label, known: Sequence[Label]) -> None:
    if as_label(label) not in known:
        raise InputError(unknown(kind, label, map(str, known)))


def _check_profile(name: str, profile: object) -> None:
    if not callable(profile):
        raise InputError(f"{name} must be a function of x and y, not {profile!r}.")
