"""Run an example as it is, and keep what its environment went through."""

import contextlib
import importlib
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any
from unittest.mock import patch

import numpy as np

from docs.pictures.canvas import DOCS
from hydroenv.envs.base import FlowBase

EXAMPLES = DOCS.parent / "examples"


def example(name: str) -> ModuleType:
    """Import an example. Its folder stays on the path, as examples import each other."""
    if str(EXAMPLES) not in sys.path:
        sys.path.append(str(EXAMPLES))
    return importlib.import_module(name)


class Run:
    """The latest episode that was watched.

    Attributes:
        sim: The environment or the batch, in the state in which the example left it.
        infos: The `info` of each step.
        previous: The episode before this one, if there was one.
    """

    def __init__(self) -> None:
        self.sim: FlowBase
        self.infos: list[dict[str, Any]] = []
        self.previous: Run | None = None

    @property
    def times(self) -> np.ndarray:
        """The time after each step."""
        return np.array([np.max(info["time"]) for info in self.infos])

    def trace(self, quantity: str) -> np.ndarray:
        """Return a quantity's mean over each step, as [step] or [step, environment]."""
        return np.array([info["mean"][quantity] for info in self.infos])

    def add(self, sim: FlowBase, info: dict[str, Any]) -> None:
        """Append a step. If the time has gone back, the step begins a new episode."""
        if self.infos and np.max(info["time"]) <= np.max(self.infos[-1]["time"]):
            self.previous = Run()
            self.previous.infos = self.infos
            self.infos = []
        self.sim = sim
        self.infos.append(info)


@contextlib.contextmanager
def watching(
    kind: type[FlowBase], after_step: Callable[[Run], None] | None = None
) -> Iterator[Run]:
    """Log the steps of every `FlowEnv`, or of every `FlowVectorEnv`, that is stepped meanwhile."""
    run = Run()
    step = kind.step

    def logged_step(sim: FlowBase, action: np.ndarray) -> tuple:
        result = step(sim, action)
        run.add(sim, result[-1])
        if after_step:
            after_step(run)
        return result

    with patch.object(kind, "step", logged_step):
        yield run
