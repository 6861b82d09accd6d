"""The declaration of a flow."""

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
from hydroenv.spec.measure import Measure
from hydroenv.spec.outlets import Outlets, outlet_pressures, pressure_inlets
from hydroenv.spec.scales import UNIT_SCALES, Scales, without_round_off
from hydroenv.spec.span import Span

EVALUATION_STEPS = 400
# The default action interval, up to each Reynolds number. A shear layer's thickness, and with it
# the flow's fastest period, shrinks as the square root of the viscosity.
_INTERVAL_UP_TO_REYNOLDS = {400: 0.25, 2500: 0.1}
_SHORTEST_DEFAULT_INTERVAL = 0.05

_LIST_FIELDS = (
    "walls",
    "slip",
    "bodies",
    "actuators",
    "disturbances",
    "periodic",
    "patterns",
)
_TYPE_OF_OPTIONAL_FIELD = {
    "scales": Scales,
    "noise": Noise,
    "heat": Heat,
    "agents": Agents,
    "span": Span,
}


@dataclass(frozen=True, kw_only=True)
class Flow(Declaration):
    """An incompressible flow on a two-dimensional mesh, and the task of controlling it.

    Without `scales`, every value is in units of the reference length and the reference speed.

    Attributes:
        meshes: The flow's meshes by name, each a file or a `Mesh`. The first is the default.
        reynolds: The default Reynolds number.
        reynolds_length: The length on which the Reynolds number is based. The viscosity is this
            length divided by the Reynolds number. With `scales`, it is their length.
        viscosity: The kinematic viscosity, in place of `reynolds`.
        scales: The reference length and speed of a flow that is declared in your own units, such
            as metres and seconds. Its environments then take and give all values in those units.
        inflow: The prescribed velocity on each inflow boundary.
        walls: The no-slip boundaries. A wall is at rest unless an actuator moves it.
        slip: The boundaries that the fluid slides along. They may lie at any angle.
        outlets: The boundaries where `nu du/dn - p n = -p0 n`. Give a dictionary of the pressure p0
            on each, or a list if p0 is 0 on all.
        periodic: The pairs of boundaries that are joined. The nodes of a pair must match.
        span: The periodic z direction, along which the flow is extruded. The flow's profiles remain
            functions of x and y.
        aliases: For some boundaries, a second name that a mesh may use.
        heat: A temperature field that the flow carries.
        force: A steady body force.
        flow_rate: The volume that crosses the first periodic pair in unit time, from the pair's
            first side towards its second. A uniform force keeps this rate constant.
        noise: A random body force.
        actuators: One actuator for each entry of the action. With a span, the action lists all
            actuators for the first segment, then all for the second, and so on. Without actuators,
            the action is empty.
        balanced: Whether the actuators blow as much as they suck, or heat as much as they cool. For
            equal actuators, the mean of the action's entries is removed. If an entry then exceeds
            1, all entries are scaled down.
        agents: The division of the actuators among agents. The agents share one policy in
            `hydroenv train`.
        disturbances: The inputs that follow a signal instead of the agent.
        bodies: The bodies whose forces are measured. Each is a wall, a list of walls, or a `Body`.
        shear: The wall, or the list of walls, over which the shear sensor integrates.
        measures: Further quantities by name. Each can be a term of the cost and a sensor.
        probes: The default points of the velocity, pressure and vorticity sensors.
        observation: The default sensor, or a list of sensors. If it is left out, the flow observes
            the forces on its bodies, its shear, the velocity at its probes and its measures. A flow
            with none of these observes the time.
        objective: The quantity that control should lower. The default is the drag for a flow with
            bodies, the Nusselt number for a flow with buoyancy and a heated wall, and the friction
            for a flow with a span and a flow rate. For any other flow, the default is the
            fluctuation energy, which is half the squared distance from the steady flow.
        cost: The default cost, if the cost is not the objective. It is a dictionary of weights by
            term, or a function of the quantities.
        lift_weight: The weight of |lift|, for a flow without a `cost`.
        control_weight: The weight of the squared controls, for a flow without a `cost`.
        action_interval: The default simulated time per action. A tenth of the flow's fastest period
            is a good choice. If it is left out, it is 0.25 up to Re 400, 0.1 up to Re 2500, and
            0.05 above, in units of the reference length over the reference speed.
        episode_steps: The number of actions in an episode.
        start: The name of the default start.
        patterns: For a flow with several attractors, one initial velocity that leads to each
            attractor. Starts are drawn from all attractors, and an episode's baseline is that of
            its own. With a span, a pattern may also be a function of x, y and z that returns three
            components.
        homogeneous: Whether the uncontrolled flow is the same all along its first periodic
            direction. The starts are then shifted at random. The flow's pattern may drift, so the
            time stepping's base flow is the mean profile, or 0 with patterns or two periods.
        max_dt: The longest accurate time step. By default, a tenth of `action_interval`.
        settling_time: The duration of a few periods of the uncontrolled flow. The spin-up runs in
            units of this time. By default, 100 times `action_interval`. If that is left out too,
            it is about 25 times the bodies' width across the stream, or 25 without a body.
        window: The left, right, bottom and top of the region that pictures show. By default,
            pictures show the whole mesh, or the bodies and near wake of a mesh from `mesh_around`.
    """

    meshes: Mapping[str, MeshSource]
    reynolds: float | None = None
    reynolds_length: float = 1.0
    viscosity: float | None = None
    scales: Scales | None = None
    inflow: Mapping[Label, Profile] = field(default_factory=dict)
    walls: Sequence[Label] = ()
    slip: Sequence[Label] = ()
    outlets: Outlets = ()
    periodic: Sequence[tuple[Label, Label]] = ()
    span: Span | None = None
    aliases: Mapping[Label, Label] = field(default_factory=dict)
    heat: Heat | None = None
    force: Profile | None = None
    flow_rate: float | None = None
    noise: Noise | None = None
    actuators: Sequence[Actuator] = ()
    balanced: bool = False
    agents: Agents | None = None
    disturbances: Sequence[Disturbance] = ()
    bodies: Sequence[Body | Boundaries] = ()
    shear: Boundaries | None = None
    measures: Mapping[str, Measure] = field(default_factory=dict)
    probes: ArrayLike | None = None
    observation: str | Mapping[str, ArrayLike] | Sequence[str | Mapping[str, ArrayLike]] | None = (
        None
    )
    objective: str | None = None
    cost: Mapping[str, float] | Callable[..., Any] | None = None
    lift_weight: float = 0.0
    control_weight: float = 0.0
    action_interval: float | None = None
    episode_steps: int = 200
    start: str = "developed"
    patterns: Sequence[Callable[..., Any]] = ()
    homogeneous: bool = False
    max_dt: float | None = None
    settling_time: float | None = None
    window: Sequence[float] | None = None

    def __post_init__(self) -> None:
        self._check_types()
        self._check_periodic()
        if self.agents and isinstance(self.agents.window, tuple) and not self.span:
            raise InputError("A window is a pair only where a span makes the segments a grid.")
        self._check_boundaries()
        self._check_force_and_patterns()
        self._check_heat()
        self._check_inputs()
        self._check_spring()
        self._check_measures()
        for name in ("reynolds", "reynolds_length", "action_interval", "max_dt", "settling_time"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name))
        count("episode_steps", self.episode_steps)
        self._check_viscosity_and_scales()

    @property
    def boundaries(self) -> list[Label]:
        """The labels of the boundaries that a mesh of this flow must have."""
        return [*self.inflow, *self.walls, *self.slip, *self.outlets, *chain(*self.periodic)]

    @property
    def segments(self) -> int:
        """The number of parts into which each actuator is cut along z. It is 1 without a span."""
        return self.span.segments if self.span else 1

    @property
    def num_actions(self) -> int:
        """The number of entries in an action."""
        return self.segments * len(self.actuators)

    def _check_types(self) -> None:
        if not isinstance(self.meshes, Mapping) or not self.meshes:
            raise InputError("A flow's meshes must be a dictionary with at least one entry.")
        if not isinstance(self.inflow, Mapping):
            raise InputError(f"A flow's inflow must be a dictionary, not {self.inflow!r}.")
        if not isinstance(self.outlets, list | tuple | Mapping):
            raise InputError(
                f"A flow's outlets must be a list or a dictionary, not {self.outlets!r}."
            )
        for name in _LIST_FIELDS:
            value = getattr(self, name)
            if not isinstance(value, list | tuple):
                raise InputError(f"A flow's {name} must be a list, not {value!r}.")
        if not all(isinstance(entry, Actuator) for entry in self.actuators):
            raise InputError("Each of a flow's actuators must be an Actuator.")
        if self.agents and not self.actuators:
            raise InputError("A flow without actuators can have no agents.")
        if not all(isinstance(entry, Disturbance) for entry in self.disturbances):
            raise InputError("Each of a flow's disturbances must be a Disturbance.")
        for name, expected_type in _TYPE_OF_OPTIONAL_FIELD.items():
            value = getattr(self, name)
            if not isinstance(value, expected_type | None):
                raise InputError(
                    f"A flow's {name} must be a {expected_type.__name__} or None, not {value!r}."
                )

    def _check_viscosity_and_scales(self) -> None:
        if self.reynolds is None and self.viscosity is None:
            raise InputError("A flow needs `reynolds`, or its kinematic `viscosity`.")
        if self.viscosity is not None:
            if self.reynolds is not None:
                raise InputError(
                    "A flow takes `reynolds` or `viscosity`, and not both. In "
                    "dataclasses.replace, set the other to None."
                )
            number("The Reynolds number", reynolds_of(self))
        if not self.scales:
            return
        if self.reynolds_length != 1:
            raise InputError(
                "With scales, the Reynolds number is based on their length: leave out "
                "reynolds_length."
            )
        if self.heat and self.heat.buoyancy is None:
            raise InputError(
                "With scales, Heat needs a buoyancy in your units: (0, g * beta) for the expansion "
                "coefficient beta, or (0, 0) for a passive scalar."
            )

    def _check_periodic(self) -> None:
        are_pairs = all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in self.periodic)
        if not are_pairs or len(self.periodic) > 2:
            raise InputError(f"periodic must list one or two pairs, not {self.periodic!r}.")
        is_homogeneous = flag("homogeneous", self.homogeneous)
        if not self.periodic and (is_homogeneous or self.flow_rate is not None):
            raise InputError("A flow_rate, or a homogeneous flow, needs periodic boundaries.")
        flow_rate = self.flow_rate or 0
        if not isinstance(flow_rate, Real) or not abs(float(flow_rate)) < 1e100:
            raise InputError(f"flow_rate must be a number, not {self.flow_rate!r}.")

    def _check_boundaries(self) -> None:
        if not isinstance(self.aliases, Mapping):
            raise InputError(f"A flow's aliases must be a dictionary, not {self.aliases!r}.")
        all_labels = [as_label(label) for label in self.boundaries]
        for label in all_labels:
            if all_labels.count(label) > 1:
                raise InputError(f"The boundary {label!r} is given two conditions.")

        outlet_pressures(self.outlets)
        for label, profile in self.inflow.items():
            check_profile(f"The inflow on {label!r}", profile)
        bodies = [as_body(entry) for entry in self.bodies]
        for body in bodies:
            check_among("wall", body.boundary, self.walls)
        check_among("wall", self.shear, self.walls)

    def _check_force_and_patterns(self) -> None:
        profiles = list(self.patterns)
        if self.force:
            profiles.append(self.force)
        for profile in profiles:
            check_profile("A flow's force, and each of its patterns,", profile)
        if not self.span and any(needs_z(pattern) for pattern in self.patterns):
            raise InputError("Without a span, each pattern must be a function of x and y alone.")

    def _check_heat(self) -> None:
        if not self.heat:
            return
        heated = list(self.heat.temperatures)
        walls = [*self.walls, *self.slip]
        check_among("heated boundary", heated, [*walls, *self.inflow, *self.outlets])
        check_among("wall with a heat flux", list(self.heat.fluxes), walls)
        for label in self.inflow:
            if label not in heated:
                raise InputError(f"The inflow on {label!r} needs a temperature.")
        inlets = pressure_inlets(self.outlets)
        for label in inlets:
            if label not in heated and not self.inflow and not self.force:
                raise InputError(
                    f"The pressure drives fluid in through {label!r}, which needs a temperature."
                )
        if self.outlets and not heated:
            raise InputError(
                "An open flow needs the temperature of the fluid that enters: give one to an "
                "inflow or an outlet."
            )
        is_driven = self.inflow or inlets or self.force or self.flow_rate
        if self.heat.buoyancy is None and is_driven:
            raise InputError(
                "An inflow, a pressure, a force or a flow rate drives this flow, so its Heat needs "
                "a buoyancy: (0, 0) for a passive scalar, or (0, Ri) at the Richardson number Ri."
            )

    def _check_inputs(self) -> None:
        # An input can act on a variable only at a boundary where that variable is prescribed.
        prescribed_on = {"velocity": [*self.walls, *self.inflow]}
        if self.outlets:
            prescribed_on["pressure"] = list(self.outlets)
        if self.heat:
            prescribed_on["temperature"] = list(self.heat.temperatures)
        inputs: list[Actuator | Disturbance] = [*self.actuators, *self.disturbances]
        for flow_input in inputs:
            variable = choice("variable to act on", flow_input.acts_on, prescribed_on)
            kind = "actuated" if isinstance(flow_input, Actuator) else "disturbed"
            check_among(f"{kind} boundary", flow_input.boundary, prescribed_on[variable])
        for actuator in self.actuators:
            if actuator.temperature is not None:
                if not self.heat:
                    raise InputError("A jet has a temperature only in a flow with heat.")
                check_among("wall for a jet with a temperature", actuator.boundary, self.walls)
        if flag("balanced", self.balanced) and self.num_actions < 2:
            raise InputError("A balanced flow needs two actuators or more.")

    def _check_measures(self) -> None:
        if not isinstance(self.measures, Mapping):
            raise InputError(f"A flow's measures must be a dictionary, not {self.measures!r}.")
        for name, measure in self.measures.items():
            if not isinstance(name, str) or not isinstance(measure, Measure):
                raise InputError(f"measures must map names to Measures, not {name!r}: {measure!r}.")
            if measure.field == "temperature" and not self.heat:
                raise InputError(f"The measure {name!r} needs a temperature: give the flow `heat`.")
            if measure.field == "w" and not self.span:
                raise InputError(f"The measure {name!r} reads w, which only a span has.")
            if not callable(measure.over):
                check_among(f"boundary of the measure {name!r}", measure.over, self.boundaries)

    def _check_spring(self) -> None:
        if not spring_of(self):
            return
        body_walls = labels(as_body(self.bodies[0]).boundary)
        other_walls = set(self.walls) - set(body_walls)
        if len(self.bodies) > 1 or other_walls or self.periodic:
            raise InputError(
                "The mesh moves with a body on a spring, so the flow can have no other wall or "
                "body, and no periodic sides."
            )
        if self.heat:
            raise InputError("Heat is not carried in the frame of a body on a spring.")


def scales_of(flow: Flow) -> Scales:
    """Return the flow's `scales`, or else a length and a speed of 1."""
    return flow.scales or UNIT_SCALES


def reynolds_of(flow: Flow) -> float:
    """Return the flow's default Reynolds number, which may follow from its viscosity."""
    if flow.reynolds is not None:
        return float(flow.reynolds)
    scales = scales_of(flow)
    viscosity = number("viscosity", flow.viscosity)
    return without_round_off(scales.speed * scales.length * flow.reynolds_length / viscosity)


def spring_of(flow: Flow) -> Spring | None:
    """Return the spring of the flow's body, or None if no body is on a spring."""
    for entry in flow.bodies:
        spring = as_body(entry).spring
        if spring:
            return spring
    return None


def buoyancy_of(flow: Flow) -> tuple[float, float]:
    """Return the buoyancy force on fluid of temperature 1."""
    if flow.heat is None:
        return 0.0, 0.0
    return (0.0, 1.0) if flow.heat.buoyancy is None else flow.heat.buoyancy


def check_actuated(flow: Flow, user: str) -> None:
    """Raise an `InputError` if the flow has no actuator. `user` names what needs one."""
    if not flow.actuators:
        raise InputError(f"{user} needs an actuator, and this flow has none: give it `actuators`.")


def action_interval_of(flow: Flow) -> float:
    """Return the flow's `action_interval`, or its default."""
    if flow.action_interval is not None:
        return float(flow.action_interval)
    time_unit = scales_of(flow).time
    for highest_reynolds, interval in _INTERVAL_UP_TO_REYNOLDS.items():
        if reynolds_of(flow) / flow.reynolds_length <= highest_reynolds:
            return interval * time_unit
    return _SHORTEST_DEFAULT_INTERVAL * time_unit


def longest_step(flow: Flow) -> float:
    """Return the flow's longest accurate time step: `max_dt`, or its default."""
    return float(flow.max_dt or action_interval_of(flow) / 10)


def evaluation_steps(flow: Flow) -> int:
    """Return the number of actions in an evaluation run.

    A flow with a span may be turbulent, so its run lasts at least a whole episode.
    """
    return max(EVALUATION_STEPS, flow.episode_steps) if flow.span else EVALUATION_STEPS


def evaluation_time(flow: Flow) -> float:
    """Return the simulated time of an evaluation run."""
    return evaluation_steps(flow) * action_interval_of(flow)


def check_among(kind: str, boundary: Boundaries | None, known: Sequence[Label]) -> None:
    """Raise an `InputError` unless every label of a boundary is among the known labels.

    Args:
        kind: What the error calls the boundary, such as "wall".
    """
    for label in labels(boundary):
        if as_label(label) not in known:
            raise InputError(unknown(kind, label, map(str, known)))
