"""The engines, which take time steps and evaluate a readout, and do nothing else.

Each engine has a folder here and an entry in `ENGINES`.
"""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError, require
from hydroenv.stepping.engines.protocols import Attempt, DeviceEngine, Engine, TapingEngine

if TYPE_CHECKING:
    from mpi4py import MPI

    from hydroenv.runtime.devices import Place

__all__ = ["ENGINES", "Attempt", "DeviceEngine", "Engine", "EngineChoice", "TapingEngine"]


@dataclass(frozen=True)
class Entry:
    """What is known of an engine before it is imported.

    Attributes:
        source: The engine's class, as "folder:Class" within this package.
        precisions: The precisions in which the engine can compute.
        adjoint: "transpose" if an attempt can keep a `Tape`, "tape" for a `TapingEngine`, or None.
        parallel: What can share the engine's work: threads, or the ranks of a communicator.
        needs: The name of an optional package that the engine needs, and of the extra that has it.
        spans: Whether the engine steps flows in three dimensions.
        on_device: Whether the engine is a `DeviceEngine`.
    """

    source: str
    precisions: tuple[str, ...]
    adjoint: Literal["transpose", "tape"] | None
    parallel: Literal["threads", "ranks"]
    needs: str | None = None
    spans: bool = True
    on_device: bool = False


_PRECISIONS = ("double", "single")
ENGINES = {
    "compiled": Entry(
        source="compiled:CompiledEngine",
        precisions=_PRECISIONS,
        adjoint="transpose",
        parallel="threads",
    ),
    "firedrake": Entry(
        source="firedrake:FiredrakeEngine",
        precisions=("double",),
        adjoint="tape",
        parallel="ranks",
        needs="firedrake",
        spans=False,
    ),
    "torch": Entry(
        source="torch:TorchEngine",
        precisions=_PRECISIONS,
        adjoint="transpose",
        parallel="threads",
        needs="torch",
        on_device=True,
    ),
}


@dataclass(frozen=True)
class EngineChoice:
    """The choice of an engine, with the settings under which it runs.

    Attributes:
        name: A key of `ENGINES`. The first key is the default.
        precision: "double" or "single".
        batch_size: The number of environments in the batch.
        comm: The MPI communicator whose ranks share one flow, if any.
        num_threads: The number of threads for the whole batch.
        device: The name of a PyTorch device, for an engine that is `on_device`.
    """

    name: str = next(iter(ENGINES))
    precision: str = "double"
    batch_size: int = 1
    comm: "MPI.Comm | None" = None
    num_threads: int = 1
    device: str | None = None

    def __post_init__(self) -> None:
        entry = ENGINES[choice("engine", self.name, ENGINES)]
        if choice("precision", self.precision, _PRECISIONS) not in entry.precisions:
            raise InputError(f"The {self.name} engine has precision={entry.precisions[0]!r} only.")
        if self.comm is not None and entry.parallel != "ranks":
            needed = next(name for name, other in ENGINES.items() if other.parallel == "ranks")
            raise InputError(f"comm spreads one flow across ranks, which needs engine={needed!r}.")
        if self.device is not None and not entry.on_device:
            needed = next(name for name, other in ENGINES.items() if other.on_device)
            raise InputError(
                f"The {self.name} engine takes no device: that needs engine={needed!r}."
            )

    @property
    def entry(self) -> Entry:
        """The chosen engine's entry in `ENGINES`."""
        return ENGINES[self.name]

    @property
    def on_host(self) -> "EngineChoice":
        """The choice that makes starts: this one, or the default engine in place of a device's.

        Starts are made one by one, which would leave a device idle.
        """
        return EngineChoice(precision=self.precision) if self.entry.on_device else self

    @property
    def place(self) -> "Place":
        """The device and the precision of an engine that is `on_device`."""
        from hydroenv.runtime.devices import place_of  # PyTorch is optional.

        return place_of(self.device, self.precision)

    def for_adjoint(self, kind: str, precision: str = "double") -> "EngineChoice":
        """Return the choice of an engine that has a kind of adjoint, in the given precision.

        This engine is chosen if it has that adjoint, and otherwise the first in `ENGINES` that has.
        """
        name = next(name for name in [self.name, *ENGINES] if ENGINES[name].adjoint == kind)
        if name != self.name:
            return EngineChoice(name, precision, self.batch_size)
        return replace(self, precision=precision, num_threads=1)

    def kind(self) -> Any:
        """Import the engine's class, and return it."""
        if self.entry.needs:
            require(self.entry.needs, extra=self.entry.needs)
        return resolve_name(f"{__name__}.{self.entry.source}")

    def build(self, physics: Physics, readout: Readout, base_flow: np.ndarray) -> Engine:
        """Return a new engine, which treats convection by `base_flow[node, 2]` implicitly."""
        engine_class = self.kind()
        return engine_class(physics, readout, base_flow, self)
