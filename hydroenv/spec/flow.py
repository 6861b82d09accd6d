"""How a flow is declared, in units of its reference length and its reference speed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from hydroenv.geometry.mesh import Label, MeshSource, as_label
from hydroenv.runtime.checks import choice, count, flag, number
from hydroenv.runtime.errors import InputError, unknown
from hydroenv.runtime.pickling import Declaration
from hydroenv.spec.agents import Agents
from hydroenv.spec.body import Body, Spring, as_body
from hydroenv.spec.heat import Heat
from hydroenv.spec.inputs import (
    Actuator,
    Boundaries,
    Disturbance,
    Noise,
    Profile,
    check_profile,
    labels,
    needs_z,
)
from hydroenv.spec.span import Span

EVALUATION_STEPS = 400


@dataclass(frozen=True, kw_only=True)
class Flow(Declaration):
    """An incompressible flow on a two-dimensional mesh, and the task of controlling it.


    Attributes:
        meshes: Mesh files, or each a `Mesh`, by name. The first is the default.
        reynolds: The default Reynolds number.
        reynolds_length: The length that it is based on: the viscosity is this over Re.
        inflow: The velocity on each boundary that has one prescribed.
        walls: Boundaries without slip, at rest unless an actuator moves them.
        slip: Boundaries that the fluid slides along, at any angle.
        outlets: Boundaries where `nu du/dn - p n = 0`.
        periodic: Pairs of boundaries that are joined. Their nodes must match.
        span: Extrudes it along a periodic z. Its profiles stay functions of x and y.
        aliases: For some boundaries, a second name that a mesh may have for it.
        heat: A temperature that the flow carries.
        force: A steady body force.
        flow_rate: The volume that crosses the first periodic pair in unit time, from its first side
            towards its second. A uniform force holds it.
        noise: A random body force.
        actuators: One for each entry of the action; with a span, in each segment in turn.
        balanced: Whether the actuators blow as much as they suck, or heat as much as they cool. For
            equal ones, the actions' mean is removed. If one then passes 1, all are scaled down.
        agents: How the actuators act as agents, who then share a policy in `hydroenv train`.
        disturbances: Inputs that follow a signal, not the agent.
        bodies: Those whose forces are measured: each a wall, a list of walls, or a `Body`.
        shear: The wall, or walls, over which the shear sensor integrates.
        probes: The default points of the velocity, pressure and vorticity sensors.
        observation: The default sensor, or a list of them.
        objective: The quantity that control should lower. By default, that is the drag of a flow
            with bodies, the Nusselt number with buoyancy and a heated wall, and the friction in a
            span with a flow rate. In any other flow it is the fluctuation energy: half the squared
            distance from the steady flow.
        cost: The default cost, if it is not the objective: weights of named terms, or a function of
            the quantities.
        lift_weight: Without a `cost`, the weight of |lift|.
        control_weight: Without a `cost`, the weight of the squared controls.
        action_interval: The default simulated time per action: a tenth of the fastest period.
        episode_steps: The actions in an episode.
        start: The name of the default start.
        patterns: If the flow has several attractors, a velocity that leads to each. Starts are
            drawn from them all, and the baseline is their mean. With a span, one may also be a
            function of x, y and z that gives three components.
        homogeneous: Whether the uncontrolled flow is the same all along its first period. Its
            starts are then shifted at random, and it has no wind, as its pattern may drift.
        max_dt: The longest accurate time step. By default, a tenth of the default interval.
        settling_time: A few periods of the uncontrolled flow, and the unit of its spin-up. By
            default, a hundred of the default intervals.
        window: The left, right, bottom and top of what its pictures show. By default, all of it.
    """

    meshes: Mapping[str, MeshSource]
    reynolds: float
    reynolds_length: float = 1.0
    inflow: Mapping[Label, Profile] = field(default_factory=dict)
    walls: Sequence[Label] = ()
    slip: Sequence[Label] = ()
    outlets: Sequence[Label] = ()
    periodic: Sequence[tuple[Label, Label]] = ()
    span: Span | None = None
    aliases: Mapping[Label, Label] = field(default_factory=dict)
    heat: Heat | None = None
    force: Profile | None = None
    flow_rate: float | None = None
    noise: Noise | None = None
    actuators: Sequence[Actuator]
    balanced: bool = False
    agents: Agents | None = None
    disturbances: Sequence[Disturbance] = ()
    bodies: Sequence[Body | Boundaries] = ()
    shear: Boundaries | None = None
    probes: ArrayLike | None = None
    observation: Any
    objective: str | None = None
    cost: Mapping[str, float] | Callable[..., Any] | None = None
    lift_weight: float = 0.0
    control_weight: float = 0.0
    action_interval: float
    episode_steps: int = 200
    start: str = "developed"
    patterns: Sequence[Callable[..., Any]] = ()
    homogeneous: bool = False
    max_dt: float | None = None
    settling_time: float | None = None
    window: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.meshes, Mapping) or not self.meshes:
            raise InputError("A flow's meshes must be a dictionary with at least one entry.")
        if not isinstance(self.inflow, Mapping):
            raise InputError(f"A flow's inflow must be a dictionary, not {self.inflow!r}.")
        for name in (
            "walls",
            "slip",
            "outlets",
            "bodies",
            "actuators",
            "disturbances",
            "periodic",
            "patterns",
        ):
            if not isinstance(getattr(self, name), list | tuple):
                raise InputError(f"A flow's {name} must be a list, not {getattr(self, name)!r}.")
        if not self.actuators or not all(isinstance(a, Actuator) for a in self.actuators):
            raise InputError("A flow's actuators must be a list of at least one Actuator.")
        if not all(isinstance(each, Disturbance) for each in self.disturbances):
            raise InputError("Each of a flow's disturbances must be a Disturbance.")
        for name, kind in {"noise": Noise, "heat": Heat, "agents": Agents, "span": Span}.items():
            if not isinstance(part := getattr(self, name), kind | None):
                raise InputError(
                    f"A flow's {name} must be a {kind.__name__} or None, not {part!r}."
                )
        self._check_periodic()
        if self.agents and isinstance(self.agents.window, tuple) and not self.span:
            raise InputError("A window is a pair only where a span makes the segments a grid.")
        if not isinstance(self.aliases, Mapping):
            raise InputError(f"A flow's aliases must be a dictionary, not {self.aliases!r}.")
        named = [as_label(label) for label in self.boundaries]
        if twice := [label for label in named if named.count(label) > 1]:
            raise InputError(f"The boundary {twice[0]!r} is given two conditions.")

        for label, profile in self.inflow.items():
            check_profile(f"The inflow on {label!r}", profile)
        for measured in [*(as_body(body).boundary for body in self.bodies), self.shear]:
            check_among("wall", measured, self.walls)
        for profile in [*self.patterns, *filter(None, [self.force])]:
            check_profile("A flow's force, and each of its patterns,", profile)
        if not self.span and any(map(needs_z, self.patterns)):
            raise InputError("Without a span, each pattern must be a function of x and y alone.")
        self._check_inputs()
        self._check_spring()
        for name in ("reynolds", "reynolds_length", "action_interval", "max_dt", "settling_time"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name))
        count("episode_steps", self.episode_steps)

    @property
    def boundaries(self) -> list[Label]:
        """The labels that a mesh of this flow must have."""
        return [*self.inflow, *self.walls, *self.slip, *self.outlets, *chain(*self.periodic)]

    @property
    def segments(self) -> int:
        """The parts into which each actuator is cut along z."""
        return self.span.segments if self.span else 1

    @property
    def num_actions(self) -> int:
        """The entries of an action."""
        return self.segments * len(self.actuators)

    def _check_periodic(self) -> None:
        is_pair = [isinstance(pair, list | tuple) and len(pair) == 2 for pair in self.periodic]
        if not all(is_pair) or len(is_pair) > 2:
            raise InputError(f"periodic must list one or two pairs, not {self.periodic!r}.")
        if not self.periodic and (
            flag("homogeneous", self.homogeneous) or self.flow_rate is not None
        ):
            raise InputError("A flow_rate, or a homogeneous flow, needs periodic boundaries.")
        if not isinstance(rate := self.flow_rate or 0, Real) or not abs(float(rate)) < 1e100:
            raise InputError(f"flow_rate must be a number, not {self.flow_rate!r}.")

    def _check_inputs(self) -> None:
        given = {"velocity": [*self.walls, *self.inflow]}
        if self.heat:
            given["temperature"] = list(self.heat.temperatures)
            check_among("heated boundary", given["temperature"], [*given["velocity"], *self.slip])
            if unheated := [label for label in self.inflow if label not in given["temperature"]]:
                raise InputError(f"The inflow on {unheated[0]!r} needs a temperature.")
            if self.heat.buoyancy is None and (self.inflow or self.force or self.flow_rate):
                raise InputError(
                    "An inflow, a force or a flow rate drives this flow, so its Heat needs a "
                    "buoyancy: (0, 0) for a passive scalar, or (0, Ri) at the Richardson number Ri."
                )
        inputs: list[Actuator | Disturbance] = [*self.actuators, *self.disturbances]
        for each in inputs:
            known = given[choice("variable to act on", each.acts_on, given)]
            kind = "actuated" if isinstance(each, Actuator) else "disturbed"
            check_among(f"{kind} boundary", each.boundary, known)
        if flag("balanced", self.balanced) and self.num_actions < 2:
            raise InputError("A balanced flow needs two actuators or more.")

    def _check_spring(self) -> None:
        if not spring_of(self):
            return
        body, *others = map(as_body, self.bodies)
        if others or set(self.walls) - set(labels(body.boundary)) or self.periodic:
            raise InputError(
                "The mesh moves with a body on a spring, so the flow can have no other wall or "
                "body, and no periodic sides."
            )
        if self.heat:
            raise InputError("Heat is not carried in the frame of a body on a spring.")


def spring_of(flow: Flow) -> Spring | None:
    return next(filter(None, (as_body(body).spring for body in flow.bodies)), None)


def buoyancy_of(flow: Flow) -> tuple[float, float]:
    """Return the force on fluid of temperature 1."""
    if flow.heat is None:
        return 0.0, 0.0
    return (0.0, 1.0) if flow.heat.buoyancy is None else flow.heat.buoyancy


def watched_walls(flow: Flow) -> list[Label]:
    """Those of the bodies, and then those of the actuators."""
    parts = [as_body(body).boundary for body in flow.bodies], [a.boundary for a in flow.actuators]
    return [label for part in chain(*parts) for label in labels(part)]


def longest_step(flow: Flow) -> float:
    return float(flow.max_dt or flow.action_interval / 10)


def evaluation_steps(flow: Flow) -> int:
    """Those of a run by which control is judged. A turbulent span needs its whole episode."""
    return max(EVALUATION_STEPS, flow.episode_steps) if flow.span else EVALUATION_STEPS


def evaluation_time(flow: Flow) -> float:
    """Return the simulated time of a run by which control is evaluated."""
    return evaluation_steps(flow) * flow.action_interval


def settling_time(flow: Flow) -> float:
    return float(flow.settling_time or 100 * flow.action_interval)


def check_among(kind: str, boundary: Boundaries | None, known: Sequence[Label]) -> None:
    for label in labels(boundary):
        if as_label(label) not in known:
            raise InputError(unknown(kind, label, map(str, known)))
