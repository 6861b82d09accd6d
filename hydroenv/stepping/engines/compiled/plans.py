"""The plans from which kernels/interval.c steps a group of environments."""

from functools import cached_property
from threading import Lock
from typing import Literal, NamedTuple

import numpy as np

from hydroenv.fem.fields import LEVELS
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SHARE_OF_SPANWISE_RATE
from hydroenv.fem.scalars import RateLaw
from hydroenv.fem.spanwise import SpanwiseVelocity
from hydroenv.stepping.engines.compiled.binder import Binder, Kernel
from hydroenv.stepping.engines.compiled.calls import Call, Library
from hydroenv.stepping.engines.compiled.steps import (
    StepKernels,
    adjoint_calls,
    plain_calls,
    tape_size,
    taped_calls,
)
from hydroenv.stepping.engines.compiled.structs import Arguments, array_of
from hydroenv.stepping.guard import CHECK_EVERY
from hydroenv.stepping.program.step import Program

Mode = Literal["forward", "taped", "adjoint"]

_MAX_PLANS = 64  # Beyond this many, the oldest plan is dropped.
# Among the slots of the rates, the scalars' follow the crossing rate and the entering fluid's rate.
_FIRST_SCALAR_RATE = 2


class Plan(NamedTuple):
    """A C structure `plan`.

    Attributes:
        address: The structure's address.
        tape_size: The number of slots that a step saves in each block, or 0 without a tape.
        owners: The objects that own the memory of the structure, and of all that it points to.
    """

    address: int
    tape_size: int
    owners: list[object]


class Plans:
    """A plan for each mode and each set of time steps, made at first use. Threads may share it.

    Args:
        threads: The number of threads that share a forward step.
    """

    def __init__(
        self,
        physics: Physics,
        program: Program,
        base_flow: np.ndarray,
        library: Library,
        threads: int,
    ) -> None:
        self._program = program
        self._library = library
        self._threads = threads
        self._binder = Binder(physics, program.slots, library)
        self._kernels = StepKernels(program, self._binder, library, transposed=False)
        self._measure_rates = library.sequences(
            [self._rate_calls(physics, base_flow, turn) for turn in range(LEVELS)],
            threads if physics.span else 1,
            program.slots.size,
            tape_size=0,
        )
        self._layout = _layout_members(physics, program, library)
        self._plans: dict[tuple[Mode, frozenset[float]], Plan] = {}
        self._lock = Lock()

    def get(self, mode: Mode, dts: frozenset[float]) -> Plan:
        """Return the plan for lanes that have these time steps."""
        with self._lock:
            if (mode, dts) not in self._plans:
                kernels = self._transposes if mode == "adjoint" else self._kernels
                if kernels.prepare(dts):
                    self._plans.clear()  # They may hold mixed solves that are now outdated.
                elif len(self._plans) == _MAX_PLANS:
                    del self._plans[next(iter(self._plans))]
                self._plans[mode, dts] = self._new_plan(mode, kernels, dts)
            return self._plans[mode, dts]

    @cached_property
    def _transposes(self) -> StepKernels:
        return StepKernels(self._program, self._binder, self._library, transposed=True)

    def _new_plan(self, mode: Mode, kernels: StepKernels, dts: frozenset[float]) -> Plan:
        library = self._library
        size = self._program.slots.size
        steps = [kernels.step(turn, dts) for turn in range(LEVELS)]
        saved = 0 if mode == "forward" else tape_size(steps[0])
        # In the adjoint, every region adds to the slots that join the regions.
        threads = 1 if mode == "adjoint" else self._threads
        step = library.sequences([self._calls(mode, part) for part in steps], threads, size, saved)
        read = library.sequences([self._calls(mode, kernels.read[0])], 1, size, saved)
        struct = array_of(
            "plan",
            library.build,
            **self._layout,
            tape_size=saved,
            read=read.structs,
            step=step.structs,
            measure_rates=self._measure_rates.structs,
        )
        return Plan(struct.ctypes.data, saved, owners=[struct, read, step])

    def _calls(self, mode: Mode, kernels: list[Kernel]) -> list[Call]:
        if mode == "taped":
            return taped_calls(kernels, self._library)
        return adjoint_calls(kernels) if mode == "adjoint" else plain_calls(kernels)

    def _rate_calls(self, physics: Physics, base_flow: np.ndarray, turn: int) -> list[Call]:
        """Return the calls that fill the slots of the rates.

        The first slot gets the velocity's crossing rate, and the second the rate of entering
        fluid. Each scalar has one more slot. For w that gets the greatest magnitude, and for any
        other scalar the steepest slope of its buoyancy.
        """
        slots = self._program.slots
        binder = self._binder
        operations, carrier = self._program.carrier(turn)
        calls = [
            *plain_calls([binder.kernel(operation) for operation in operations]),
            binder.crossing_rates(slots.rates, carrier, base_flow),
            binder.entering_rate(slots.rates[1:], carrier, physics.any_opening, base_flow),
        ]
        for k, scalar in enumerate(physics.scalars, start=_FIRST_SCALAR_RATE):
            target = slots.rates[k : k + 1]
            present = slots.history(scalar.name, turn)[0]
            if isinstance(scalar, SpanwiseVelocity):
                calls.append(binder.largest(target, present))
            else:
                calls.append(binder.steepest_slope(target, present, scalar.buoyancy))
        return calls


def _layout_members(physics: Physics, program: Program, library: Library) -> Arguments:
    """Return the members that all plans share, which say where things are in the work array."""
    slots = program.slots
    laws = [RateLaw(1.0, takes_root=False)] * _FIRST_SCALAR_RATE
    laws += [scalar.rate_law for scalar in physics.scalars]
    rate_laws = array_of(
        "rate_law",
        library.build,
        factor=np.array([law.factor for law in laws]),
        takes_root=np.array([law.takes_root for law in laws]),
    )
    return {
        "size": slots.size,
        "blocks": library.build.blocks,
        "planes": physics.span.count,
        "segments": physics.span.segments,
        "entries": len(slots.places[0]),
        "places": np.array(slots.places, dtype=np.intc),
        "one": slots.one,
        "per_dt": slots.per_dt,
        "first_input": slots.inputs,
        "segment_inputs": len(slots.inputs) - len(physics.forcings),
        "shared_inputs": len(physics.forcings),
        "first_reading": program.readings,
        "readings": len(program.readings),
        "first_rate": slots.rates,
        "rates": len(slots.rates),
        "rate_laws": rate_laws,
        "share_of_spanwise_rate": SHARE_OF_SPANWISE_RATE,
        "check_every": CHECK_EVERY,
    }
