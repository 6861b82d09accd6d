"""The Firedrake scheme as an engine. Its steps are never recorded on the caller's tape."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import refuse_fork
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.engines.firedrake.scheme import Scheme
from hydroenv.stepping.engines.firedrake.taping import tape_run
from hydroenv.stepping.engines.protocols import Attempt, Objective, Result
from hydroenv.stepping.engines.stepwise import attempt_stepwise
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.state import State

from pyadjoint import ReducedFunctional, no_annotations  # isort: skip


class FiredrakeEngine:
    """An engine that steps one environment at a time, and so serves as its own `Run`.

    Every rank of `comm` gets rank 0's readings and rates, so the guards of all ranks decide alike.
    """

    width = 1

    @no_annotations
    def __init__(
        self, physics: Physics, readout: Readout, base_flow: np.ndarray, choice: EngineChoice
    ) -> None:
        refuse_fork()
        prescribed = [scalar.facets for scalar in physics.scalars]
        openings = [physics.opening_of(scalar).facets for scalar in physics.scalars]
        slots = [slot for scalar in physics.scalars for slot in physics.jet_slots(scalar).values()]
        self._spaces = Spaces(physics.boundary, choice.comm, prescribed + openings + slots)
        self._new_scheme = partial(Scheme, physics, readout, self._spaces, base_flow)
        self._scheme = self._new_scheme()

    def attempt(self, attempt: Attempt) -> Result:
        """Step one environment to its last step, or to its first breach."""
        refuse_fork()
        self._scheme.load(*attempt.fields)
        self._dt = attempt.dts.item()
        return attempt_stepwise(self, attempt)

    @no_annotations
    def read(self) -> np.ndarray:
        """Return [1, reading] the readout of the present fields."""
        return self._spaces.mesh.comm.bcast(np.array([self._scheme.read()]))

    @no_annotations
    def advance(self, inputs: np.ndarray) -> np.ndarray:
        """Take one time step that ends at `inputs[1, input]`, and return the readings."""
        self._scheme.step(self._dt, *inputs)
        return self.read()

    def crossing_rates(self) -> np.ndarray:
        """Return `Physics.rate`, as an array of one entry."""
        return np.array([self._scheme.rate(self._scheme.present)])

    def fields(self) -> list[Fields]:
        """Return the fields of the one environment, in a list."""
        return [self._scheme.unload()]

    def record(
        self,
        inputs: Inputs,
        state: State,
        actions: np.ndarray,
        substeps: Sequence[int],
        objective: Objective,
    ) -> ReducedFunctional:
        """Return the summed reward as a functional of the actions: see `TapingEngine`."""
        refuse_fork()
        # A tape needs a scheme of its own, as it keeps hold of the functions and their past values.
        return tape_run(self._new_scheme(), inputs, state, actions, substeps, objective)
