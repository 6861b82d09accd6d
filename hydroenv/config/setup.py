"""A configuration, resolved for one flow. Every check is made here, before any work."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hydroenv.config.config import SETTINGS, Config, Numbers
from hydroenv.config.episode import Choices, as_starts
from hydroenv.config.task_setup import TaskSetup, as_agents
from hydroenv.geometry.mesh import Mesh
from hydroenv.runtime.checks import number
from hydroenv.runtime.errors import InputError, KeywordError, unknown
from hydroenv.runtime.pickling import Declaration
from hydroenv.spec.flow import Flow, longest_step
from hydroenv.spec.meshing import chosen_mesh, mesh_keyword
from hydroenv.spec.source import FlowSource, flow_maker
from hydroenv.stepping.engines import ENGINES, EngineChoice
from hydroenv.viz.options import RenderOptions, default_field

RENDER_MODES = ["rgb_array"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Setup(Declaration):
    """What an environment is made of: its physics, its task, its numerics and its presentation.

    Attributes:
        config: The configuration with which another environment goes on alike from the same state.
            It states the defaults that matter for that, and leaves out the start and the pictures.
        reynolds: The Reynolds numbers from which an episode's is drawn.
    """

    config: Config
    flow: Flow
    mesh: Mesh
    reynolds: tuple[float, ...]
    task: TaskSetup
    start: Choices
    perturbation: float
    spin_up: bool
    engine: EngineChoice
    num_threads: int
    action_interval: float
    max_dt: float
    max_substeps: int | None
    render_mode: str | None
    render_options: RenderOptions

    @classmethod
    def of(cls, source: FlowSource, config: Config, also_known: Sequence[str] = ()) -> Self:
        """Fill in a flow's defaults.

        Args:
            also_known: Keywords of the caller's own, to suggest for a misspelt one.
        """
        _check_flow_keywords(source, config, also_known)
        flow = _with_actuators_and_agents(flow_for(source, config), config)
        if config.render_mode not in (None, *RENDER_MODES):
            raise KeywordError(unknown("render_mode", config.render_mode, RENDER_MODES))
        engine = _engine(config)
        task = TaskSetup.of(flow, config)
        mesh = chosen_mesh(flow, next(iter(flow.meshes)) if config.mesh is None else config.mesh)
        reynolds = float(flow.reynolds) if config.reynolds is None else config.reynolds
        spin_up = config.spin_up is not False
        usual_start = flow.start if spin_up else "steady"
        action_interval = config.action_interval or float(flow.action_interval)
        max_dt = _max_dt(flow, config)
        complete = replace(
            task.stated_in(config).without("start", "num_threads", "render_mode", "render_options"),
            reynolds=reynolds,
            mesh=mesh_keyword(flow, mesh),
            engine=engine.name,
            precision=engine.precision,
            action_interval=action_interval,
            max_dt=max_dt,
            agents=None if config.agents is None else flow.agents,
        )
        return cls(
            config=complete,
            flow=flow,
            mesh=mesh,
            reynolds=tuple(np.ravel(reynolds).tolist()),
            task=task,
            start=as_starts(usual_start if config.start is None else config.start, spin_up),
            perturbation=config.perturbation or 0.0,
            spin_up=spin_up,
            engine=engine,
            num_threads=config.num_threads or 1,
            action_interval=action_interval,
            max_dt=max_dt,
            max_substeps=config.max_substeps,
            render_mode=config.render_mode,
            render_options=RenderOptions.of(
                config.render_options, field=default_field(flow), window=flow.window
            ),
        )

    @property
    def stored_keywords(self) -> dict[str, Any]:
        """The `config` as checkpoints, recordings and evaluations hold it.

        Their formats always have the entries for the budget and the probes, even as null.
        """
        return {"max_substeps": None, "probes": None} | self.config.to_json()


def flow_for(source: FlowSource, config: Config) -> Flow:
    """Return the flow that a configuration asks for.

    The flow's function gets every keyword that it takes, also one that the environment has too.
    """
    make_flow = flow_maker(source)
    parameters = inspect.signature(make_flow).parameters
    keywords = config.to_keywords()
    return make_flow(**{name: keywords[name] for name in keywords if name in parameters})


def _check_flow_keywords(source: FlowSource, config: Config, also_known: Sequence[str]) -> None:
    parameters = inspect.signature(flow_maker(source)).parameters
    for keyword in config.flow_keywords:
        if keyword not in parameters:
            message = unknown("keyword", keyword, [*SETTINGS, *parameters, *also_known])
            # TorchRL probes for a keyword, and knows a refusal by Python's own words for it.
            raise KeywordError(f"{message} (unexpected keyword argument {keyword!r})")


def _max_dt(flow: Flow, config: Config) -> float:
    longest = longest_step(flow)
    max_dt = config.max_dt or longest
    if max_dt > longest * (1 + 1e-12):
        raise InputError(
            f"max_dt can only shorten the time step, and this flow's longest accurate one is "
            f"{longest:g}, not {max_dt:g}. For a longer one, register the flow with another max_dt."
        )
    return min(max_dt, longest)


def _engine(config: Config) -> EngineChoice:
    """Return the chosen engine, or else the first that can run where it is asked to."""
    able = [name for name, entry in ENGINES.items() if entry.on_device or config.device is None]
    engine = EngineChoice(
        name=able[0] if config.engine is None else config.engine,
        precision="double" if config.precision is None else config.precision,
        comm=config.comm,
        device=config.device,
    )
    if (config.num_threads or 1) > 1 and engine.entry.parallel != "threads":
        raise InputError(
            f"The {engine.name} engine has no threads, so num_threads must be 1. Spread it "
            "across MPI ranks with `comm`, or use the compiled engine."
        )
    return engine


def _with_actuators_and_agents(flow: Flow, config: Config) -> Flow:
    actuators = flow.actuators
    if config.actuator_limit is not None:
        limits = _one_for_each("actuator_limit", config.actuator_limit, len(actuators))
        actuators = [replace(each, limit=x) for each, x in zip(actuators, limits, strict=True)]
    if config.actuator_lag is not None:
        lags = _one_for_each("actuator_lag", config.actuator_lag, len(actuators), or_zero=True)
        actuators = [replace(each, lag=x) for each, x in zip(actuators, lags, strict=True)]
    agents = flow.agents if config.agents is None else as_agents(config.agents, flow)
    return replace(flow, actuators=actuators, agents=agents)


def _one_for_each(keyword: str, given: Numbers, size: int, or_zero: bool = False) -> list[float]:
    values = np.asarray(given, dtype=object)
    if values.shape not in ((), (size,)):
        raise InputError(f"{keyword} must be one number, or one for each of {size} actuators.")
    return [number(keyword, value, or_zero=or_zero) for value in np.broadcast_to(values, size)]
