"""The benchmark's tasks, and the results that are stored for them in benchmarks/results/."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hydroenv.config.config import Config
from hydroenv.config.setup import Setup
from hydroenv.envs.registry import find_spec
from hydroenv.flows.levels import LEVELS
from hydroenv.flows.record import TaskRecord
from hydroenv.flows.registry import NAMESPACE, RECORDS, record_of
from hydroenv.open_loop.task_key import setup_of, task_key
from hydroenv.runtime.checks import choice
from hydroenv.runtime.files import replacing

FOLDER = Path(__file__).with_name("results")
TRAININGS_FOLDER = Path(__file__).with_name("trainings")
SHIPPED_ON_FINER_MESH = "shipped-finer"
CONTROLLERS = ("none", "open-loop", "classical", "shipped", SHIPPED_ON_FINER_MESH)
FINER_MESH = "medium"

Result = Mapping[str, Any]
"""One controller's stored figures on one task. If there is no such controller, it has no score."""


@dataclass(frozen=True, eq=False)
class Task:
    """A built-in id at one level."""

    record: TaskRecord
    level: str

    @property
    def id(self) -> str:
        """The id, with its namespace and version."""
        return f"{NAMESPACE}/{self.record.id}"

    @property
    def name(self) -> str:
        """The name in commands and on the page, such as "Cavity" or "Cavity@hard"."""
        name = find_spec(self.id).name
        return name if self.level == "easy" else f"{name}@{self.level}"

    @property
    def file_stem(self) -> str:
        """The start of the names of the task's files."""
        return f"{self.record.id}-{self.level}"

    @cached_property
    def setup(self) -> Setup:
        """The task's resolved settings."""
        return setup_of(self.id, Config.from_keywords({"level": self.level}))

    @cached_property
    def key(self) -> str:
        """A key that changes with the task's physics, mesh, actuators, cost or starts."""
        return task_key(self.setup)

    @property
    def lowers_drag(self) -> bool:
        """Whether the drag is a term of the task's cost."""
        cost = self.setup.task.cost
        return isinstance(cost, Mapping) and "drag" in cost

    def path_of(self, controller: str) -> Path:
        """Return the path of a controller's result."""
        return FOLDER / f"{self.file_stem}-{controller}.json"


def tasks_named(names: Sequence[str]) -> list[Task]:
    """Return the tasks for names such as "Cavity@hard", or without names every id's default."""
    tasks = []
    for name in names or [record.id for record in RECORDS]:
        id, _, level = name.partition("@")
        tasks.append(Task(record_of(find_spec(id).id), choice("level", level or "easy", LEVELS)))
    return tasks


def results_of(task: Task) -> dict[str, Result]:
    """Return a task's stored results, by the controller's name."""
    results = {controller: read(task.path_of(controller)) for controller in CONTROLLERS}
    return {controller: result for controller, result in results.items() if result is not None}


def read(path: Path) -> Result | None:
    """Return the contents of a JSON file, or None if there is no such file."""
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None


def write(path: Path, entries: Mapping[str, object]) -> None:
    """Write a JSON file at one stroke, with a line for each entry."""
    lines = [f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())
