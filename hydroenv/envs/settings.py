"""An environment's keywords: their defaults, and their checks, all made before any work."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from hydroenv.envs.sensors import PROBE_SENSORS, SENSOR_NAMES
from hydroenv.flows import FlowSource, flow_maker
from hydroenv.flows.flow import Flow, longest_step
from hydroenv.runtime.checks import choice, count, number
from hydroenv.runtime.errors import InputError, KeywordError, unknown
from hydroenv.starts.catalogue import START_NAMES
from hydroenv.stepping.state import State

MAX_PROBES = 100_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings:
    """The checked keywords, with the flow's usual values for those that were not given."""

    flow: Flow
    reynolds: float
    mesh: Path
    engine: str
    precision: str
    action_interval: float
    max_dt: float
    max_substeps: int | None
    observation: tuple[str, ...]
    probes: np.ndarray | None
    start: str | State
    perturbation: float
    lift_weight: float
    control_weight: float
    num_threads: int
    render_mode: None

    @classmethod
    def of(
        cls, source: FlowSource, keywords: Mapping[str, Any], also_known: Sequence[str] = ()
    ) -> Self:
        """The settings of a flow. A keyword that is None takes its default."""
        make_flow = flow_maker(source)
        flow_keywords = list(inspect.signature(make_flow).parameters)
        known = [field.name for field in fields(cls)[1:]] + flow_keywords
        for keyword in keywords:
            if keyword not in known:
                raise KeywordError(unknown("keyword", keyword, [*known, *also_known]))
        given = {keyword: value for keyword, value in keywords.items() if value is not None}
        if "render_mode" in given:
            raise KeywordError(f"render_mode must be None, not {given['render_mode']!r}.")
        flow = make_flow(**{key: given[key] for key in flow_keywords if key in given})

        def quantity(keyword: str, *, or_zero: bool = False) -> float:
            return number(keyword, given.get(keyword, getattr(flow, keyword)), or_zero=or_zero)

        engine = choice("engine", given.get("engine", "compiled"), ["compiled", "firedrake"])
        precision = choice("precision", given.get("precision", "double"), ["double", "single"])
        num_threads = count("num_threads", given.get("num_threads", 1))
        if engine == "firedrake" and precision == "single":
            raise InputError("The Firedrake engine has precision='double' only.")
        if quantity("lift_weight", or_zero=True) and not flow.bodies:
            raise InputError("lift_weight must be 0: this flow has no body, and so no lift.")
        budget, longest = given.get("max_substeps"), longest_step(flow)
        observation = _sensors(flow, given.get("observation", flow.observation))
        if set(observation) & set(PROBE_SENSORS):
            given.setdefault("probes", flow.probes)
        return cls(
            flow=flow,
            reynolds=quantity("reynolds"),
            mesh=_mesh_file(flow, given.get("mesh", next(iter(flow.meshes)))),
            engine=engine,
            precision=precision,
            action_interval=quantity("action_interval"),
            max_dt=min(number("max_dt", given.get("max_dt", longest)), longest),
            max_substeps=None if budget is None else count("max_substeps", budget),
            observation=observation,
            probes=_probes(given["probes"]) if "probes" in given else None,
            start=_start(given.get("start", "developed")),
            perturbation=_perturbation(given.get("perturbation", 0)),
            lift_weight=quantity("lift_weight", or_zero=True),
            control_weight=quantity("control_weight", or_zero=True),
            # Any number is a leave to use that many. Firedrake cannot be called from two threads.
            num_threads=1 if engine == "firedrake" else num_threads,
            render_mode=None,
        )

    def episode(
        self, options: Mapping[str, Any] | None, also_known: Sequence[str] = ()
    ) -> tuple[str | State, float]:
        """The start and the perturbation of one episode, given the options of `reset`."""
        chosen: dict[str, Any] = {"start": self.start, "perturbation": self.perturbation}
        for option, value in as_options(options).items():
            choice("option", option, [*chosen, *also_known])
            if value is not None:
                chosen[option] = value
        return _start(chosen["start"]), _perturbation(chosen["perturbation"])


def as_options(options: Any) -> dict[str, Any]:
    """A copy of the options of `reset`."""
    if not isinstance(options, Mapping | None):
        raise InputError(f"options must be a dictionary, not {options!r}.")
    return dict(options or {})


def _perturbation(size: Any) -> float:
    return number("perturbation", size, or_zero=True, most=100)


def _mesh_file(flow: Flow, mesh: Any) -> Path:
    if isinstance(mesh, str) and mesh in flow.meshes:
        return Path(flow.meshes[mesh]).expanduser()
    if isinstance(mesh, str | os.PathLike) and (path := Path(mesh).expanduser()).is_file():
        return path
    raise InputError(f"{unknown('mesh', str(mesh), flow.meshes)} Or give a Gmsh file that exists.")


def _sensors(flow: Flow, observation: Any) -> tuple[str, ...]:
    names = observation if isinstance(observation, list | tuple) and observation else [observation]
    for name in names:
        choice("sensor", name, SENSOR_NAMES)
        if (name == "forces" and not flow.bodies) or (name == "shear" and not flow.shear):
            raise InputError(f"This flow has no sensor {name!r}, as it names no wall for it.")
    return tuple(names)


def _probes(probes: Any) -> np.ndarray:
    if probes is None:
        raise InputError("This flow has no usual probes: give `probes`, an (n, 2) array.")
    try:
        points = np.array(probes, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"probes must be an (n, 2) array of numbers: {error}") from None
    if points.ndim != 2 or points.shape[1] != 2 or not 0 < len(points) <= MAX_PROBES:
        raise InputError(
            f"probes must have the shape (n, 2), with n from 1 to {MAX_PROBES:,}, "
            f"not {points.shape}."
        )
    return points


def _start(start: Any) -> str | State:
    return start if isinstance(start, State) else choice("start", start, START_NAMES)
