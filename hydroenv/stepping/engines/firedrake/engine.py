"""The scheme as an engine, which stays off the caller's tape."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.problem import Problem
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd, refuse_fork
from hydroenv.stepping.engines.firedrake.scheme import Scheme
from hydroenv.stepping.state import Fields

from pyadjoint import no_annotations  # isort: skip


class FiredrakeEngine:
    """Steps one environment at a time, so it is its own `Run`.

    Across `comm`, every rank gets rank 0's readings and rates. So the guards all decide alike.
    """

    width = 1

    @no_annotations
    def __init__(
        self, problem: Problem, steady: np.ndarray, wind: np.ndarray, comm: Any = None
    ) -> None:
        refuse_fork()
        self._problem, self._steady, self._wind = problem, steady, wind
        self._spaces = Spaces(problem, comm)
        self._scheme = self.new_scheme()

    def new_scheme(self) -> Scheme:
        """A tape needs one of its own, as it keeps hold of the functions and their past values."""
        refuse_fork()
        return Scheme(self._problem, self._spaces, self._steady, self._wind)

    def begin(self, fields: Sequence[Fields], dt: ArrayLike) -> Self:
        refuse_fork()
        self._scheme.load(*fields)
        self._dt = np.asarray(dt).item()
        return self

    @no_annotations
    def advance(self, inputs: np.ndarray) -> np.ndarray:
        return self._spaces.mesh.comm.bcast(np.array([self._scheme.step(self._dt, *inputs)]))

    def crossing_rates(self) -> np.ndarray:
        return np.array([self.crossing_rate(self._scheme.velocity[0])])

    def crossing_rate(self, velocity: fd.Function) -> float:
        rate = self._problem.mesh.crossing_rate(self._spaces.read(velocity) - self._wind)
        return self._spaces.mesh.comm.bcast(rate)

    def finish(self, which: np.ndarray) -> list[Fields]:
        return [self._scheme.unload()]
