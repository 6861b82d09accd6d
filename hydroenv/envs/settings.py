"""An environment's keywords: their defaults, and their checks, all made before any work."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from hydroenv.envs.picture.options import RenderOptions
from hydroenv.envs.sampler import FIELD_NAMES
from hydroenv.envs.sensors import SENSOR_NAMES
from hydroenv.flows import FlowSource, flow_maker
from hydroenv.flows.flow import Flow, longest_step
from hydroenv.flows.meshing import chosen_mesh, mesh_keyword
from hydroenv.geometry.mesh import Mesh
from hydroenv.runtime.checks import as_points, choice, count, number
from hydroenv.runtime.errors import InputError, KeywordError, unknown
from hydroenv.starts.catalogue import START_NAMES
from hydroenv.stepping.state import State

MAX_PROBES = 100_000
RENDER_MODES = ["rgb_array"]

Start = str | State | Path
"""One of `START_NAMES`, a state, or a checkpoint."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """The checked keywords, with the flow's usual values for those that were not given."""

    flow: Flow
    flow_keywords: dict[str, Any]
    reynolds: float
    mesh: Mesh
    engine: str
    precision: str
    action_interval: float
    max_dt: float
    max_substeps: int | None
    observation: tuple[str, ...]
    probes: np.ndarray | None
    start: Start
    perturbation: float
    lift_weight: float
    control_weight: float
    num_threads: int
    comm: Any
    render_mode: str | None
    render_options: RenderOptions

    @classmethod
    def of(
        cls, source: FlowSource, keywords: Mapping[str, Any], also_known: Sequence[str] = ()
    ) -> Self:
        """The settings of a flow. A keyword that is None takes its default."""
        make_flow = flow_maker(source)
        of_flow = list(inspect.signature(make_flow).parameters)
        known = [field.name for field in fields(cls)[2:]] + of_flow
        for keyword in keywords:
            if keyword not in known:
                raise KeywordError(unknown("keyword", keyword, [*known, *also_known]))
        given = {keyword: value for keyword, value in keywords.items() if value is not None}
        if given.get("render_mode", RENDER_MODES[0]) not in RENDER_MODES:
            raise KeywordError(unknown("render_mode", given["render_mode"], RENDER_MODES))
        flow_keywords = {key: given[key] for key in of_flow if key in given}
        flow = make_flow(**flow_keywords)

        def quantity(keyword: str, *, or_zero: bool = False) -> float:
            return number(keyword, given.get(keyword, getattr(flow, keyword)), or_zero=or_zero)

        engine = choice("engine", given.get("engine", "compiled"), ["compiled", "firedrake"])
        precision = choice("precision", given.get("precision", "double"), ["double", "single"])
        num_threads = count("num_threads", given.get("num_threads", 1))
        if engine == "firedrake" and precision == "single":
            raise InputError("The Firedrake engine has precision='double' only.")
        if engine != "firedrake" and "comm" in given:
            raise InputError("comm spreads one flow across ranks, which needs engine='firedrake'.")
        if quantity("lift_weight", or_zero=True) and not flow.bodies:
            raise InputError("lift_weight must be 0: this flow has no body, and so no lift.")
        budget, longest = given.get("max_substeps"), longest_step(flow)
        observation = _sensors(flow, given.get("observation", flow.observation))
        is_probed = set(observation) & set(FIELD_NAMES)
        if is_probed and given.setdefault("probes", flow.probes) is None:
            raise InputError("This flow has no usual probes: give `probes`, an (n, 2) array.")
        return cls(
            flow=flow,
            flow_keywords=flow_keywords,
            reynolds=quantity("reynolds"),
            mesh=chosen_mesh(flow, given.get("mesh", next(iter(flow.meshes)))),
            engine=engine,
            precision=precision,
            action_interval=quantity("action_interval"),
            max_dt=min(number("max_dt", given.get("max_dt", longest)), longest),
            max_substeps=None if budget is None else count("max_substeps", budget),
            observation=observation,
            probes=as_points("probes", given["probes"], MAX_PROBES) if "probes" in given else None,
            start=_start(given.get("start", "developed")),
            perturbation=_perturbation(given.get("perturbation", 0)),
            lift_weight=quantity("lift_weight", or_zero=True),
            control_weight=quantity("control_weight", or_zero=True),
            # Any number is a leave to use that many. Firedrake cannot be called from two threads.
            num_threads=1 if engine == "firedrake" else num_threads,
            comm=given.get("comm"),
            render_mode=given.get("render_mode"),
            render_options=RenderOptions.of(given.get("render_options")),
        )

    def keywords(self) -> dict[str, Any]:
        """Those that make an environment which goes on alike from the same state, for JSON."""
        plain = ["reynolds", "engine", "precision", "action_interval", "max_dt", "max_substeps"]
        plain += ["observation", "lift_weight", "control_weight"]
        return {
            "mesh": mesh_keyword(self.flow, self.mesh),
            "probes": None if self.probes is None else self.probes.tolist(),
            **{name: getattr(self, name) for name in plain},
            **self.flow_keywords,
        }

    def episode(
        self, options: Mapping[str, Any] | None, also_known: Sequence[str] = ()
    ) -> tuple[Start, float]:
        """The start and the perturbation of one episode, given the options of `reset`."""
        chosen: dict[str, Any] = {"start": None, "perturbation": self.perturbation}
        for option, value in as_options(options).items():
            choice("option", option, [*chosen, *also_known])
            if value is not None:
                chosen[option] = value
        start = self.start if chosen["start"] is None else _start(chosen["start"])
        return start, _perturbation(chosen["perturbation"])


def as_options(options: Any) -> dict[str, Any]:
    """A copy of the options of `reset`."""
    if not isinstance(options, Mapping | None):
        raise InputError(f"options must be a dictionary, not {options!r}.")
    return dict(options or {})


def _perturbation(size: Any) -> float:
    return number("perturbation", size, or_zero=True, most=100)


def _sensors(flow: Flow, observation: Any) -> tuple[str, ...]:
    names = observation if isinstance(observation, list | tuple) and observation else [observation]
    for name in names:
        choice("sensor", name, SENSOR_NAMES)
        if (name == "forces" and not flow.bodies) or (name == "shear" and flow.shear is None):
            raise InputError(f"This flow has no sensor {name!r}, as it names no wall for it.")
    return tuple(names)


def _start(start: Any) -> Start:
    if isinstance(start, State) or (isinstance(start, str) and start in START_NAMES):
        return start
    if isinstance(start, str | os.PathLike) and (path := Path(start).expanduser()).is_file():
        return path
    name = os.fspath(start) if isinstance(start, os.PathLike) else start
    raise InputError(f"{unknown('start', name, START_NAMES)} Or give a checkpoint that exists.")
