"""The starts that one problem offers."""

from functools import cached_property

import numpy as np

from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.flows.flow import Flow
from hydroenv.starts.attractor import Attractor
from hydroenv.starts.solenoidal import Projection
from hydroenv.starts.steady import steady_flow
from hydroenv.stepping.state import Fields, State
from hydroenv.stepping.stepper import Stepper

START_NAMES = ("developed", "steady", "rest")


class Starts:
    """Each record is loaded, or made, only when it is first needed."""

    def __init__(self, flow: Flow, problem: Problem, operators: Operators) -> None:
        self._flow, self._problem, self._operators = flow, problem, operators

    @cached_property
    def attractor(self) -> Attractor:
        return Attractor(self._flow, self._problem, self._operators)

    @cached_property
    def steady(self) -> Fields:
        return steady_flow(self._problem)

    def load(self, start: str | State) -> None:
        """Every record that drawing a start reads."""
        _ = self.steady, self.attractor.film if start == "developed" else self.attractor

    def draw(
        self, start: str | State, perturbation: float, rng: np.random.Generator, stepper: Stepper
    ) -> State:
        """The first state of one environment's episode."""
        if isinstance(start, State):
            state = stepper.adopt(start)
        else:
            if start == "developed":
                state = self.attractor.state_at(rng.random(), stepper)
            else:
                state = stepper.restart(self.steady if start == "steady" else self._rest)
            state.noise_seed[0] = rng.integers(2**63)
        if not perturbation:
            return state
        (fields,) = state.fields
        disturbed = fields.with_velocity_added(perturbation * self._projection.disturbance(rng))
        return stepper.restart(disturbed, like=state)

    @cached_property
    def _projection(self) -> Projection:
        return Projection(self._problem, self._operators)

    @cached_property
    def _rest(self) -> Fields:
        no_pressure = np.zeros(self._problem.mesh.num_vertices)
        return Fields.still(self._projection.impulsive_start(), no_pressure)
