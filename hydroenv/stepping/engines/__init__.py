"""Engines only take steps of the scheme, and read. Each has a folder, and a line in `ENGINES`."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError, require
from hydroenv.stepping.engines.protocols import Engine, TapingEngine, TransposableEngine

__all__ = ["ENGINES", "Engine", "EngineChoice", "TapingEngine", "TransposableEngine"]


@dataclass(frozen=True)
class Entry:
    """What is known of an engine before it is imported.

    Attributes:
        adjoint: Whether it is a `TransposableEngine`, a `TapingEngine`, or neither.
        parallel: What can share its work: threads, or the ranks of a communicator.
        needs: An optional package, and the extra that has it.
    """

    source: str
    precisions: tuple[str, ...]
    adjoint: Literal["transpose", "tape"] | None
    parallel: Literal["threads", "ranks"]
    needs: str | None = None


ENGINES = {
    "compiled": Entry("compiled:CompiledEngine", ("double", "single"), "transpose", "threads"),
    "firedrake": Entry("firedrake:FiredrakeEngine", ("double",), "tape", "ranks", "firedrake"),
}


@dataclass(frozen=True)
class EngineChoice:
    """An engine, and how it is to run."""

    name: str = next(iter(ENGINES))
    precision: str = "double"
    batch_size: int = 1
    comm: Any = None
    num_threads: int = 1

    def __post_init__(self) -> None:
        entry = ENGINES[choice("engine", self.name, ENGINES)]
        if choice("precision", self.precision, ["double", "single"]) not in entry.precisions:
            raise InputError(f"The {self.name} engine has precision={entry.precisions[0]!r} only.")
        if self.comm is not None and entry.parallel != "ranks":
            able = next(name for name, other in ENGINES.items() if other.parallel == "ranks")
            raise InputError(f"comm spreads one flow across ranks, which needs engine={able!r}.")

    @property
    def entry(self) -> Entry:
        return ENGINES[self.name]

    def for_adjoint(self, kind: str, precision: str = "double") -> "EngineChoice":
        """This engine in some precision if it has that kind of adjoint, or the first that has."""
        name = next(name for name in [self.name, *ENGINES] if ENGINES[name].adjoint == kind)
        return EngineChoice(
            name, precision, self.batch_size, self.comm if name == self.name else None
        )

    def build(self, physics: Physics, readout: Readout, wind: np.ndarray) -> Engine:
        if self.entry.needs:
            require(self.entry.needs, extra=self.entry.needs)
        return resolve_name(f"{__name__}.{self.entry.source}")(physics, readout, wind, self)
