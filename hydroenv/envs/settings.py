"""An environment's keywords: their defaults, and their checks, all made before any work."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from hydroenv.envs.options import Choices, as_perturbation, as_reynolds, as_starts
from hydroenv.envs.picture.options import RenderOptions, default_field
from hydroenv.envs.task_keywords import as_agents, as_cost, as_reported, as_sensors
from hydroenv.flows import FlowSource, flow_maker
from hydroenv.flows.flow import Flow, longest_step
from hydroenv.flows.meshing import chosen_mesh, mesh_keyword
from hydroenv.geometry.mesh import Mesh
from hydroenv.runtime.checks import count, flag, number
from hydroenv.runtime.errors import InputError, KeywordError, unknown
from hydroenv.runtime.pickling import Declaration
from hydroenv.runtime.plain import as_plain
from hydroenv.stepping.engines import ENGINES, EngineChoice
from hydroenv.tasks.costs import CostSource
from hydroenv.tasks.sensors import Sensor

RENDER_MODES = ["rgb_array"]
# A flow's function may take these too, and then both get the value.
_SHARED = ["reynolds", "mesh", "engine", "precision", "action_interval", "max_dt", "max_substeps"]
_SHARED += ["observation", "probes", "start", "perturbation", "lift_weight", "control_weight"]
_SHARED += ["num_threads", "comm", "render_mode"]
# A flow's function that takes one of these means its own thing by it, and has it alone.
_YIELDING = (
    "cost",
    "quantities",
    "spin_up",
    "actuator_limit",
    "actuator_lag",
    "render_options",
    "agents",
    "device",
)
KEYWORDS = *_SHARED, *_YIELDING


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings(Declaration):
    """The checked keywords, with the flow's defaults for those that were not given.

    Attributes:
        reynolds: Those from which an episode's is drawn.
        local_weight_is_default: Whether the agents' `local_weight` is the flow's while the cost is
            not. It then gives way if that cost has no local form.
        reported: The quantities in `info`.
        keywords: Those that make an environment which goes on alike from the same state, for JSON.
            The device is not among them, so no stored file is tied to one.
    """

    flow: Flow
    mesh: Mesh
    reynolds: tuple[float, ...]
    spin_up: bool
    engine: EngineChoice
    num_threads: int
    action_interval: float
    max_dt: float
    max_substeps: int | None
    sensors: tuple[Sensor, ...]
    cost: CostSource
    local_weight_is_default: bool
    reported: tuple[str, ...]
    start: Choices
    perturbation: float
    render_mode: str | None
    render_options: RenderOptions
    keywords: dict[str, Any]

    @classmethod
    def of(
        cls, source: FlowSource, keywords: Mapping[str, Any], also_known: Sequence[str] = ()
    ) -> Self:
        """The settings of a flow. A keyword that is None takes its default."""
        flow, own, given = _flow_and_rest(source, keywords, also_known)
        flow = _with_actuators(flow, given)
        if "agents" in given:
            flow = replace(flow, agents=as_agents(given["agents"], flow))
        if given.get("render_mode", RENDER_MODES[0]) not in RENDER_MODES:
            raise KeywordError(unknown("render_mode", given["render_mode"], RENDER_MODES))
        engine = _engine(given)
        num_threads = count("num_threads", given.get("num_threads", 1))
        if num_threads > 1 and engine.entry.parallel != "threads":
            raise InputError(
                f"The {engine.name} engine has no threads, so num_threads must be 1. Spread it "
                "across MPI ranks with `comm`, or use the compiled engine."
            )
        spin_up = flag("spin_up", given.get("spin_up", True))
        reynolds = as_reynolds(given.get("reynolds", flow.reynolds))
        is_listed = np.ndim(given.get("reynolds", 0)) > 0
        budget = given.get("max_substeps")
        sensors, observed = as_sensors(flow, given)
        cost, paid = as_cost(flow, given)
        settings = cls(
            flow=flow,
            mesh=chosen_mesh(flow, given.get("mesh", next(iter(flow.meshes)))),
            reynolds=reynolds,
            spin_up=spin_up,
            engine=engine,
            num_threads=num_threads,
            action_interval=number(
                "action_interval", given.get("action_interval", flow.action_interval)
            ),
            max_dt=_max_dt(flow, given),
            max_substeps=None if budget is None else count("max_substeps", budget),
            sensors=sensors,
            cost=cost,
            local_weight_is_default="cost" in given and "agents" not in given,
            reported=as_reported(flow, given.get("quantities", ()), with_reynolds=is_listed),
            start=as_starts(given.get("start", flow.start if spin_up else "steady"), spin_up),
            perturbation=as_perturbation(given.get("perturbation", 0)),
            render_mode=given.get("render_mode"),
            render_options=RenderOptions.of(
                given.get("render_options"), field=default_field(flow), window=flow.window
            ),
            keywords={},
        )
        plain = {
            name: getattr(settings, name) for name in ("action_interval", "max_dt", "max_substeps")
        }
        plain |= {"mesh": mesh_keyword(flow, settings.mesh), "engine": engine.name}
        plain |= {
            "precision": engine.precision,
            "reynolds": list(reynolds) if is_listed else reynolds[0],
        }
        for name in ("quantities", "spin_up", "actuator_limit", "actuator_lag", "perturbation"):
            plain |= {name: as_plain(given[name])} if name in given else {}
        plain |= {"agents": asdict(flow.agents)} if flow.agents and "agents" in given else {}
        return replace(
            settings, keywords=plain | observed | paid | {k: as_plain(v) for k, v in own.items()}
        )

    @property
    def has_own_cost(self) -> bool:
        """Whether the cost is another than the flow's objective, with their shorthands."""
        return "cost" in self.keywords or self.flow.cost is not None

    @property
    def probes(self) -> np.ndarray | None:
        """Those of all the sensors."""
        probes = [sensor.probes for sensor in self.sensors if sensor.probes is not None]
        return np.vstack(probes) if probes else None


def _flow_and_rest(
    source: FlowSource, keywords: Mapping[str, Any], also_known: Sequence[str]
) -> tuple[Flow, dict[str, Any], dict[str, Any]]:
    """The flow, the keywords that made it, and those of the environment."""
    make_flow = flow_maker(source)
    of_flow = list(inspect.signature(make_flow).parameters)
    for keyword in keywords:
        if keyword not in (*KEYWORDS, *of_flow):
            message = unknown("keyword", keyword, [*KEYWORDS, *of_flow, *also_known])
            # TorchRL probes for a keyword, and knows a refusal by Python's own words for it.
            raise KeywordError(f"{message} (unexpected keyword argument {keyword!r})")
    given = {keyword: value for keyword, value in keywords.items() if value is not None}
    own = {keyword: value for keyword, value in given.items() if keyword in of_flow}
    rest = {key: value for key, value in given.items() if key in _SHARED or key not in own}
    return make_flow(**own), own, rest


def _max_dt(flow: Flow, given: Mapping[str, Any]) -> float:
    longest = longest_step(flow)
    max_dt = number("max_dt", given.get("max_dt", longest))
    if max_dt > longest * (1 + 1e-12):
        raise InputError(
            f"max_dt can only shorten the time step, and this flow's longest accurate one is "
            f"{longest:g}, not {max_dt:g}. For a longer one, register the flow with another max_dt."
        )
    return min(max_dt, longest)


def _engine(given: Mapping[str, Any]) -> EngineChoice:
    """By default the first that can run where it is asked to."""
    device = str(given["device"]) if "device" in given else None
    first = next(name for name, entry in ENGINES.items() if entry.on_device or device is None)
    name, precision = given.get("engine", first), given.get("precision", "double")
    return EngineChoice(name, precision, comm=given.get("comm"), device=device)


def _with_actuators(flow: Flow, given: Mapping[str, Any]) -> Flow:
    for attribute in ("limit", "lag"):
        if (keyword := f"actuator_{attribute}") not in given:
            continue
        values, size = np.asarray(given[keyword], dtype=object), len(flow.actuators)
        if values.shape not in ((), (size,)):
            raise InputError(f"{keyword} must be one number, or one for each of {size} actuators.")
        checked: list[Any] = [
            number(keyword, x, or_zero=attribute == "lag") for x in np.broadcast_to(values, size)
        ]
        actuators = [
            replace(a, **{attribute: x}) for a, x in zip(flow.actuators, checked, strict=True)
        ]
        flow = replace(flow, actuators=actuators)
    return flow
