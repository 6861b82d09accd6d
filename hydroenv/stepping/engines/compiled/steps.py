"""The calls of a time step: forwards, forwards with a tape, and transposed in reverse order.

A `turn` says how far the ring of the history's levels has turned: see `Slots`. The kernels are
bound once for each turn.
"""

from collections.abc import Collection, Sequence
from itertools import accumulate

from hydroenv.fem.fields import LEVELS
from hydroenv.stepping.engines.compiled.binder import Binder, Kernel
from hydroenv.stepping.engines.compiled.calls import Call, Library
from hydroenv.stepping.engines.compiled.mixing import mixed_calls
from hydroenv.stepping.engines.compiled.structs import MIXED
from hydroenv.stepping.program.operations import Operation
from hydroenv.stepping.program.step import Program


class StepKernels:
    """The kernels of a program's step, or their transposes, in the order of the forward step.

    Attributes:
        read: For each turn, the kernels that evaluate the readout.
    """

    def __init__(
        self, program: Program, binder: Binder, library: Library, transposed: bool
    ) -> None:
        self._program = program
        self._binder = binder
        self._library = library
        self._transposed = transposed
        turns = range(LEVELS)
        self._predict = [self._kernels(program.predict(turn)) for turn in turns]
        self._correct = [self._kernels(program.correct(turn)) for turn in turns]
        self.read = [self._kernels(program.read(turn)) for turn in turns]
        # These depend on the time step, and are bound when a run first needs them.
        self._solves: dict[float, list[Call]] = {}
        self._amends: dict[float, list[list[Kernel]]] = {}
        self._mixed_solves: dict[tuple[float, ...], list[Call]] = {}

    def prepare(self, dts: Collection[float]) -> bool:
        """Factor the matrices of any new time steps, and return whether there were any."""
        new_dts = [dt for dt in dts if dt not in self._solves]
        for dt in new_dts:
            solve = self._kernels(self._program.solve(dt))
            in_order = solve[::-1] if self._transposed else solve
            self._amends[dt] = list(map(self._kernels, self._program.amend(dt)))
            self._solves[dt] = plain_calls(in_order)
        for neighbours in list(self._mixed_solves):
            if neighbours != self._neighbours(neighbours[0]):
                del self._mixed_solves[neighbours]
        return bool(new_dts)

    def step(self, turn: int, dts: Collection[float]) -> list[Kernel]:
        """Return the kernels of one step and of its readout, for lanes with these time steps."""
        kernels = [*self._predict[turn], Kernel(self._solve_calls(dts)), *self._correct[turn]]
        for dt in dts:
            kernels += self._amends[dt][turn]
        return kernels + self.read[(turn + 1) % LEVELS]

    def _solve_calls(self, dts: Collection[float]) -> list[Call]:
        """Return the calls that solve in the lanes with these time steps, and maybe in others."""
        can_mix = self._library.build.lanes >= MIXED
        calls = []
        unsolved = set(dts)
        while unsolved:
            shortest = min(unsolved)
            neighbours = self._neighbours(shortest)
            if can_mix and len(unsolved.intersection(neighbours)) > 1:
                calls += self._mixed_solve(neighbours)
                unsolved.difference_update(neighbours)
            else:
                calls += self._solves[shortest]
                unsolved.remove(shortest)
        return calls

    def _neighbours(self, shortest: float) -> tuple[float, ...]:
        """Return a time step, and the next longer ones that are factored, as many as can mix.

        The lanes with the shortest time step run longest, so the same mixed solve serves a group
        while its other lanes end. And there is at most one mixed solve for each time step.
        """
        return tuple(sorted(dt for dt in self._solves if dt >= shortest)[:MIXED])

    def _mixed_solve(self, dts: tuple[float, ...]) -> list[Call]:
        if dts not in self._mixed_solves:
            self._mixed_solves[dts] = mixed_calls(self._library, [self._solves[dt] for dt in dts])
        return self._mixed_solves[dts]

    def _kernels(self, operations: list[Operation]) -> list[Kernel]:
        return [self._binder.kernel(operation, self._transposed) for operation in operations]


def plain_calls(kernels: Sequence[Kernel]) -> list[Call]:
    """Return the calls of some kernels, one kernel after another."""
    return [call for kernel in kernels for call in kernel.calls]


def taped_calls(kernels: Sequence[Kernel], library: Library) -> list[Call]:
    """Return the calls of some kernels, with calls that first save what their transposes need."""
    calls = []
    tape_slot = 0
    for kernel in kernels:
        for slots in kernel.saves:
            save = library.bind("save", target=0, source=slots, count=len(slots))
            calls.append(save._replace(saved=tape_slot))
            tape_slot += len(slots)
        calls += kernel.calls
    return calls


def adjoint_calls(transposes: Sequence[Kernel]) -> list[Call]:
    """Return the calls of transposed kernels in reverse order, on the tape of `taped_calls`."""
    tape_slots = accumulate((tape_size([kernel]) for kernel in transposes), initial=0)
    placed = list(zip(transposes, tape_slots, strict=False))
    calls = []
    for kernel, tape_slot in reversed(placed):
        calls += [call._replace(saved=tape_slot if kernel.saves else 0) for call in kernel.calls]
    return calls


def tape_size(kernels: Sequence[Kernel]) -> int:
    """Return the number of slots that some kernels save."""
    return sum(len(slots) for kernel in kernels for slots in kernel.saves)
