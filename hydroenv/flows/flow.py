"""How a flow is declared, in units of its reference length and its reference speed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from hydroenv.flows.body import Body, as_body
from hydroenv.flows.inputs import (
    Actuator,
    Boundaries,
    Disturbance,
    Noise,
    Profile,
    check_profile,
    labels,
)
from hydroenv.geometry.mesh import Label, MeshSource, as_label
from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError, unknown
from hydroenv.runtime.pickling import Declaration


@dataclass(frozen=True, kw_only=True)
class Flow(Declaration):
    """A two-dimensional incompressible flow, and the task of controlling it.

    Unless it has a `cost`, that of a flow with bodies is their drag, and that of any other its
    fluctuation energy: half the squared distance from its steady flow.

    Attributes:
        meshes: Mesh files, or each a `Mesh`, by name. The first is the default.
        reynolds: The default Reynolds number.
        reynolds_length: The length that it is based on: the viscosity is this over Re.
        inflow: The velocity on each boundary that has one prescribed.
        walls: Boundaries without slip, at rest unless an actuator moves them.
        slip: Boundaries that the fluid slides along, at any angle.
        outlets: Boundaries where `nu du/dn - p n = 0`.
        aliases: For some boundaries, a second name that a mesh may have for it.
        noise: A random body force.
        actuators: One for each entry of the action.
        disturbances: Inputs that follow a signal, not the agent.
        bodies: Those whose forces are measured: each a wall, a list of walls, or a `Body`.
        shear: The wall, or walls, over which the shear sensor integrates.
        probes: The default points of the velocity, pressure and vorticity sensors.
        observation: The default sensor, or a list of them.
        cost: The default one: weights of named terms, or a function of the quantities.
        lift_weight: Without a `cost`, the weight of |lift|.
        control_weight: Without a `cost`, the weight of the squared controls.
        action_interval: The default simulated time per action: a tenth of the fastest period.
        episode_steps: The actions in an episode.
        start: The name of the default start.
        max_dt: The longest accurate time step. By default, a tenth of the default interval.
        settling_time: A few periods of the uncontrolled flow, and the unit of its spin-up. By
            default, a hundred of the default intervals.
    """

    meshes: Mapping[str, MeshSource]
    reynolds: float
    reynolds_length: float = 1.0
    inflow: Mapping[Label, Profile] = field(default_factory=dict)
    walls: Sequence[Label] = ()
    slip: Sequence[Label] = ()
    outlets: Sequence[Label] = ()
    aliases: Mapping[Label, Label] = field(default_factory=dict)
    noise: Noise | None = None
    actuators: Sequence[Actuator]
    disturbances: Sequence[Disturbance] = ()
    bodies: Sequence[Body | Boundaries] = ()
    shear: Boundaries | None = None
    probes: ArrayLike | None = None
    observation: Any
    cost: Mapping[str, float] | Callable[..., Any] | None = None
    lift_weight: float = 0.0
    control_weight: float = 0.0
    action_interval: float
    episode_steps: int = 200
    start: str = "developed"
    max_dt: float | None = None
    settling_time: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.meshes, Mapping) or not self.meshes:
            raise InputError("A flow's meshes must be a dictionary with at least one entry.")
        if not isinstance(self.inflow, Mapping):
            raise InputError(f"A flow's inflow must be a dictionary, not {self.inflow!r}.")
        for name in ("walls", "slip", "outlets", "bodies", "actuators", "disturbances"):
            if not isinstance(getattr(self, name), list | tuple):
                raise InputError(f"A flow's {name} must be a list, not {getattr(self, name)!r}.")
        if not self.actuators or not all(isinstance(a, Actuator) for a in self.actuators):
            raise InputError("A flow's actuators must be a list of at least one Actuator.")
        if not all(isinstance(each, Disturbance) for each in self.disturbances):
            raise InputError("Each of a flow's disturbances must be a Disturbance.")
        if not isinstance(self.noise, Noise | None):
            raise InputError(f"A flow's noise must be a Noise or None, not {self.noise!r}.")
        if not isinstance(self.aliases, Mapping):
            raise InputError(f"A flow's aliases must be a dictionary, not {self.aliases!r}.")
        named = [as_label(label) for label in self.boundaries]
        if twice := [label for label in named if named.count(label) > 1]:
            raise InputError(f"The boundary {twice[0]!r} is given two conditions.")

        for label, profile in self.inflow.items():
            check_profile(f"The inflow on {label!r}", profile)
        for measured in [*(as_body(body).boundary for body in self.bodies), self.shear]:
            check_among("wall", measured, self.walls)
        for actuator in self.actuators:
            check_among("actuated boundary", actuator.boundary, [*self.walls, *self.inflow])
        for disturbance in self.disturbances:
            check_among("disturbed boundary", disturbance.boundary, [*self.walls, *self.inflow])
        for name in ("reynolds", "reynolds_length", "action_interval", "max_dt", "settling_time"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name))
        count("episode_steps", self.episode_steps)

    @property
    def boundaries(self) -> list[Label]:
        """The labels that a mesh of this flow must have."""
        return [*self.inflow, *self.walls, *self.slip, *self.outlets]


def watched_walls(flow: Flow) -> list[Label]:
    """Those of the bodies, and then those of the actuators."""
    parts = [as_body(body).boundary for body in flow.bodies], [a.boundary for a in flow.actuators]
    return [label for part in chain(*parts) for label in labels(part)]


def longest_step(flow: Flow) -> float:
    return float(flow.max_dt or flow.action_interval / 10)


def settling_time(flow: Flow) -> float:
    return float(flow.settling_time or 100 * flow.action_interval)


def packaged_meshes(geometry: str) -> dict[str, Path]:
    """The three meshes of a geometry that ship with the package."""
    folder = Path(__file__).parent / "meshes"
    return {size: folder / f"{geometry}-{size}.msh" for size in ("coarse", "medium", "fine")}


def check_among(kind: str, boundary: Boundaries | None, known: Sequence[Label]) -> None:
    for label in labels(boundary):
        if as_label(label) not in known:
            raise InputError(unknown(kind, label, map(str, known)))
