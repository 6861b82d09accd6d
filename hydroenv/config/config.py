"""The one configuration of an environment.

Checkpoints, recordings and policies store it as JSON. The command has a flag for each setting that
has a `help`, and a run's record keeps those flags. So a new setting is one line here, and the
place in `setup.py` that honours it.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.config.episode import as_perturbation, as_reynolds
from hydroenv.geometry.mesh import Mesh, MeshSource
from hydroenv.geometry.mesh import to_json as mesh_to_json
from hydroenv.runtime.checks import count, flag, number
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import Declaration, name_of
from hydroenv.runtime.plain import as_plain
from hydroenv.runtime.ranks import Communicator
from hydroenv.spec.agents import Agents
from hydroenv.starts.catalogue import Start
from hydroenv.tasks.costs import CostSource

Numbers = float | Sequence[float]
Names = str | Sequence[str]
MeshChoice = MeshSource | Mapping[str, object]
"""The name of one of the flow's meshes, another mesh, or a `Mesh` as JSON has it."""
SensorChoice = str | Mapping[str, ArrayLike]
"""A sensor's name, or a dictionary from sensors to their own probes."""
Observation = SensorChoice | Sequence[SensorChoice]
Probes = np.ndarray | Sequence[Sequence[float]]
StartChoice = Start | os.PathLike[str] | Sequence[Start | os.PathLike[str]]
CostChoice = CostSource | str
"""A cost. A file holds only the name of a function, which is never imported."""

# They say where an environment runs, so no stored file is tied to them.
_NEVER_STORED = ("device", "comm")


def _setting(
    help: str | None = None,
    check: Callable[[str, object], object] | None = None,
    metavar: str | None = None,
) -> Any:
    """Declare a setting, with the help of its flag, and any check that needs no flow."""
    return field(default=None, metadata={"help": help, "check": check, "metavar": metavar})


def _one_or_several_reynolds(name: str, value: object) -> Numbers:
    listed = as_reynolds(value)
    return list(listed) if np.ndim(np.asarray(value, dtype=object)) else listed[0]


_weight = partial(number, or_zero=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class Config(Declaration):
    """An environment's keywords, as docs/environments.md describes them.

    A setting that is None takes the flow's default.

    Attributes:
        flow_keywords: The keywords that only the flow's function knows, such as `level`.
    """

    reynolds: Numbers | None = _setting(
        "the Reynolds number, or several to draw from", _one_or_several_reynolds
    )
    mesh: MeshChoice | None = _setting("coarse, medium, fine, or a file")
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
        "the size of a disturbance of the start", lambda _, size: as_perturbation(size)
    )
    cost: CostChoice | None = _setting("weights, as in: drag=1 power=1; or MODULE:FUNCTION")
    quantities: Names | None = _setting("to report too, such as: torque power", metavar="NAME")
    lift_weight: float | None = _setting("the weight of |lift| in the cost", _weight)
    control_weight: float | None = _setting(
        "the weight of the squared control in the cost", _weight
    )
    num_threads: int | None = _setting("threads that share a batch, or a large mesh", count)
    agents: Agents | Mapping[str, object] | None = _setting()
    comm: Communicator | None = _setting()
    render_mode: str | None = _setting()
    render_options: Mapping[str, object] | None = _setting()
    flow_keywords: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Self:
        """Check and sort the keywords of `gymnasium.make`."""
        settings = {}
        for name, setting in SETTINGS.items():
            value = keywords.get(name)
            check = setting.metadata["check"]
            settings[name] = check(name, value) if check and value is not None else value
        flow_keywords = {name: value for name, value in keywords.items() if name not in SETTINGS}
        return cls(**settings, flow_keywords=flow_keywords)

    def to_keywords(self) -> dict[str, Any]:
        """Return the keywords that are set, for `gymnasium.make`."""
        keywords = {name: getattr(self, name) for name in SETTINGS} | dict(self.flow_keywords)
        return {name: value for name, value in keywords.items() if value is not None}

    @classmethod
    def from_json(cls, entries: Mapping[str, object]) -> Self:
        """Read what `to_json` gave. Nothing in it can name code to run."""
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
        """Return this configuration, with every setting of `changes` in place of its own."""
        kept = self
        if changes.cost is not None:  # A new cost takes the place of its shorthands too.
            kept = replace(self, lift_weight=None, control_weight=None)
        return Config.from_keywords(kept.to_keywords() | changes.to_keywords())

    def without(self, *names: str) -> "Config":
        """Return this configuration, with the defaults for some keywords."""
        keywords = self.to_keywords()
        return Config.from_keywords(
            {name: keywords[name] for name in keywords if name not in names}
        )

    def also_reporting(self, quantity: str) -> Self:
        """Return this configuration, with one more of the `quantities` in `info`."""
        reported = [] if self.quantities is None else np.ravel(self.quantities).tolist()
        return replace(self, quantities=[*reported, quantity])


SETTINGS = {setting.name: setting for setting in fields(Config) if setting.metadata}
"""The keywords that every environment has."""
