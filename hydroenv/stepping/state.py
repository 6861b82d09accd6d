"""Everything that a run needs in order to go on."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import is_
from typing import Any, Self

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.runtime.cache import digest
from hydroenv.stepping.ipcs import respaced


@dataclass(frozen=True, order=True)
class BaseFlow:
    """The velocity about which convection is split. It is part of the discrete problem."""

    velocity: np.ndarray = field(compare=False)
    key: str

    @classmethod
    def of(cls, velocity: np.ndarray) -> Self:
        return cls(velocity, digest(velocity))


@dataclass(frozen=True, eq=False)
class State:
    """The states of some environments. Each attribute is a read-only array with an entry for each.

    Attributes:
        fields: `Fields` objects.
        wind: `BaseFlow` objects. A state from another machine's spin-up keeps the wind that it had.
        reynolds: The Reynolds number.
        time: Simulated time.
        control: [environment, actuator] in physical units, after the lag.
        noise_seed: With the time, it gives the noise and the disturbances.
        dt: The spacing of the history, which is the guard's last choice.
        rate: The peak crossing rate in the last interval, from which the guard predicts the next.
        slack: The steps in a row for which a longer one would have done.
        wary: Whether the guard has had to roll back of late.
        perturbation: The keyword of that name in the environment that it came from.
        physics, actuation: The keys of the physics that it belongs to.
    """

    fields: np.ndarray
    base_flow: np.ndarray
    reynolds: np.ndarray
    time: np.ndarray
    control: np.ndarray
    noise_seed: np.ndarray
    dt: np.ndarray
    rate: np.ndarray
    safe_steps: np.ndarray
    rolled_back: np.ndarray
    perturbation: np.ndarray
    physics: np.ndarray
    actuation: np.ndarray

    def __post_init__(self) -> None:
        for array in self._arrays():
            array.setflags(write=False)

    def __len__(self) -> int:
        return len(self.fields)

    def __getitem__(self, which: np.ndarray | np.integer | int | slice) -> Self:
        """Some environments' states."""
        numbers = np.arange(len(self))[which].reshape(-1)
        if numbers.tolist() == list(range(len(self))):
            return self
        return type(self)(*(array[numbers] for array in self._arrays()))

    def changed(self, **values: Any) -> Self:
        """With some attributes set to one value for all, or to one for each."""
        arrays = {name: getattr(self, name).copy() for name in values}
        for name, array in arrays.items():
            array[...] = values[name]
        return type(self)(**vars(self) | arrays)

    def detached(self) -> Self:
        """Return this state, cut from any graph of gradients."""
        cut = [fields.detached() for fields in self.fields]
        return self if all(map(is_, cut, self.fields)) else self.changed(fields=cut)

    def fields_for(self, dt: float | np.ndarray) -> list[Fields]:
        """Each environment's fields, with their history spaced by `dt`."""
        return list(map(respaced, self.fields, dt / self.dt))

    @classmethod
    def join(cls, states: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(state._arrays() for state in states), strict=True)))

    def _arrays(self) -> list[np.ndarray]:
        return list(vars(self).values())
