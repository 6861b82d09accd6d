"""The settings in which an environment differs from the task that its id and level name."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace

from hydroenv.config.config import SETTINGS, Config
from hydroenv.config.setup import Setup, flow_for
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.equality import are_equal
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import name_of
from hydroenv.runtime.plain import as_plain
from hydroenv.spec.meshing import chosen_mesh
from hydroenv.spec.source import flow_maker
from hydroenv.starts.catalogue import SPUN_UP
from hydroenv.stepping.guard import Guard

PRECISION = "single"
# These settings cannot change a cost. The last two only shift the rewards, or share them out.
_WITHOUT_EFFECT = (
    "num_threads",
    "comm",
    "render_mode",
    "render_options",
    "reward_baseline",
    "agents",
)
# The evaluator decides on these, since that takes more than a `Setup`.
_COMPARED_ELSEWHERE = ("perturbation", "quantities")
_COST_SETTINGS = ("cost", "lift_weight", "control_weight")


def flow_defaults(id: str) -> dict[str, object]:
    """Return the defaults of the keywords that only the function of an id's flow knows."""
    parameters = inspect.signature(flow_maker(find_spec(id).kwargs["flow"])).parameters
    return {
        name: parameter.default
        for name, parameter in parameters.items()
        if name not in SETTINGS and parameter.default is not parameter.empty
    }


def level_of(id: str, config: Config) -> str | None:
    """Return the level of a configuration, or None if the flow has no levels."""
    level = config.flow_keywords.get("level") or flow_defaults(id).get("level")
    return None if level is None else str(level)


def task_departures(id: str, config: Config) -> dict[str, object]:
    """Return each keyword that makes an environment differ from its task, with the value used.

    Resolved values are compared, so a keyword that spells out a default is no departure. What
    follows from a keyword of the flow, such as the probes above more heaters, is not listed again.
    """
    source = find_spec(id).kwargs["flow"]
    setup = Setup.of(source, config)
    try:
        task = Setup.of(source, Config(precision=PRECISION, flow_keywords=config.flow_keywords))
    except InputError:  # A user's flow may need a keyword, such as `probes`, to work at all.
        task = None

    departures = _flow_departures(id, config)
    used = config.to_keywords() | {"precision": setup.engine.precision, "engine": setup.engine.name}
    used["mesh"] = setup.stored_keywords["mesh"]  # Another Reynolds number may change it.
    for name in SETTINGS:
        if name not in used or name in (*_WITHOUT_EFFECT, *_COMPARED_ELSEWHERE):
            continue
        is_given = getattr(config, name) is not None
        differs = is_given if task is None else _differs(name, setup, task)
        if differs:
            departures[name] = described(used[name])
    return departures


def described(value: object) -> object:
    """Return a value in a form that JSON can hold. A function or a state is only named."""
    value = as_plain(value)
    if isinstance(value, Mapping):
        return {str(key): described(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [described(entry) for entry in value]
    if isinstance(value, str | int | float | None):
        return value
    return name_of(value) if callable(value) else f"a {type(value).__name__}"


def _flow_departures(id: str, config: Config) -> dict[str, object]:
    """Return the flow's own keywords that change the flow."""
    source = find_spec(id).kwargs["flow"]
    defaults = flow_defaults(id)
    level = {name: value for name, value in config.flow_keywords.items() if name == "level"}
    changed = {
        name: value
        for name, value in config.flow_keywords.items()
        if name != "level" and value is not None and not are_equal(value, defaults.get(name))
    }
    if not changed:
        return {}
    task_flow = flow_for(source, Config(flow_keywords=level))

    def changes_the_flow(keywords: Mapping[str, object]) -> bool:
        try:
            flow = flow_for(source, Config(flow_keywords=level | dict(keywords)))
        except InputError:  # The keyword works only together with another.
            return True
        return not are_equal(flow, task_flow)

    # A default of None often stands for a value that depends on the level.
    if not changes_the_flow(changed):
        return {}
    names = [name for name, value in changed.items() if changes_the_flow({name: value})]
    return {name: described(changed[name]) for name in names or changed}


def _differs(name: str, setup: Setup, task: Setup) -> bool:
    """Return whether a setting has another effect in a setup than it has in the task."""
    if name == "mesh":
        # Both meshes are taken from one flow, since a flow may build its meshes anew in each call.
        task_mesh = task.config.mesh
        if not isinstance(task_mesh, str) or task_mesh not in setup.flow.meshes:
            return True
        unrefined = chosen_mesh(setup.flow, task_mesh)  # `refine` is a departure of its own.
        refine = unrefined.refine * (setup.config.refine or 1)
        return setup.mesh != replace(unrefined, refine=refine)
    if name in ("observation", "probes"):
        return _sensors_differ(name, setup, task)
    if name in _COST_SETTINGS:
        return _cost_differs(name, setup, task)
    if name == "max_substeps":
        return _budget(setup, setup.max_substeps) != _budget(setup, None)
    resolve = _RESOLVED.get(name, lambda setup: getattr(setup.config, name))
    return not are_equal(resolve(setup), resolve(task))


def _sensors_differ(name: str, setup: Setup, task: Setup) -> bool:
    if are_equal(setup.task.sensors, task.task.sensors):
        return False
    if name == "probes":
        return not are_equal(setup.task.shared_probes, task.task.shared_probes)
    return not are_equal(setup.task.observation, task.task.observation)


def _cost_differs(name: str, setup: Setup, task: Setup) -> bool:
    cost = setup.task.cost
    task_cost = task.task.cost
    if not isinstance(cost, Mapping) or not isinstance(task_cost, Mapping):
        return not are_equal(cost, task_cost)
    terms = {*cost, *task_cost} if name == "cost" else {name.removesuffix("_weight")}
    return any(cost.get(term, 0) != task_cost.get(term, 0) for term in terms)


def _budget(setup: Setup, max_substeps: int | None) -> int:
    return Guard(setup.scaled_action_interval, setup.scaled_max_dt, max_substeps).budget


def _starts(setup: Setup) -> list[object]:
    """Return the starts to draw from, with one name for the two names of the developed flow."""
    return [
        SPUN_UP[0] if isinstance(start, str) and start in SPUN_UP else start
        for start in setup.start
    ]


# The effect of each setting that `Setup.config` does not spell out in one way only.
_RESOLVED: dict[str, Callable[[Setup], object]] = {
    "reynolds": lambda setup: sorted(set(setup.reynolds)),
    "actuator_limit": lambda setup: [actuator.limit for actuator in setup.flow.actuators],
    "actuator_lag": lambda setup: [actuator.lag for actuator in setup.flow.actuators],
    "refine": lambda setup: setup.config.refine or 1,
    "start": _starts,
    "spin_up": lambda setup: setup.spin_up,
}
