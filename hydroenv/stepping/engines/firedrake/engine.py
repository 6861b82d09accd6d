"""The scheme as an engine, which stays off the caller's tape."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import refuse_fork
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.engines.firedrake.scheme import Scheme
from hydroenv.stepping.engines.firedrake.taping import tape_run
from hydroenv.stepping.engines.protocols import Objective
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.state import State

from pyadjoint import ReducedFunctional, no_annotations  # isort: skip


class FiredrakeEngine:
    """Steps one environment at a time, so it is its own `Run`.

    Across `comm`, every rank gets rank 0's readings and rates. So the guards all decide alike.
    """

    width = 1

    @no_annotations
    def __init__(
        self, physics: Physics, readout: Readout, base_flow: np.ndarray, choice: EngineChoice
    ) -> None:
        refuse_fork()
        fixed = [scalar.facets for scalar in physics.scalars]
        openings = [physics.opening_of(scalar).facets for scalar in physics.scalars]
        self._spaces = Spaces(physics.boundary, choice.comm, fixed + openings)
        self._ingredients = physics, readout, self._spaces, base_flow
        self._scheme = Scheme(*self._ingredients)

    def begin(self, fields: Sequence[Fields], dt: ArrayLike) -> Self:
        refuse_fork()
        self._scheme.load(*fields)
        self._dt = np.asarray(dt).item()
        return self

    @no_annotations
    def read(self) -> np.ndarray:
        return self._spaces.mesh.comm.bcast(np.array([self._scheme.read()]))

    @no_annotations
    def advance(self, inputs: np.ndarray) -> np.ndarray:
        self._scheme.step(self._dt, *inputs)
        return self.read()

    def crossing_rates(self) -> np.ndarray:
        return np.array([self._scheme.rate(self._scheme.present)])

    def finish(self, which: np.ndarray) -> list[Fields]:
        return [self._scheme.unload()]

    def record(
        self,
        inputs: Inputs,
        state: State,
        actions: np.ndarray,
        substeps: Sequence[int],
        objective: Objective,
    ) -> ReducedFunctional:
        refuse_fork()
        # A tape needs a scheme of its own, as it keeps hold of the functions and their past values.
        return tape_run(Scheme(*self._ingredients), inputs, state, actions, substeps, objective)
