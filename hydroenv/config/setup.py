"""A configuration, resolved for one flow. Every check is made here, before any computation."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hydroenv.config.config import SETTINGS, Config, MeshChoice, Numbers
from hydroenv.config.episode import Choices, as_perturbation, as_starts
from hydroenv.config.mesh_choice import mesh_at, same_mesh_at
from hydroenv.config.task_setup import TaskSetup, as_agents
from hydroenv.geometry.mesh import Mesh, default_window
from hydroenv.runtime.checks import number
from hydroenv.runtime.errors import InputError, KeywordError, unknown
from hydroenv.runtime.pickling import Declaration
from hydroenv.spec.flow import (
    Flow,
    action_interval_of,
    check_actuated,
    longest_step,
    reynolds_of,
    scales_of,
)
from hydroenv.spec.meshing import chosen_mesh, mesh_keyword
from hydroenv.spec.scales import TIME, Scales, to_scaled
from hydroenv.spec.source import FlowSource, flow_maker
from hydroenv.stepping.engines import ENGINES, EngineChoice
from hydroenv.viz.options import RenderOptions, default_field

RENDER_MODES = ["rgb_array"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Setup(Declaration):
    """The resolved settings of an environment: its physics, task, numerics and rendering.

    All values are in the user's units, as the keywords are. The solver's `Physics` and `State` are
    in scaled units.

    Attributes:
        config: A configuration with which another environment would continue identically from the
            same state. It spells out the defaults that affect the results. It leaves out the start,
            the thread count and the rendering.
        reynolds: The Reynolds numbers from which each episode draws one.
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
        """Return the setup for a flow and a configuration, with the flow's defaults filled in.

        Args:
            also_known: The caller's own keywords, which an error may suggest for a misspelt one.
        """
        _check_flow_keywords(source, config, also_known)
        flow = _with_actuators_and_agents(flow_for(source, config), config)
        if config.render_mode not in (None, *RENDER_MODES):
            raise KeywordError(unknown("render_mode", config.render_mode, RENDER_MODES))
        engine = _choose_engine(config)
        task = TaskSetup.of(flow, config)
        reynolds = reynolds_of(flow) if config.reynolds is None else config.reynolds
        mesh_choice = mesh_at(flow, config.mesh, reynolds)
        mesh = chosen_mesh(flow, mesh_choice)
        if flow.window is None and default_window(mesh):
            flow = replace(flow, window=default_window(mesh))
        spin_up = config.spin_up is not False
        default_start = flow.start if spin_up else "steady"
        action_interval = config.action_interval or action_interval_of(flow)
        max_dt = _max_dt(flow, config)
        explicit_config = replace(
            task.make_explicit(config).without(
                "start", "num_threads", "render_mode", "render_options"
            ),
            reynolds=reynolds,
            mesh=_stored_mesh(flow, mesh_choice, mesh, reynolds),
            engine=engine.name,
            precision=engine.precision,
            action_interval=action_interval,
            max_dt=max_dt,
            agents=None if config.agents is None else flow.agents,
        )
        return cls(
            config=explicit_config,
            flow=flow,
            mesh=replace(mesh, refine=mesh.refine * (config.refine or 1)),
            reynolds=tuple(np.ravel(reynolds).tolist()),
            task=task,
            start=as_starts(default_start if config.start is None else config.start, spin_up),
            perturbation=as_perturbation(config.perturbation or 0, scales_of(flow)),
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
    def scales(self) -> Scales:
        """The flow's reference length and speed. Both are 1 if the flow declares none."""
        return scales_of(self.flow)

    @property
    def scaled_action_interval(self) -> float:
        """The action interval in the solver's units."""
        return to_scaled(self.action_interval, TIME, self.scales)

    @property
    def scaled_max_dt(self) -> float:
        """The cap on the time step in the solver's units."""
        return to_scaled(self.max_dt, TIME, self.scales)

    @property
    def stored_keywords(self) -> dict[str, Any]:
        """The `config` in the form that checkpoints, recordings and evaluations store.

        These formats always have entries for `max_substeps` and `probes`, even if they are null.
        """
        return {"max_substeps": None, "probes": None} | self.config.to_json()


def flow_for(source: FlowSource, config: Config) -> Flow:
    """Return the flow that a configuration asks for.

    The flow's function gets every keyword in its signature, even one that is also a setting.
    """
    make_flow = flow_maker(source)
    parameters = inspect.signature(make_flow).parameters
    keywords = {name: value for name, value in config.to_keywords().items() if name in parameters}
    return make_flow(**keywords)


def _check_flow_keywords(source: FlowSource, config: Config, also_known: Sequence[str]) -> None:
    parameters = inspect.signature(flow_maker(source)).parameters
    for keyword in config.flow_keywords:
        if keyword not in parameters:
            message = unknown("keyword", keyword, [*SETTINGS, *parameters, *also_known])
            # TorchRL tries a keyword, and recognises a refusal by Python's standard wording.
            raise KeywordError(f"{message} (unexpected keyword argument {keyword!r})")


def _stored_mesh(flow: Flow, choice: MeshChoice, mesh: Mesh, reynolds: Numbers) -> MeshChoice:
    """Return the keyword that makes a mesh again. Of a mesh's names, the chosen one is kept."""
    if isinstance(choice, str) and choice in flow.meshes:
        return choice
    return same_mesh_at(flow, mesh_keyword(flow, mesh), reynolds)


def _max_dt(flow: Flow, config: Config) -> float:
    """Return the cap on the time step. The configuration may only lower the flow's own cap."""
    longest = longest_step(flow)
    max_dt = config.max_dt or longest
    if max_dt > longest * (1 + 1e-12):
        raise InputError(
            f"max_dt can only shorten the time step, and this flow's longest accurate one is "
            f"{longest:g}, not {max_dt:g}. For a longer one, register the flow with another max_dt."
        )
    return min(max_dt, longest)


def _choose_engine(config: Config) -> EngineChoice:
    """Return the configured engine, or else the first engine that supports the device."""
    suitable = [name for name, entry in ENGINES.items() if entry.on_device or config.device is None]
    engine = EngineChoice(
        name=suitable[0] if config.engine is None else config.engine,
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
    """Return the flow with the configuration's actuator limits, actuator lags and agents."""
    actuators = flow.actuators
    if config.actuator_limit is not None:
        check_actuated(flow, "actuator_limit")
        limits = _per_actuator("actuator_limit", config.actuator_limit, len(actuators))
        actuators = [
            replace(actuator, limit=limit)
            for actuator, limit in zip(actuators, limits, strict=True)
        ]
    if config.actuator_lag is not None:
        check_actuated(flow, "actuator_lag")
        lags = _per_actuator("actuator_lag", config.actuator_lag, len(actuators), or_zero=True)
        actuators = [
            replace(actuator, lag=lag) for actuator, lag in zip(actuators, lags, strict=True)
        ]
    agents = flow.agents if config.agents is None else as_agents(config.agents, flow)
    return replace(flow, actuators=actuators, agents=agents)


def _per_actuator(
    keyword: str, setting: Numbers, num_actuators: int, or_zero: bool = False
) -> list[float]:
    """Return one checked number for each actuator, from a single number or from a sequence."""
    values = np.asarray(setting, dtype=object)
    if values.shape not in ((), (num_actuators,)):
        raise InputError(
            f"{keyword} must be one number, or one for each of {num_actuators} actuators."
        )
    values = np.broadcast_to(values, num_actuators)
    return [number(keyword, value, or_zero=or_zero) for value in values]
