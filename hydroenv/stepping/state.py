"""Everything that a run needs in order to go on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Self

import numpy as np

from hydroenv.fem.problem import Problem
from hydroenv.runtime.cache import digest
from hydroenv.stepping.ipcs import LEVELS, respacing


@dataclass(frozen=True, eq=False)
class Fields:
    """One environment's fields. They never change, so keeping them is all that a rollback needs.

    Attributes:
        values: The levels of the history, newest first, and then the pressure. A level holds
            the velocity and then the potential whose gradient makes it divergence-free.
        num_vertices: The length of a potential, and of the pressure.
    """

    values: np.ndarray
    num_vertices: int

    def __post_init__(self) -> None:
        self.values.setflags(write=False)

    @classmethod
    def of(cls, history: np.ndarray, pressure: np.ndarray) -> Self:
        """From a history, or from one level that stands for all."""
        levels = np.broadcast_to(history, (LEVELS, history.shape[-1]))
        return cls(np.concatenate([*levels, pressure]), len(pressure))

    @classmethod
    def still(cls, velocity: np.ndarray, pressure: np.ndarray) -> Self:
        """A divergence-free flow that has always been the same."""
        return cls.of(np.concatenate([velocity.ravel(), np.zeros_like(pressure)]), pressure)

    @property
    def history(self) -> np.ndarray:
        return self.values[: -self.num_vertices].reshape(LEVELS, -1)

    @property
    def velocity(self) -> np.ndarray:
        """[level, node, 2]"""
        return self.history[:, : -self.num_vertices].reshape(LEVELS, -1, 2)

    @property
    def potential(self) -> np.ndarray:
        """[level, vertex]"""
        return self.history[:, -self.num_vertices :]

    @property
    def pressure(self) -> np.ndarray:
        return self.values[-self.num_vertices :]

    def with_velocity_added(self, velocity: np.ndarray) -> Self:
        """With a divergence-free velocity added to every level."""
        level = np.append(velocity, np.zeros(self.num_vertices))
        return self.of(self.history + level, self.pressure)

    def respaced(self, ratio: float, transposed: bool = False) -> Self:
        """With the history interpolated onto a step `ratio` times as long; or the adjoint."""
        if ratio == 1:
            return self
        weights = respacing(ratio).T if transposed else respacing(ratio)
        return self.of(np.einsum("ij,jn->in", weights, self.history), self.pressure)


@dataclass(frozen=True, order=True)
class Wind:
    """The velocity about which convection is split. It is part of the discrete problem."""

    velocity: np.ndarray = field(compare=False)
    key: str

    @classmethod
    def of(cls, velocity: np.ndarray) -> Self:
        return cls(velocity, digest(velocity))


@dataclass(frozen=True, eq=False)
class State:
    """The states of some environments. Each attribute is an array with one entry for each.

    Attributes:
        fields: `Fields` objects.
        wind: `Wind` objects. A state from another machine's spin-up keeps the wind that it had.
        dt: The spacing of their history, which is the guard's last choice.
        time: Simulated time.
        control: [environment, actuator] in physical units, after the lag.
        noise_seed: With the time, it gives the noise.
        readings: [environment, reading] what the engine measured in the last step.
        rate: The peak crossing rate in the last interval, from which the guard predicts the next.
        calm: The steps in a row for which a longer one would have done; less after a rollback.
        geometry: The key of the mesh.
        physics, actuation: Those of the problem.
    """

    fields: np.ndarray
    wind: np.ndarray
    dt: np.ndarray
    time: np.ndarray
    control: np.ndarray
    noise_seed: np.ndarray
    readings: np.ndarray
    rate: np.ndarray
    calm: np.ndarray
    geometry: np.ndarray
    physics: np.ndarray
    actuation: np.ndarray

    def __len__(self) -> int:
        return len(self.fields)

    def __getitem__(self, which: np.ndarray | int | slice) -> Self:
        """A copy of some environments' states."""
        numbers = np.atleast_1d(np.arange(len(self))[which])
        return type(self)(*(array[numbers] for array in self._arrays()))

    def __setitem__(self, which: np.ndarray, states: Self) -> None:
        for array, new in zip(self._arrays(), states._arrays(), strict=True):
            array[which] = new

    def copy(self) -> Self:
        return self[:]

    def misfit(self, problem: Problem) -> str | None:
        """What the state is from, if a problem cannot go on from it."""
        if (self.geometry != problem.mesh.key).any():
            return "another mesh"
        in_use = self.control.any(axis=1) & (self.actuation != problem.actuation_key)
        if in_use.any() or self.control.shape[1] != len(problem.limits):
            return "a flow with other actuators"
        return None

    def fields_for(self, dt: float | np.ndarray) -> list[Fields]:
        """Each environment's fields, with their history spaced by `dt`."""
        return [f.respaced(ratio) for f, ratio in zip(self.fields, dt / self.dt, strict=True)]

    @classmethod
    def join(cls, states: Iterable[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(state._arrays() for state in states), strict=True)))

    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, part.name) for part in fields(self)]
