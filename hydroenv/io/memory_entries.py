"""Each kind of a policy's memory as entries of the policy's archive."""

from collections.abc import Callable, Mapping
from functools import singledispatch
from typing import Any

from hydroenv.control.memory import Memory
from hydroenv.control.observer import Observer
from hydroenv.control.policy_memory import PolicyMemory
from hydroenv.runtime.errors import InputError

MAX_STAGES = 64  # Of a cascade of filters.


@singledispatch
def entries_of(memory: PolicyMemory) -> dict[str, Any]:
    """Return the entries that hold a memory."""
    raise InputError(f"A policy's file cannot hold a memory of the kind {type(memory).__name__}.")


def read_memory(entries: Mapping[str, Any], agents: int) -> PolicyMemory | None:
    """Return the memory in an archive's entries, or None if the policy has none."""
    for marker, read in _READERS.items():
        if marker in entries:
            return read(entries, agents)
    return None


@entries_of.register
def _entries_of_filters(memory: Memory) -> dict[str, Any]:
    return {
        "memory_projection": memory.projection,
        "memory_rates": memory.rates,
        "signal": memory.signal,
        "signal_frequency": memory.frequency,
    }


def _read_filters(entries: Mapping[str, Any], agents: int) -> Memory:
    memory = Memory(
        projection=entries["memory_projection"],
        rates=entries["memory_rates"],
        signal=entries["signal"],
        frequency=float(entries["signal_frequency"]),
        agents=agents,
    )
    if not 0 < len(memory.rates) <= MAX_STAGES:
        raise InputError("its memory's size is past the limit")
    if not ((memory.rates > 0) & (memory.rates <= 1)).all() or not 0 <= memory.frequency <= 1:
        raise InputError("its memory has a rate or a frequency that is not between 0 and 1")
    return memory


@entries_of.register
def _entries_of_observer(memory: Observer) -> dict[str, Any]:
    return {"observer_transition": memory.transition, "observer_gain": memory.gain}


def _read_observer(entries: Mapping[str, Any], agents: int) -> Observer:
    if agents > 1:
        raise InputError("agents cannot share its observer")
    return Observer(entries["observer_transition"], entries["observer_gain"])


# By an entry that only this kind of memory has.
_READERS: dict[str, Callable[[Mapping[str, Any], int], PolicyMemory]] = {
    "memory_rates": _read_filters,
    "observer_gain": _read_observer,
}
