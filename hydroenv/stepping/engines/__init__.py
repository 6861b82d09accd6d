"""Engines only take steps of the scheme, and read. Each has a folder, and a line in `ENGINES`."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError, require
from hydroenv.stepping.engines.protocols import (
    DeviceEngine,
    Engine,
    TapingEngine,
    TransposableEngine,
)

if TYPE_CHECKING:
    from hydroenv.runtime.devices import Place

__all__ = [
    "ENGINES",
    "DeviceEngine",
    "Engine",
    "EngineChoice",
    "TapingEngine",
    "TransposableEngine",
]


@dataclass(frozen=True)
class Entry:
    """What is known of an engine before it is imported.

    Attributes:
        adjoint: Whether it is a `TransposableEngine`, a `TapingEngine`, or neither.
        parallel: What can share its work: threads, or the ranks of a communicator.
        needs: An optional package, and the extra that has it.
        spans: Whether it steps flows in three dimensions.
        on_device: Whether it is a `DeviceEngine`.
    """

    source: str
    precisions: tuple[str, ...]
    adjoint: Literal["transpose", "tape"] | None
    parallel: Literal["threads", "ranks"]
    needs: str | None = None
    spans: bool = True
    on_device: bool = False


_BOTH = "double", "single"
ENGINES = {
    "compiled": Entry("compiled:CompiledEngine", _BOTH, "transpose", "threads"),
    "firedrake": Entry(
        "firedrake:FiredrakeEngine", ("double",), "tape", "ranks", "firedrake", spans=False
    ),
    "torch": Entry("torch:TorchEngine", _BOTH, "transpose", "threads", "torch", on_device=True),
}


@dataclass(frozen=True)
class EngineChoice:
    """An engine, and how it is to run."""

    name: str = next(iter(ENGINES))
    precision: str = "double"
    batch_size: int = 1
    comm: Any = None
    num_threads: int = 1
    device: str | None = None

    def __post_init__(self) -> None:
        entry = ENGINES[choice("engine", self.name, ENGINES)]
        if choice("precision", self.precision, _BOTH) not in entry.precisions:
            raise InputError(f"The {self.name} engine has precision={entry.precisions[0]!r} only.")
        if self.comm is not None and entry.parallel != "ranks":
            able = next(name for name, other in ENGINES.items() if other.parallel == "ranks")
            raise InputError(f"comm spreads one flow across ranks, which needs engine={able!r}.")
        if self.device is not None and not entry.on_device:
            able = next(name for name, other in ENGINES.items() if other.on_device)
            raise InputError(f"The {self.name} engine takes no device: that needs engine={able!r}.")

    @property
    def entry(self) -> Entry:
        return ENGINES[self.name]

    @property
    def on_host(self) -> "EngineChoice":
        """The one for starts. They are made one by one, which would leave a device idle."""
        return EngineChoice(precision=self.precision) if self.entry.on_device else self

    @property
    def place(self) -> "Place":
        """The device and the precision of an engine that is `on_device`."""
        from hydroenv.runtime.devices import place_of  # PyTorch is optional.

        return place_of(self.device, self.precision)

    def for_adjoint(self, kind: str, precision: str = "double") -> "EngineChoice":
        """This engine in some precision if it has that kind of adjoint, or the first that has."""
        name = next(name for name in [self.name, *ENGINES] if ENGINES[name].adjoint == kind)
        if name != self.name:
            return EngineChoice(name, precision, self.batch_size)
        return replace(self, precision=precision, num_threads=1)

    def kind(self) -> Any:
        """The engine's class."""
        if self.entry.needs:
            require(self.entry.needs, extra=self.entry.needs)
        return resolve_name(f"{__name__}.{self.entry.source}")

    def build(self, physics: Physics, readout: Readout, base_flow: np.ndarray) -> Engine:
        return self.kind()(physics, readout, base_flow, self)
