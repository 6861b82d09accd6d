"""The task that a configuration poses on a flow: its sensors, reported quantities and cost."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.config.config import Config, SensorChoice
from hydroenv.config.measure_names import check_measure_names
from hydroenv.fem.planes import Planes
from hydroenv.measures.registry import quantity_names
from hydroenv.runtime.checks import as_points, choice, number
from hydroenv.runtime.errors import InputError
from hydroenv.spec.agents import Agents
from hydroenv.spec.defaults import observation_of
from hydroenv.spec.flow import Flow, check_actuated, spring_of
from hydroenv.spec.objective import Objective, objective_of
from hydroenv.tasks.costs import CostSource
from hydroenv.tasks.sensors import MAX_PROBES, PROBED, SENSOR_NAMES, Sensor
from hydroenv.tasks.task import REWARD_BASELINES

# Each of these keywords is a shorthand for the weight of one term of the cost.
_TERM_OF_SHORTHAND = {"lift_weight": "lift", "control_weight": "control"}


@dataclass(frozen=True, kw_only=True, eq=False)
class TaskSetup:
    """The checked settings of a task.

    Attributes:
        observation: The sensors in the form of the keyword `observation`. A sensor that has its own
            probes is a dictionary from its name to those probes.
        shared_probes: The probes of the sensors that have none of their own. None if no sensor
            reads them.
        sensors: The sensors of `observation`, each with all of its probes filled in.
        has_own_cost: Whether the flow or the configuration sets a `cost`. Otherwise the cost is the
            objective, plus the terms that `lift_weight` and `control_weight` add.
        reported: The quantities in `info`.
        local_weight_is_default: Whether the configuration sets a cost, but leaves the agents'
            `local_weight` at the flow's default. That weight is then dropped if the cost has no
            local form.
        reward_baseline: One of `REWARD_BASELINES`.
    """

    objective: Objective
    observation: list[SensorChoice]
    shared_probes: np.ndarray | None
    sensors: tuple[Sensor, ...]
    cost: CostSource
    has_own_cost: bool
    reported: tuple[str, ...]
    local_weight_is_default: bool
    reward_baseline: str

    @classmethod
    def of(cls, flow: Flow, config: Config) -> Self:
        """Return the task that a configuration poses on a flow."""
        check_measure_names(flow)
        objective = objective_of(flow)
        shorthand_terms = _TERM_OF_SHORTHAND.values()
        objectives = [name for name in quantity_names(flow) if name not in shorthand_terms]
        _check_is_scalar(flow, choice("objective", objective.quantity, objectives))
        requested = observation_of(flow) if config.observation is None else config.observation
        shared_probes = _shared_probes(flow, config, are_read=reads_shared_probes(requested))
        observation, sensors = _checked_sensors(flow, requested, shared_probes)
        return cls(
            objective=objective,
            observation=observation,
            shared_probes=shared_probes,
            sensors=tuple(sensors),
            cost=_cost(flow, config, objective),
            has_own_cost=config.cost is not None or flow.cost is not None,
            reported=_reported(flow, config, objective),
            local_weight_is_default=config.cost is not None and config.agents is None,
            reward_baseline=config.reward_baseline or REWARD_BASELINES[0],
        )

    @property
    def probes(self) -> np.ndarray | None:
        """The probes of all the sensors together."""
        probes = [sensor.probes for sensor in self.sensors if sensor.probes is not None]
        return np.vstack(probes) if probes else None

    def make_explicit(self, config: Config) -> Config:
        """Return a copy of a configuration that spells out this task's sensors and weights."""
        explicit = replace(config, observation=self.observation, probes=self.shared_probes)
        if callable(self.cost):
            return explicit
        if self.has_own_cost:
            return replace(explicit, cost=self.cost, lift_weight=None, control_weight=None)
        return replace(explicit, lift_weight=self.cost["lift"], control_weight=self.cost["control"])


def reads_shared_probes(observation: object) -> bool:
    """Return whether any of an observation's sensors is placed by the keyword `probes`."""
    return any(
        isinstance(name, str) and name in PROBED and points is None
        for name, points in _sensors_and_probes(observation)
    )


def as_agents(agents: object, flow: Flow) -> Agents:
    """Return the keyword `agents` as `Agents`. Stored files hold it as a dictionary."""
    check_actuated(flow, "The keyword agents")
    if flow.num_actions < 2:
        raise InputError("Agents need a flow with several actuators, and this has one.")
    field_names = {field.name for field in fields(Agents)}
    if isinstance(agents, Mapping) and set(agents) <= field_names:
        return Agents(**agents)
    if not isinstance(agents, Agents):
        raise InputError(f"agents must be a hydroenv.Agents, not {agents!r}.")
    return agents


def _sensors_and_probes(observation: object) -> list[tuple[object, ArrayLike | None]]:
    """Return each sensor's name, with its own probes or None. Neither is checked yet."""
    # An empty list or dictionary is passed on as a name, so that the check of names refuses it.
    if isinstance(observation, list | tuple) and observation:
        entries = observation
    else:
        entries = [observation]
    pairs: list[tuple[object, ArrayLike | None]] = []
    for entry in entries:
        if isinstance(entry, Mapping) and entry:
            pairs.extend(entry.items())
        else:
            pairs.append((entry, None))
    return pairs


def _checked_sensors(
    flow: Flow, requested: object, shared_probes: np.ndarray | None
) -> tuple[list[SensorChoice], list[Sensor]]:
    """Return a task's `observation` and its `sensors`, from the keyword `observation`."""
    observation: list[SensorChoice] = []
    sensors = []
    for name, points in _sensors_and_probes(requested):
        name = choice("sensor", name, [*SENSOR_NAMES, *flow.measures])
        if name == "control":
            check_actuated(flow, "The sensor 'control'")
        if points is None:
            probes = shared_probes if name in PROBED else None
            observation.append(name)
        elif name in PROBED:
            probes = _checked_probes(flow, f"The probes of {name!r}", points)
            observation.append({name: probes.tolist()})
        else:
            raise InputError(f"The sensor {name!r} takes no probes: only {', '.join(PROBED)} do.")
        if probes is not None:
            probes = _in_each_segment(flow, probes)
        sensors.append(Sensor(name, probes))
    return observation, sensors


def _shared_probes(flow: Flow, config: Config, are_read: bool) -> np.ndarray | None:
    """Return the configuration's probes, or else the flow's. None if no sensor reads them."""
    if not are_read and config.probes is None:
        return None
    points = flow.probes if config.probes is None else config.probes
    if points is None:
        raise InputError("This flow has no default probes: give `probes`, an (n, 2) array.")
    probes = _checked_probes(flow, "probes", points)
    if not are_read:
        raise InputError(
            f"No sensor reads `probes`: put one of {', '.join(PROBED)} in `observation`."
        )
    return probes


def _checked_probes(flow: Flow, name: str, points: ArrayLike) -> np.ndarray:
    """Return points as [probe, axis]. A probe may have a z coordinate only in a span."""
    widths = range(2, Planes.of(flow.span).dimensions + 1)
    return as_points(name, points, MAX_PROBES, tuple(widths))


def _in_each_segment(flow: Flow, probes: np.ndarray) -> np.ndarray:
    """Return all probes. In a span, a probe without a z coordinate is repeated in each segment."""
    if probes.shape[1] == 2 and len(probes) * flow.segments > MAX_PROBES:
        raise InputError(f"In all {flow.segments} segments, probes are limited to {MAX_PROBES:,}.")
    return Planes.of(flow.span).in_each_segment(probes)


def _reported(flow: Flow, config: Config, objective: Objective) -> tuple[str, ...]:
    """Return the names of the quantities in `info`, in order and without repeats.

    The terms of the flow's default cost are among them, whatever cost the configuration sets. The
    configuration's cost adds no names.
    """
    names = [objective.quantity]
    if flow.bodies:
        names += ["drag", "lift"]
    elif flow.shear is not None:
        names += ["shear"]
    if flow.heat:
        names += ["nusselt", "wall_nusselt"]
    if spring_of(flow):
        names += ["displacement"]
    names += flow.measures
    known = quantity_names(flow)
    if isinstance(flow.cost, Mapping):
        always_in_info = ("control", "time")
        names += [name for name in flow.cost if name in known and name not in always_in_info]
    requested: object = () if config.quantities is None else config.quantities
    if not isinstance(requested, list | tuple):
        requested = [requested]
    for name in requested:
        names.append(choice("quantity", name, known))
    if isinstance(config.reynolds, list):  # `Config` holds any sequence to draw from as a list.
        names += ["reynolds"]
    return tuple(dict.fromkeys(names))


def _cost(flow: Flow, config: Config, objective: Objective) -> CostSource:
    """Return the cost function, or the weights of the cost's terms with the shorthands applied."""
    _check_power_weight(flow, config)
    cost = flow.cost if config.cost is None else config.cost
    shorthands = {
        name: getattr(config, name)
        for name in _TERM_OF_SHORTHAND
        if getattr(config, name) is not None
    }
    if callable(cost):
        if shorthands:
            first_shorthand = next(iter(shorthands))
            raise InputError(f"{first_shorthand} cannot join a cost that is a function.")
        return cost

    if cost is None:
        weights = {objective.quantity: 1.0}
        for name, term in _TERM_OF_SHORTHAND.items():
            weights[term] = number(name, getattr(flow, name), or_zero=True)
    else:
        weights = _checked_weights(flow, cost)
    for name, weight in shorthands.items():
        term = _TERM_OF_SHORTHAND[name]
        if config.cost is not None and term in weights:
            raise InputError(f"{name} and cost both weigh {term!r}: give one.")
        weights[term] = weight
    return weights


def _check_power_weight(flow: Flow, config: Config) -> None:
    """Refuse a flow's keyword `power_weight` beside a cost that would override it.

    A stored file has both, with the same weight of the power in each.
    """
    if config.cost is None or not config.flow_keywords.get("power_weight"):
        return
    if isinstance(config.cost, Mapping) and isinstance(flow.cost, Mapping):
        weights_agree = config.cost.get("power") == flow.cost.get("power")
    else:
        weights_agree = False
    if not weights_agree:
        raise InputError("power_weight belongs to the default cost, which cost replaces: give one.")


def _check_is_scalar(flow: Flow, name: str) -> None:
    """Refuse a measure of the whole velocity, where one number must stand for a quantity."""
    if name in flow.measures and flow.measures[name].is_vector:
        raise InputError(
            f"The measure {name!r} is a vector, and so is no objective and no term of a cost. "
            "Measure the component 'u' or 'v', or give it a target."
        )


def _checked_weights(flow: Flow, cost: object) -> dict[str, float]:
    if isinstance(cost, str) and ":" in cost:
        raise InputError(
            f"The cost {cost!r} is only the name of a function, and nothing is imported by a name "
            "that a file may have given. Pass the function itself (on the command line, --cost "
            f"{cost}), or another cost."
        )
    if not isinstance(cost, Mapping):
        raise InputError(f"cost must be a dictionary of weights, or a function, not {cost!r}.")
    for name, weight in cost.items():
        _check_is_scalar(flow, choice("term of the cost", name, quantity_names(flow)))
        if not isinstance(weight, Real) or not abs(float(weight)) < 1e100:
            raise InputError(f"The cost's weight of {name!r} must be a number, not {weight!r}.")
    return {name: float(weight) for name, weight in cost.items()}
