"""Calls of the C kernels, and the tables in which C finds them."""

import ctypes
from collections.abc import Sequence
from itertools import groupby
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hydroenv.runtime.compiler import load_library
from hydroenv.stepping.engines.compiled.structs import (
    KERNELS,
    Arguments,
    Build,
    Member,
    array_of,
    header,
)

SOURCES = Path(__file__).with_name("kernels")
_ALIGNMENT = 64  # In bytes, for the widest vector instructions.

Stages = list[list[Arguments]]
"""The arguments of one operation's calls, by stage. The calls of a stage may run concurrently."""


class Call(NamedTuple):
    """One call of a C kernel.

    Attributes:
        name: The kernel's name.
        arguments: The members of the structure that the kernel takes.
        struct: That structure. It points into the arrays among the arguments.
        overlap: The number of calls just before this one that may still be running when it starts.
        blocks: The blocks of the work array on which the call is made. None means each block. An
            empty tuple means that one call acts across all blocks.
        saved: The slot of a step's tape at which the values that belong to the call begin.
    """

    name: str
    arguments: Arguments
    struct: np.ndarray
    overlap: int = 0
    blocks: tuple[int, ...] | None = None
    saved: int = 0


class Sequences(NamedTuple):
    """An array of C structures `sequence`, with the objects that own the memory it points into."""

    structs: np.ndarray
    owners: list[object]


class Library:
    """The kernels, compiled for one build.

    Attributes:
        advance, retreat: The entry points of kernels/interval.c. They take arrays by address.
    """

    def __init__(self, build: Build) -> None:
        self.build = build
        self._functions = load_library(SOURCES, {"structs.h": header(build)}, **build.macros)
        address = ctypes.c_void_p
        whole = ctypes.c_int64
        group = (address, address, address, whole)
        series = (address, address, address, whole, whole)
        self.advance = self._functions.advance
        self.advance.argtypes = (*group, ctypes.c_double, *series)
        self.advance.restype = whole
        self.retreat = self._functions.retreat
        self.retreat.argtypes = (*group, *series)
        self.retreat.restype = None

    def bind(self, name: str, **arguments: Member) -> Call:
        """Return a call of the named kernel, given the members of the structure that it takes."""
        return Call(name, arguments, array_of(KERNELS[name], self.build, **arguments))

    def bind_stages(self, name: str, stages: Stages) -> list[Call]:
        """Return the calls of the named kernel, stage after stage."""
        calls = []
        for stage in stages:
            for position, arguments in enumerate(stage):
                calls.append(self.bind(name, **arguments)._replace(overlap=position))
        return calls

    def new_slots(self, count: int) -> np.ndarray:
        """Return [block, slot, lane] an uninitialised array, aligned for vector instructions."""
        shape = (self.build.blocks, count, self.build.lanes)
        num_bytes = prod(shape) * self.build.real.itemsize
        memory = np.empty(num_bytes + _ALIGNMENT, dtype=np.uint8)
        start = -memory.ctypes.data % _ALIGNMENT
        return memory[start : start + num_bytes].view(self.build.real).reshape(shape)

    def sequences(
        self, call_lists: Sequence[list[Call]], threads: int, size: int, tape_size: int
    ) -> Sequences:
        """Return a C structure `sequence` for each list of calls.

        Args:
            threads: The number of threads that share the calls of a list.
            size, tape_size: The numbers of slots that a block has in the work array, and in a
                step's tape.
        """
        structs = []
        owners: list[object] = [call_lists]
        for calls in call_lists:
            if self.build.blocks > 1:
                calls = self._block_by_block(calls, size, tape_size)
            table = self._table(calls)
            owners += [calls, table]
            structs.append(
                array_of("sequence", self.build, count=len(table), calls=table, threads=threads)
            )
        return Sequences(np.array(structs), owners)

    def _table(self, calls: Sequence[Call]) -> np.ndarray:
        """Return the calls as an array of C structures `call`."""
        functions = [getattr(self._functions, call.name) for call in calls]
        return array_of(
            "call",
            self.build,
            kernel=[ctypes.cast(function, ctypes.c_void_p).value or 0 for function in functions],
            arguments=[call.struct.ctypes.data for call in calls],
            after=[number - call.overlap for number, call in enumerate(calls)],
            saved=[call.saved for call in calls],
        )

    def _block_by_block(self, calls: Sequence[Call], size: int, tape_size: int) -> list[Call]:
        """Return the calls for a work array of several blocks.

        Between two calls that act across the blocks, each block runs an independent chain of calls.
        """
        chained: list[Call] = []
        for is_across_blocks, group in groupby(calls, lambda call: call.blocks == ()):
            consecutive = list(group)
            if is_across_blocks:
                chained += consecutive
                continue
            for block in range(self.build.blocks):
                block_calls = [call for call in consecutive if call.blocks in (None, (block,))]
                chain = self.bind(
                    "in_block",
                    first=block * size,
                    saved=block * tape_size,
                    count=len(block_calls),
                    calls=self._table(block_calls),
                )
                # A chain need not wait for those of the earlier blocks, which come just before it.
                chained.append(chain._replace(overlap=block))
        return chained
