"""The state of a simulation: everything that it needs in order to continue."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.runtime.cache import digest
from hydroenv.stepping.ipcs import respaced

NO_ATTRACTOR = 0
"""The label of a state that was not drawn from one of a flow's patterns."""


@dataclass(frozen=True, order=True)
class BaseFlow:
    """The fixed velocity field whose convection is implicit. It is part of the discrete problem.

    Attributes:
        velocity: [node, 2] the field.
        key: A digest of the field, by which base flows are compared and sorted.
    """

    velocity: np.ndarray = field(compare=False)
    key: str

    @classmethod
    def of(cls, velocity: np.ndarray) -> Self:
        """Return the base flow with this velocity."""
        return cls(velocity, digest(velocity))


@dataclass(frozen=True, eq=False)
class State:
    """The states of a batch. Each attribute is a read-only array with a row for each environment.

    Attributes:
        fields: `Fields` objects.
        base_flow: `BaseFlow` objects. A state from another machine's spin-up keeps its base flow.
        reynolds: The Reynolds number.
        time: The simulated time.
        control: [environment, actuator] the controls in physical units, after the lag.
        noise_seed: The seed that, with the time, determines the noise and the disturbances.
        dt: The time between the levels of the history, which is the guard's last choice.
        rate: The peak crossing rate in the last interval, from which the guard predicts the next.
        safe_steps: The substeps in a row at which a longer dt would have been safe.
        rolled_back: Whether the guard has rolled an interval back recently.
        perturbation: The `perturbation` keyword of the environment that the state came from.
        physics: The `Physics.key` of the flow that the state belongs to.
        actuation: The `Physics.actuation_key` of that flow.
        attractor: The label of the attractor on which the episode began, which decides the reward's
            baseline. The default suits a state of one environment.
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
    attractor: np.ndarray = field(default_factory=lambda: np.array([NO_ATTRACTOR], np.int64))

    def __post_init__(self) -> None:
        for array in self._arrays():
            array.setflags(write=False)

    def __len__(self) -> int:
        return len(self.fields)

    def __getitem__(self, which: np.ndarray | np.integer | int | slice) -> Self:
        """Return the states of some environments. A single index gives a batch of one."""
        if isinstance(which, slice) and which == slice(None):
            return self
        numbers = np.arange(len(self))[which].reshape(-1)
        if numbers.tolist() == list(range(len(self))):
            return self
        return type(self)(*(array[numbers] for array in self._arrays()))

    def changed(self, **values: object) -> Self:
        """Return a copy with some attributes replaced, by one value for all or by one for each."""
        arrays = {}
        for name, value in values.items():
            array = getattr(self, name).copy()
            array[...] = value
            arrays[name] = array
        return self.with_arrays(**arrays)

    def with_arrays(self, **arrays: np.ndarray) -> Self:
        """Return a copy with some attributes replaced by these arrays, which become read-only."""
        return type(self)(*(vars(self) | arrays).values())

    def detached(self) -> Self:
        """Return this state, cut from any autograd graph."""
        detached = [fields.detached() for fields in self.fields]
        if all(new is old for new, old in zip(detached, self.fields, strict=True)):
            return self
        return self.changed(fields=detached)

    def fields_for(self, dt: float | np.ndarray) -> list[Fields]:
        """Return each environment's fields, with their history interpolated to `dt`."""
        return list(map(respaced, self.fields.tolist(), (dt / self.dt).tolist()))

    @classmethod
    def join(cls, states: Iterable[Self]) -> Self:
        """Return one batch with the environments of several, in order."""
        by_attribute = zip(*(state._arrays() for state in states), strict=True)
        return cls(*map(np.concatenate, by_attribute))

    def _arrays(self) -> list[np.ndarray]:
        return list(vars(self).values())
