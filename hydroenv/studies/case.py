"""The cases of a study: each task at each level and at each point of the grid."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from hydroenv.config.config import Config
from hydroenv.config.setup import Setup
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.candidate import Candidate, no_control
from hydroenv.evaluation.departures import described, level_of
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.evaluation.protocol import evaluation_config
from hydroenv.evaluation.runs import EPISODES, TestEpisodes
from hydroenv.flows.record import DEFAULT_BUDGET
from hydroenv.flows.registry import record_of
from hydroenv.geometry.mesh import Mesh, as_mesh
from hydroenv.open_loop.fingerprint import OpaqueError, fingerprint
from hydroenv.open_loop.task_key import task_key
from hydroenv.runtime.cache import digest
from hydroenv.runtime.errors import InputError
from hydroenv.simulation.batch import Batch
from hydroenv.spec.flow import check_actuated
from hydroenv.studies.own_code import code_key

# The key holds what these settings lead to. Their values may be paths, which differ by machine.
_RESOLVED_SETTINGS = ("mesh", "start", "cost", "observation", "probes", "device")


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """One task with all its settings, on which a study runs every method.

    Attributes:
        id: The id, with its namespace and version.
        level: The level, or None for a flow without levels.
        swept: The case's point of the grid, as the columns of a row show it.
        config: The environment's keywords, for training and for evaluation.
        budget: The simulated steps that each run may use.
        episodes: The test episodes.
        departures: Each setting that differs from the task or from the protocol.
        key: A key of the task and the test episodes, which is alike on any machine.
    """

    id: str
    level: str | None
    swept: Mapping[str, object]
    config: Config
    budget: int
    episodes: TestEpisodes
    departures: Mapping[str, object]
    key: str

    @classmethod
    def of(
        cls,
        id: str,
        keywords: Mapping[str, object],
        swept: Mapping[str, object],
        budget: int | None = None,
        episode_count: int = EPISODES,
        evaluation_steps: int | None = None,
    ) -> Self:
        """Check a case, without simulating anything. None stands for the task's own value."""
        id = find_spec(id).id
        overrides = Config.from_keywords({**keywords, **swept})
        if overrides.comm is not None:
            raise InputError("A study has no keyword comm: each run has one process.")
        config = evaluation_config(id, Candidate("none", no_control), overrides)
        evaluator = Evaluator(id, config, episode_count)
        setup = evaluator.batch.setup
        check_actuated(setup.flow, "A study")

        episodes = evaluator.test_episodes(episode_count, evaluation_steps)
        departures = evaluator.departures_of(episodes)
        record = record_of(id)
        return cls(
            id=id,
            level=level_of(id, config),
            swept={name: _as_column(value) for name, value in swept.items()},
            config=_with_absolute_paths(config, setup),
            budget=budget or (record.budget if record else DEFAULT_BUDGET),
            episodes=episodes,
            departures=departures,
            key=_key_of(evaluator, departures),
        )

    @property
    def name(self) -> str:
        """The id without its namespace."""
        return self.id.rpartition("/")[2]

    @property
    def title(self) -> str:
        """The case in words, such as "Cavity-v0, easy, reynolds=5000"."""
        level = [] if self.level is None else [self.level]
        swept = [f"{name}={value}" for name, value in self.swept.items()]
        return ", ".join([self.name, *level, *swept])


def checkpoints_of(setup: Setup) -> list[Path]:
    """Return the files from which the episodes start."""
    return [start for start in setup.start if isinstance(start, Path)]


def absolute_mesh(mesh: Mesh) -> Mesh:
    """Return a mesh whose files are found from any working folder."""
    source = mesh.source.absolute() if isinstance(mesh.source, Path) else mesh.source
    tags = None if mesh.tags is None else Path(mesh.tags).absolute()
    return replace(mesh, source=source, tags=tags)


def _with_absolute_paths(config: Config, setup: Setup) -> Config:
    """Return the configuration with a `Mesh` for a mesh's file, and a `Path` for a checkpoint."""
    is_named_mesh = isinstance(config.mesh, str) and config.mesh in setup.flow.meshes
    if config.mesh is not None and not is_named_mesh:
        config = replace(config, mesh=absolute_mesh(as_mesh(config.mesh)))
    if checkpoints_of(setup):
        starts = [start.absolute() if isinstance(start, Path) else start for start in setup.start]
        config = replace(config, start=starts)
    return config


def _as_column(value: object) -> object:
    """Return a value of the grid as a number, a text or a list of those."""
    if isinstance(value, Mesh):
        return value.name if value.refine == 1 else f"{value.name} refined by {value.refine:g}"
    return os.fspath(value) if isinstance(value, os.PathLike) else described(value)


def _key_of(evaluator: Evaluator, departures: Mapping[str, object]) -> str:
    """Return a key of all that a method's result depends on, besides its budget and its seed."""
    setup = evaluator.batch.setup
    settings = {
        "departures": {
            name: value for name, value in departures.items() if name not in _RESOLVED_SETTINGS
        },
        "sensors": setup.task.sensors,
        "agents": setup.flow.agents,
        "reward_baseline": setup.task.reward_baseline,
        "perturbation": setup.config.perturbation,
        "actions": (evaluator.episode_steps, evaluator.protocol_steps),
    }
    return digest(evaluator.id, _flow_key(evaluator.batch), json.dumps(fingerprint(settings)))


def _flow_key(batch: Batch) -> str:
    """Return a key of the physics, mesh, actuators, cost and starts."""
    setup = batch.setup
    with suppress(OpaqueError):
        return task_key(setup)
    flow_without_paths = replace(setup.flow, meshes={"any": "any"})
    code = code_key([flow_without_paths, setup.config.without("mesh"), setup.start])
    checkpoints = [hashlib.sha256(path.read_bytes()).hexdigest() for path in checkpoints_of(setup)]
    return digest(batch.physics.solution_key, batch.physics.actuation_key, code, *checkpoints)
