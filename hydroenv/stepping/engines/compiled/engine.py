"""Running the program's kernels: forwards, and for the adjoint transposed and in reverse order.

A `turn` says how far the ring of the history's levels has turned: see `Slots`. The kernels are
bound once for each turn.
"""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import pairwise
from math import ceil, gcd
from threading import Lock
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.fields import LEVELS, Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.fem.spanwise import SpanwiseVelocity
from hydroenv.runtime.compiler import vector_bytes
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.engines.compiled.lanes import Environments, OneSpan
from hydroenv.stepping.engines.compiled.library import Call, Kernel, Library
from hydroenv.stepping.engines.compiled.structs import Build
from hydroenv.stepping.program.operations import Operation
from hydroenv.stepping.program.step import Program

# The number of call tables that a workspace caches. Each is for one turn and one set of time steps.
_CACHED_STEPS = 48
# Among the slots of the rates, the scalars' follow the crossing rate and the entering fluid's rate.
_FIRST_SCALAR_RATE = 2


class CompiledEngine:
    """An engine that steps up to `width` environments for the price of about one.

    Threads may share the engine.

    The size of the batch fixes the width, whatever the number of lanes that a run fills. So an
    environment always meets the same machine code, and gets the same bits. A span fills the lanes
    with its planes, and so has a width of 1.

    Attributes:
        threads: The number of threads that share the step of one group of environments.
        read: For each turn, the kernels that evaluate the readout.
        measure_rates: For each turn, the calls that measure the rates that the guard watches.
        idle: The workspaces that no run is using.
    """

    def __init__(
        self, physics: Physics, readout: Readout, base_flow: np.ndarray, choice: EngineChoice
    ) -> None:
        build = _build_for(physics, choice)
        self.width = 1 if physics.span else build.lanes
        num_groups = ceil(choice.batch_size / self.width)
        self.threads = max(choice.num_threads // num_groups, 1)
        self.physics = physics
        self.program = Program(physics, readout, base_flow, build.real)
        self.library = Library(physics, self.program.slots, build)

        turns = range(LEVELS)
        self._predict = [self._kernels(self.program.predict(turn)) for turn in turns]
        self._correct = [self._kernels(self.program.correct(turn)) for turn in turns]
        self.read = [self._kernels(self.program.read(turn)) for turn in turns]
        self.measure_rates = [self._rate_calls(base_flow, turn) for turn in turns]
        # These kernels depend on the time step, and are bound when a run first needs them.
        self._solves: dict[float, list[Kernel]] = {}
        self._amends: dict[float, list[list[Kernel]]] = {}
        self.idle: list[Workspace] = []
        self._lock = Lock()

    def begin(self, fields: Sequence[Fields], dt: ArrayLike) -> "CompiledRun":
        """Load some environments, with one time step for all or one for each."""
        return CompiledRun(self, self._workspace_for(dt), fields, dt)

    def begin_taped(self, fields: Sequence[Fields], dt: float) -> "TapedRun":
        """Load some environments that share a time step, and return a run with an adjoint."""
        return TapedRun(self, self._workspace_for(dt), fields, dt)

    def step_kernels(self, turn: int, dts: Collection[float]) -> list[Kernel]:
        """Return the kernels of one step and of its readout, with a solve for each time step."""
        kernels = list(self._predict[turn])
        for dt in dts:
            kernels += self._solves[dt]
        kernels += self._correct[turn]
        for dt in dts:
            kernels += self._amends[dt][turn]
        return kernels + self.read[(turn + 1) % LEVELS]

    def _workspace_for(self, dt: ArrayLike) -> "Workspace":
        """Bind the kernels of any new time steps, and return a workspace that is free."""
        with self._lock:
            for new_dt in set(np.ravel(dt).tolist()) - set(self._solves):
                self._amends[new_dt] = list(map(self._kernels, self.program.amend(new_dt)))
                self._solves[new_dt] = self._kernels(self.program.solve(new_dt))
            return self.idle.pop() if self.idle else Workspace(self)

    def _rate_calls(self, base_flow: np.ndarray, turn: int) -> list[Call]:
        """Return the calls that fill the slots of the rates.

        The first slot gets the velocity's crossing rate, and the second the rate of entering
        fluid. Each scalar has one more slot. For w that gets the greatest magnitude, and for any
        other scalar the steepest slope of its buoyancy.
        """
        slots = self.program.slots
        library = self.library
        operations, carrier = self.program.carrier(turn)
        calls = [
            *_forward_calls(self._kernels(operations)),
            library.crossing_rates(slots.rates, carrier, base_flow),
            library.entering_rate(slots.rates[1:], carrier, self.physics.any_opening, base_flow),
        ]
        for k, scalar in enumerate(self.physics.scalars, start=_FIRST_SCALAR_RATE):
            target = slots.rates[k : k + 1]
            present = slots.history(scalar.name, turn)[0]
            if isinstance(scalar, SpanwiseVelocity):
                calls.append(library.largest(target, present))
            else:
                calls.append(library.steepest_slope(target, present, scalar.buoyancy))
        return calls

    def _kernels(self, operations: list[Operation]) -> list[Kernel]:
        return [self.library.kernel(operation) for operation in operations]


class _Stretch(NamedTuple):
    """Consecutive kernels, of which only the first may be nonlinear.

    Attributes:
        saves: The slots that must be saved before the stretch runs, for its adjoint.
        forward: A function that runs the kernels.
        adjoint: A function that runs their transposes in reverse order, given the saved values.
    """

    saves: Sequence[range]
    forward: Callable[..., object]
    adjoint: Callable[..., object]


class Workspace:
    """A work array that one run after another uses, with the functions that act on it.

    Attributes:
        measure_rates: For each turn, a function that measures the rates.
        read: A function that evaluates the readout before the first step.
        step: Given a turn and a set of time steps, returns a function that takes one step.
        taped_read, taped_step: The kernels of `read` and `step`, as stretches with an adjoint.
    """

    def __init__(self, engine: CompiledEngine) -> None:
        library = engine.library
        physics = engine.physics
        lanes_class = OneSpan if physics.span else Environments
        self.lanes = lanes_class(library, engine.program.slots, physics)
        self.work = self.lanes.work
        rate_threads = engine.threads if physics.span else 1
        self.measure_rates = [
            library.runner(self.work, calls, rate_threads) for calls in engine.measure_rates
        ]

        @lru_cache(maxsize=_CACHED_STEPS)
        def step(turn: int, dts: frozenset[float]) -> Callable[[], object]:
            calls = _forward_calls(engine.step_kernels(turn, dts))
            return library.runner(self.work, calls, engine.threads)

        @lru_cache(maxsize=_CACHED_STEPS)
        def taped_step(turn: int, dts: frozenset[float]) -> list[_Stretch]:
            return _stretches(engine.step_kernels(turn, dts), library, self.work)

        self.read = library.runner(self.work, _forward_calls(engine.read[0]))
        self.step = step
        self.taped_read = _stretches(engine.read[0], library, self.work)
        self.taped_step = taped_step


class CompiledRun:
    """A group of environments in a work array. It implements the protocol `Run`."""

    def __init__(
        self, engine: CompiledEngine, workspace: Workspace, fields: Sequence[Fields], dt: ArrayLike
    ) -> None:
        self._engine = engine
        self._workspace = workspace
        self._lanes = workspace.lanes
        self._slots = engine.program.slots
        self._reading_slots = engine.program.readings
        self._turn = 0
        self._dts = np.broadcast_to(dt, len(fields))
        self._dts_in_use = frozenset(self._dts.tolist())
        self._is_running = np.ones(len(fields), bool)
        self._lanes.load([f.values for f in fields], self._dts, self._turn)

    def read(self) -> np.ndarray:
        """Return [environment, reading] the readout of the fields that were loaded."""
        self._workspace.read()
        return self._lanes.get_readings(self._reading_slots)

    def advance(self, inputs: np.ndarray) -> np.ndarray:
        """Take one time step that ends at `inputs[environment, input]`, and return the readings."""
        self._lanes.put_inputs(self._slots.inputs, inputs)
        self._step()
        self._turn = (self._turn + 1) % LEVELS
        return self._lanes.get_readings(self._reading_slots)

    def crossing_rates(self) -> np.ndarray:
        """Return [environment] `Physics.rate`."""
        physics = self._engine.physics
        self._workspace.measure_rates[self._turn]()
        rates = self._lanes.greatest(self._slots.rates).T
        for k, scalar in enumerate(physics.scalars, start=_FIRST_SCALAR_RATE):
            rates[k] = scalar.rate_at(rates[k])
        return physics.span.overall_rate(rates)

    def finish(self, which: np.ndarray) -> list[Fields]:
        """Return the fields of the environments with the indices `which`, and end their run."""
        return [Fields(values, self._engine.physics.layout) for values in self._unload(which)]

    def _step(self) -> None:
        self._workspace.step(self._turn, self._dts_in_use)()

    def _unload(self, which: np.ndarray) -> list[np.ndarray]:
        """Return some environments' values, and free the workspace if no other is running."""
        arrays = self._lanes.store(which, self._turn)
        self._is_running[which] = False
        self._dts_in_use = frozenset(self._dts[self._is_running].tolist())
        if not self._is_running.any():
            self._engine.idle.append(self._workspace)
        return arrays


class TapedRun(CompiledRun):
    """A run that saves the arguments of each nonlinear operation, for the adjoint.

    All of its environments have the same time step.
    """

    def __init__(
        self, engine: CompiledEngine, workspace: Workspace, fields: Sequence[Fields], dt: float
    ) -> None:
        super().__init__(engine, workspace, fields, dt)
        self._tape: list[np.ndarray] = []

    def read(self) -> np.ndarray:
        """Return [environment, reading] the readout of the fields that were loaded."""
        self._run_forwards(self._workspace.taped_read)
        return self._lanes.get_readings(self._reading_slots)

    def pull_back(
        self, to_fields: np.ndarray, to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the sensitivities to the first fields and to the inputs, and end the run.

        The protocol `TapedRun` gives the shapes.
        """
        # From here on, the work array holds sensitivities in place of values.
        work = self._workspace.work
        work[:] = 0
        self._lanes.load(list(to_fields), self._dts, self._turn)
        input_slots = self._slots.inputs
        to_inputs = []
        for to_step_readings in reversed(to_readings[1:]):
            self._turn = (self._turn - 1) % LEVELS
            work[:, input_slots.start : input_slots.stop] = 0
            stretches = self._workspace.taped_step(self._turn, self._dts_in_use)
            self._run_backwards(stretches, to_step_readings)
            to_inputs.append(self._lanes.get_inputs(input_slots))
        self._run_backwards(self._workspace.taped_read, to_readings[0])
        to_first_fields = self._unload(np.arange(len(to_fields)))
        return to_first_fields, np.array(to_inputs[::-1])

    def _step(self) -> None:
        self._run_forwards(self._workspace.taped_step(self._turn, self._dts_in_use))

    def _run_forwards(self, stretches: list[_Stretch]) -> None:
        work = self._workspace.work
        for stretch in stretches:
            if stretch.saves:
                saved = self._engine.library.new_slots(sum(map(len, stretch.saves)))
                parts = [work[:, slots.start : slots.stop] for slots in stretch.saves]
                np.concatenate(parts, axis=1, out=saved)
                self._tape.append(saved)
            stretch.forward()

    def _run_backwards(self, stretches: list[_Stretch], to_readings: np.ndarray) -> None:
        self._lanes.put_readings(self._reading_slots, to_readings)
        for stretch in reversed(stretches):
            stretch.adjoint(self._tape.pop() if stretch.saves else None)


def _build_for(physics: Physics, choice: EngineChoice) -> Build:
    """Divide the processor's vectors between lanes and cells."""
    real = np.dtype(choice.precision)
    reals_in_vector = vector_bytes() // real.itemsize
    if physics.span:
        planes = physics.span.count
        lanes = gcd(planes, reals_in_vector)
        return Build(real, lanes, reals_in_vector // lanes, blocks=planes // lanes, spans=True)
    next_power_of_two = 1 << (choice.batch_size - 1).bit_length()
    lanes = min(reals_in_vector, next_power_of_two)
    return Build(real, lanes, reals_in_vector // lanes)


def _stretches(kernels: list[Kernel], library: Library, work: np.ndarray) -> list[_Stretch]:
    """Cut a list of kernels into stretches, with a cut before each nonlinear kernel.

    A stretch runs on one thread, because in the adjoint every region adds to the slots that join
    the regions.
    """
    starts = [i for i, kernel in enumerate(kernels) if i == 0 or kernel.saves]
    stretches = []
    for start, end in pairwise([*starts, len(kernels)]):
        part = kernels[start:end]
        saves = part[0].saves
        forward = library.runner(work, _forward_calls(part))
        adjoint = library.runner(work, _adjoint_calls(part), num_saved=sum(map(len, saves)))
        stretches.append(_Stretch(saves, forward, adjoint))
    return stretches


def _forward_calls(kernels: list[Kernel]) -> list[Call]:
    return [call for kernel in kernels for call in kernel.forward]


def _adjoint_calls(kernels: list[Kernel]) -> list[Call]:
    return [call for kernel in reversed(kernels) for call in kernel.adjoint]
