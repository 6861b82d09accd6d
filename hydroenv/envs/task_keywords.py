"""The keywords that pose the task: what is observed, reported and paid."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from hydroenv.fem.planes import Planes, at_each
from hydroenv.flows.agents import Agents
from hydroenv.flows.flow import Flow, objective, spring_of
from hydroenv.measures import QUANTITIES
from hydroenv.runtime.checks import as_points, choice, number
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import name_of
from hydroenv.tasks.costs import CostSource
from hydroenv.tasks.sensors import MAX_PROBES, PROBED, SENSOR_NAMES, Sensor

Stored = dict[str, Any]
"""The keywords that give the same again, for JSON."""

SHORTHANDS = {"lift_weight": "lift", "control_weight": "control"}


def as_sensors(flow: Flow, given: Mapping[str, Any]) -> tuple[tuple[Sensor, ...], Stored]:
    """Each entry of the observation is a sensor's name, or a dictionary from names to probes."""
    observation = given.get("observation", flow.observation)
    pairs = _sensors_and_probes(observation)
    is_shared = reads_shared_probes(observation)
    shared = _shared_probes(flow, given) if is_shared or "probes" in given else None
    if shared is not None and not is_shared:
        raise InputError(
            f"No sensor reads `probes`: put one of {', '.join(PROBED)} in `observation`."
        )
    sensors, stored = [], list[Any]()
    for name, points in pairs:
        choice("sensor", name, SENSOR_NAMES)
        if points is None:
            sensors.append(Sensor(name, _in_each_segment(flow, shared) if name in PROBED else None))
            stored.append(name)
        elif name in PROBED:
            probes = _probes(flow, f"The probes of {name!r}", points)
            sensors.append(Sensor(name, _in_each_segment(flow, probes)))
            stored.append({name: probes.tolist()})
        else:
            raise InputError(f"The sensor {name!r} takes no probes: only {', '.join(PROBED)} do.")
    return tuple(sensors), {
        "observation": stored,
        "probes": None if shared is None else shared.tolist(),
    }


def reads_shared_probes(observation: Any) -> bool:
    """Whether any of an observation's sensors is placed by the keyword `probes`."""
    pairs = _sensors_and_probes(observation)
    return any(isinstance(name, str) and name in PROBED and at is None for name, at in pairs)


def _sensors_and_probes(observation: Any) -> list[tuple[Any, Any]]:
    """Return each sensor's name, with its own probes or None. Neither is checked yet."""
    is_list = isinstance(observation, list | tuple) and observation
    pairs: list[tuple[Any, Any]] = []
    for entry in observation if is_list else [observation]:
        pairs += entry.items() if isinstance(entry, Mapping) and entry else [(entry, None)]
    return pairs


def as_reported(flow: Flow, quantities: Any, with_reynolds: bool) -> tuple[str, ...]:
    further = quantities if isinstance(quantities, list | tuple) else [quantities]
    names = [objective(flow)] + (["lift"] if flow.bodies else ["shear"] * (flow.shear is not None))
    names += ["nusselt", "wall_nusselt"] if flow.heat else []
    names += ["displacement"] if spring_of(flow) else []
    terms = flow.cost if isinstance(flow.cost, Mapping) else {}
    names += [name for name in terms if name in QUANTITIES and name not in ("control", "time")]
    names += [choice("quantity", name, QUANTITIES) for name in further]
    return tuple(dict.fromkeys(names + ["reynolds"] * with_reynolds))


def as_cost(flow: Flow, given: Mapping[str, Any]) -> tuple[CostSource, Stored]:
    cost = given.get("cost", flow.cost)
    shorthands = {
        keyword: number(keyword, given.get(keyword, getattr(flow, keyword)), or_zero=True)
        for keyword in SHORTHANDS
        if cost is None or keyword in given
    }
    terms = {SHORTHANDS[keyword]: weight for keyword, weight in shorthands.items()}
    if cost is None:
        return {objective(flow): 1.0} | terms, shorthands
    if callable(cost):
        if shorthands:
            raise InputError(f"{next(iter(shorthands))} cannot join a cost that is a function.")
        return cost, {"cost": name_of(cost)} if "cost" in given else {}
    weights = _weights(cost)
    if "cost" in given and (twice := [k for k in shorthands if SHORTHANDS[k] in weights]):
        raise InputError(f"{twice[0]} and cost both weigh {SHORTHANDS[twice[0]]!r}: give one.")
    return weights | terms, {"cost": weights | terms}


def as_agents(agents: Any, flow: Flow) -> Agents:
    """Stored files have a dictionary."""
    if len(flow.actuators) * (flow.span.segments if flow.span else 1) < 2:
        raise InputError("Agents need a flow with several actuators, and this has one.")
    if isinstance(agents, Mapping) and set(agents) <= set(vars(Agents())):
        return Agents(**agents)
    if not isinstance(agents, Agents):
        raise InputError(f"agents must be a hydroenv.Agents, not {agents!r}.")
    return agents


def _weights(cost: Any) -> dict[str, float]:
    if isinstance(cost, str) and ":" in cost:
        raise InputError(
            f"The cost {cost!r} is only the name of a function, and nothing is imported by a name "
            "that a file may have given. Pass the function itself (on the command line, --cost "
            f"{cost}), or another cost."
        )
    if not isinstance(cost, Mapping):
        raise InputError(f"cost must be a dictionary of weights, or a function, not {cost!r}.")
    for name, weight in cost.items():
        choice("term of the cost", name, QUANTITIES)
        if not isinstance(weight, Real) or not abs(float(weight)) < 1e100:
            raise InputError(f"The cost's weight of {name!r} must be a number, not {weight!r}.")
    return {name: float(weight) for name, weight in cost.items()}


def _shared_probes(flow: Flow, given: Mapping[str, Any]) -> np.ndarray:
    if (points := given.get("probes", flow.probes)) is None:
        raise InputError("This flow has no default probes: give `probes`, an (n, 2) array.")
    return _probes(flow, "probes", points)


def _probes(flow: Flow, name: str, points: Any) -> np.ndarray:
    return as_points(name, points, MAX_PROBES, (2, 3) if flow.span else (2,))


def _in_each_segment(flow: Flow, probes: Any) -> np.ndarray:
    """In a span, those without a z repeat in the middle of every segment."""
    if (span := flow.span) is None or probes.shape[1] == 3:
        return probes
    if len(probes) * span.segments > MAX_PROBES:
        raise InputError(f"In all {span.segments} segments, probes are limited to {MAX_PROBES:,}.")
    return at_each(Planes(span.length, span.planes, span.segments).centres, probes)
