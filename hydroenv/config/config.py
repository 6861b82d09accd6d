"""The configuration of an environment.

Checkpoints, recordings and policies store the configuration as JSON. The command line has a flag
for each setting that has a `help`, and a run record keeps those flags. So a new setting needs one
line here, and the code in `setup.py` that applies it.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.config.episode import as_reynolds
from hydroenv.geometry.mesh import Mesh, MeshSource
from hydroenv.geometry.mesh import to_json as mesh_to_json
from hydroenv.runtime.checks import choice, count, flag, number
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import Declaration, name_of
from hydroenv.runtime.plain import as_plain
from hydroenv.runtime.ranks import Communicator
from hydroenv.spec.agents import Agents
from hydroenv.starts.catalogue import Start
from hydroenv.tasks.costs import CostSource
from hydroenv.tasks.task import REWARD_BASELINES

Numbers = float | Sequence[float]
Names = str | Sequence[str]
MeshChoice = MeshSource | Mapping[str, object]
"""The name of one of the flow's meshes, any other mesh, or the JSON form of a `Mesh`."""
SensorChoice = str | Mapping[str, ArrayLike]
"""A sensor's name, or a dictionary from sensors to their own probes."""
Observation = SensorChoice | Sequence[SensorChoice]
Probes = np.ndarray | Sequence[Sequence[float]]
StartChoice = Start | os.PathLike[str] | Sequence[Start | os.PathLike[str]]
CostChoice = CostSource | str
"""A cost. For a function, a stored file holds only its name, which is never imported."""

# These settings say where an environment runs, and a stored file must not depend on that.
_NEVER_STORED = ("device", "comm")


def _setting(
    help: str | None = None,
    check: Callable[[str, object], object] | None = None,
    metavar: str | None = None,
) -> Any:
    """Return the dataclass field of a setting, with a default of None.

    Args:
        help: The help of the setting's flag. A setting without a help has no flag.
        check: A check that needs no flow. It takes the setting's name and value, and returns the
            value to keep.
        metavar: The name of the flag's value in the help.
    """
    return field(default=None, metadata={"help": help, "check": check, "metavar": metavar})


def _check_reynolds(name: str, value: object) -> Numbers:
    """Return one Reynolds number for a scalar, and a list for a sequence of any length."""
    numbers = as_reynolds(value)
    is_sequence = np.asarray(value, dtype=object).ndim > 0
    return list(numbers) if is_sequence else numbers[0]


_check_weight = partial(number, or_zero=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class Config(Declaration):
    """An environment's keywords, as docs/environments.md describes them.

    A setting that is None takes the flow's default.

    Attributes:
        flow_keywords: The keywords that only the flow's function knows, such as `level`.
    """

    reynolds: Numbers | None = _setting(
        "the Reynolds number, or several to draw from", _check_reynolds
    )
    mesh: MeshChoice | None = _setting("coarse, medium, fine, or a file")
    refine: float | None = _setting("the factor by which the mesh's cells shrink", number)
    engine: str | None = _setting("compiled, firedrake or torch")
    device: str | None = _setting(
        "PyTorch's, such as cuda; it chooses the torch engine", lambda _, device: str(device)
    )
    precision: str | None = _setting("double or single")
    action_interval: float | None = _setting("simulated time per action", number)
    max_dt: float | None = _setting("a cap on the time step", number)
    max_substeps: int | None = _setting("the guard's budget per action", count)
    observation: Observation | None = _setting("such as: control velocity", metavar="SENSOR")
    probes: Probes | None = _setting("a file with the sensors' x, y and any z", metavar="CSV")
    actuator_limit: Numbers | None = _setting("one for all actuators, or one for each")
    actuator_lag: Numbers | None = _setting("one for all actuators, or one for each")
    start: StartChoice | None = _setting("developed, attractor, steady, rest, or a checkpoint")
    spin_up: bool | None = _setting("never compute the developed flow", flag)
    perturbation: float | None = _setting(
        "the size of a disturbance of the start", partial(number, or_zero=True)
    )
    cost: CostChoice | None = _setting("weights, as in: drag=1 power=1; or MODULE:FUNCTION")
    quantities: Names | None = _setting("to report too, such as: torque power", metavar="NAME")
    lift_weight: float | None = _setting("the weight of |lift| in the cost", _check_weight)
    control_weight: float | None = _setting(
        "the weight of the squared control in the cost", _check_weight
    )
    reward_baseline: str | None = _setting(
        "episode (the default), or flow: the mean over all attractors, without disturbances",
        lambda name, value: choice(name, value, REWARD_BASELINES),
    )
    num_threads: int | None = _setting("threads that share a batch, or a large mesh", count)
    agents: Agents | Mapping[str, object] | None = _setting()
    comm: Communicator | None = _setting()
    render_mode: str | None = _setting()
    render_options: Mapping[str, object] | None = _setting()
    flow_keywords: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Return the configuration for the keywords of `gymnasium.make`.

        Settings are checked as far as that needs no flow. Other keywords become `flow_keywords`.
        """
        settings = {}
        for name, setting in SETTINGS.items():
            value = keywords.get(name)
            check = setting.metadata["check"]
            if check and value is not None:
                value = check(name, value)
            settings[name] = value
        flow_keywords = {name: value for name, value in keywords.items() if name not in SETTINGS}
        return cls(**settings, flow_keywords=flow_keywords)

    def to_keywords(self) -> dict[str, Any]:
        """Return the keywords that are set, for `gymnasium.make`."""
        keywords = {name: getattr(self, name) for name in SETTINGS} | dict(self.flow_keywords)
        return {name: value for name, value in keywords.items() if value is not None}

    @classmethod
    def from_json(cls, entries: Mapping[str, object]) -> Self:
        """Return the configuration that `to_json` wrote. No entry can name code to run."""
        if "flow" in entries:
            raise InputError("it tries to choose the flow itself")
        return cls.from_keywords(entries)

    def to_json(self) -> dict[str, Any]:
        """Return the keywords that are set, as values that JSON can hold."""
        entries = {name: as_plain(value) for name, value in self.to_keywords().items()}
        if isinstance(self.mesh, Mesh):
            entries["mesh"] = mesh_to_json(self.mesh)
        if callable(self.cost):
            entries["cost"] = name_of(self.cost)
        if isinstance(self.agents, Agents):
            entries["agents"] = asdict(self.agents)
        return {name: value for name, value in entries.items() if name not in _NEVER_STORED}

    def overridden_by(self, changes: "Config") -> "Config":
        """Return a copy in which every keyword that `changes` sets has the value from there."""
        base = self
        if changes.cost is not None:  # A new cost also replaces the shorthands for its weights.
            base = self.without("lift_weight", "control_weight")
            if base.flow_keywords.get("power_weight"):
                base = base.without("power_weight")
        return Config.from_keywords(base.to_keywords() | changes.to_keywords())

    def without(self, *names: str) -> "Config":
        """Return a copy in which the named keywords are unset, and so take their defaults."""
        remaining = {name: value for name, value in self.to_keywords().items() if name not in names}
        return Config.from_keywords(remaining)

    def also_reporting(self, quantity: str) -> Self:
        """Return a copy that adds one quantity to those that `info` reports."""
        reported = [] if self.quantities is None else np.ravel(self.quantities).tolist()
        return replace(self, quantities=[*reported, quantity])


SETTINGS = {setting.name: setting for setting in fields(Config) if setting.metadata}
"""The keywords that every environment has."""
