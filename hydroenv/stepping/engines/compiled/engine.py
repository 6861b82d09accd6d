"""The compiled engine, which hands a whole attempt at an interval to C.

A lane is one position in the processor's vector registers. It holds one environment, or one plane
of a span.
"""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil, gcd

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.runtime.compiler import vector_bytes
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.engines.compiled.calls import Library
from hydroenv.stepping.engines.compiled.plans import Mode, Plans
from hydroenv.stepping.engines.compiled.structs import Build, dtype_of
from hydroenv.stepping.engines.protocols import Attempt, Result
from hydroenv.stepping.program.step import Program

# C returns to Python after about so many values have been stepped, which takes a fraction of a
# second. Only then can Python act on a Ctrl-C.
_VALUES_PER_CALL = 50_000_000


class CompiledEngine:
    """An engine that steps up to `width` environments for the price of about one.

    Threads may share the engine.

    The size of the batch fixes the width, whatever the number of lanes that a group fills. So an
    environment always meets the same machine code, and gets the same bits. A span fills the lanes
    with its planes, and so has a width of 1.
    """

    def __init__(
        self, physics: Physics, readout: Readout, base_flow: np.ndarray, choice: EngineChoice
    ) -> None:
        build = _build_for(physics, choice)
        self.width = 1 if physics.span else build.lanes
        num_groups = ceil(choice.batch_size / self.width)
        threads_per_group = max(choice.num_threads // num_groups, 1)
        self.program = Program(physics, readout, base_flow, build.real)
        self._library = Library(build)
        self._plans = Plans(physics, self.program, base_flow, self._library, threads_per_group)

        self._layout = physics.layout
        self._values_shape = (physics.layout.size, *physics.span.shape)
        self._real = build.real
        self._num_inputs = physics.num_inputs
        self._num_readings = physics.segments * readout.size
        work_size = self.program.slots.size * build.lanes * build.blocks
        self._steps_per_call = max(_VALUES_PER_CALL // work_size, 1)
        self._idle: list[_Workspace] = []

    def attempt(self, attempt: Attempt) -> Result:
        """Step each environment of a group to its last step, or to its first breach."""
        steps = attempt.steps.tolist()
        dts = attempt.dts.tolist()
        count = len(steps)
        num_samples = max(steps) + 1
        inputs = _as_doubles(attempt.inputs, (num_samples, count, self._num_inputs))
        readings = np.zeros((num_samples, count, self._num_readings))
        starts = [self._as_values(fields.values) for fields in attempt.fields]
        ends = [np.empty(self._values_shape, self._real) for _ in steps]
        mode: Mode = "taped" if attempt.is_taped else "forward"
        plan = self._plans.get(mode, frozenset(dts))
        saved = self._library.new_slots(num_samples * plan.tape_size) if attempt.is_taped else None

        workspace = self._take_workspace()
        members = workspace.enter(steps, dts, starts, ends)
        step = 0
        while True:
            step = self._library.advance(
                workspace.work_address,
                plan.address,
                workspace.members_address,
                count,
                attempt.cfl_limit,
                inputs.ctypes.data,
                readings.ctypes.data,
                None if saved is None else saved.ctypes.data,
                step,
                step + self._steps_per_call,
            )
            steps_taken = members["steps_taken"].copy()
            running_dts = [dt for dt, end in zip(dts, steps_taken.tolist(), strict=True) if not end]
            if not running_dts:
                break
            plan = self._plans.get(mode, frozenset(running_dts))
        peak_rate = members["peak_rate"].copy()
        self._idle.append(workspace)

        fields = [Fields(values, self._layout) for values in ends]
        tape = None if saved is None else _Tape(self, saved, attempt.dts)
        return Result(fields, readings, peak_rate, steps_taken, tape)

    def pull_back(
        self,
        saved: np.ndarray,
        steps: np.ndarray,
        dts: np.ndarray,
        to_fields: Sequence[np.ndarray],
        to_readings: np.ndarray,
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Run the adjoint of an attempt, given the values that it saved: see `Tape.pull_back`."""
        count = len(steps)
        num_samples = steps.max() + 1
        to_readings = _as_doubles(to_readings, (num_samples, count, self._num_readings))
        to_inputs = np.zeros((num_samples, count, self._num_inputs))
        to_ends = [self._as_values(values) for values in to_fields]
        to_starts = [np.empty(self._values_shape, self._real) for _ in to_ends]
        # An environment joins at its last step, so C pauses there.
        pauses = {*steps.tolist(), *range(0, num_samples, self._steps_per_call)}

        workspace = self._take_workspace()
        workspace.enter(steps.tolist(), dts.tolist(), to_starts, to_ends)
        for step, pause in pairwise(sorted(pauses, reverse=True)):
            plan = self._plans.get("adjoint", frozenset(dts[steps >= step].tolist()))
            self._library.retreat(
                workspace.work_address,
                plan.address,
                workspace.members_address,
                count,
                to_inputs.ctypes.data,
                to_readings.ctypes.data,
                saved.ctypes.data,
                step,
                pause,
            )
        self._idle.append(workspace)
        return to_starts, to_inputs

    def _as_values(self, values: np.ndarray) -> np.ndarray:
        """Return the values of one environment's fields in the form in which C reads them."""
        return np.ascontiguousarray(values, self._real).reshape(self._values_shape)

    def _take_workspace(self) -> "_Workspace":
        """Return a workspace that no other thread is using."""
        try:
            return self._idle.pop()
        except IndexError:
            return _Workspace(self._library, self.program.slots.size, self.width)


class _Workspace:
    """A work array that one group after another uses, and the C structures of its members."""

    def __init__(self, library: Library, size: int, width: int) -> None:
        self._work = library.new_slots(size)
        self._members = np.zeros(width, dtype_of("member", library.build))
        self.work_address = self._work.ctypes.data
        self.members_address = self._members.ctypes.data

    def enter(
        self,
        steps: Sequence[int],
        dts: Sequence[float],
        starts: Sequence[np.ndarray],
        ends: Sequence[np.ndarray],
    ) -> np.ndarray:
        """Fill in a structure `member` for each environment of a group, and return them."""
        members = self._members[: len(steps)]
        for e, (start, end) in enumerate(zip(starts, ends, strict=True)):
            members[e] = (steps[e], dts[e], start.ctypes.data, end.ctypes.data, 0, 0.0)
        return members


class _Tape:
    """The values that an attempt saved. It implements the protocol `Tape`."""

    def __init__(self, engine: CompiledEngine, saved: np.ndarray, dts: np.ndarray) -> None:
        self._engine = engine
        self._saved = saved
        self._dts = dts
        self.nbytes = saved.nbytes

    def pull_back(
        self, steps: np.ndarray, to_fields: Sequence[np.ndarray], to_readings: np.ndarray
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the sensitivities to the first fields and to the inputs."""
        return self._engine.pull_back(self._saved, steps, self._dts, to_fields, to_readings)


def _as_doubles(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return an array in the form in which C reads it. A wrong size raises a ValueError."""
    return np.ascontiguousarray(array, float).reshape(shape)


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
