"""A separate, repeatable stream of random numbers for each episode of a policy."""

import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

_POLICY_STREAM = 0x9011C1  # Keeps a policy's noise apart from all that a flow draws from a seed.


def is_generator(value: object) -> bool:
    """Return whether a value is a random generator of NumPy, of Python or of PyTorch."""
    if isinstance(value, random.Random):
        return not isinstance(value, random.SystemRandom)  # That one has no state.
    torch = sys.modules.get("torch")
    kinds = (np.random.Generator, np.random.RandomState, *([torch.Generator] if torch else []))
    return isinstance(value, kinds)


class Noise:
    """One episode's states of the global generators, and of those that a policy holds.

    Args:
        held: The generators that the policy holds.
        seed: The numbers that tell this episode from all others.
    """

    def __init__(self, held: Sequence[object], seed: Sequence[int]) -> None:
        self._generators: list[object] = []
        self._states = []
        # The two kinds are numbered apart, so that importing PyTorch changes no other stream.
        for kind, generators in enumerate([_global_generators(), held]):
            for number, generator in enumerate(generators):
                if any(generator is known for known in self._generators):
                    continue
                stream = np.random.SeedSequence([*seed, _POLICY_STREAM], spawn_key=(kind, number))
                self._generators.append(generator)
                self._states.append(_seeded_state(generator, stream))

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Let the generators draw from this episode's streams for a while."""
        originals = self._exchange(self._states)
        try:
            yield
        finally:
            self._states = self._exchange(originals)

    def _exchange(self, states: list[Any]) -> list[Any]:
        """Give the generators new states, and return their previous ones."""
        previous = [_state_of(generator) for generator in self._generators]
        for generator, state in zip(self._generators, states, strict=True):
            _set_state(generator, state)
        return previous


def _global_generators() -> list[object]:
    """Return the generators behind `np.random.rand`, `random.random` and `torch.rand`."""
    generators = [np.random.rand.__self__, random.random.__self__]  # type: ignore[attr-defined]
    torch = sys.modules.get("torch")
    if torch:
        generators += [torch.default_generator, *torch.cuda.default_generators]
    return generators


def _state_of(generator: Any) -> object:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    if isinstance(generator, random.Random):
        return generator.getstate()
    return generator.get_state()


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)


def _seeded_state(generator: Any, seed: np.random.SeedSequence) -> object:
    """Return the state that a generator of the same kind would have after seeding."""
    if isinstance(generator, np.random.Generator):
        return type(generator.bit_generator)(seed).state
    if isinstance(generator, np.random.RandomState):
        bit_generator = getattr(np.random, generator.get_state(legacy=False)["bit_generator"])
        return _state_of(np.random.RandomState(bit_generator(seed)))
    number = int(seed.generate_state(1, np.uint64)[0])
    if isinstance(generator, random.Random):
        return random.Random(number).getstate()
    return type(generator)(generator.device).manual_seed(number).get_state()
