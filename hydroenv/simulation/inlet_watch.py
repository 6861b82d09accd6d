"""The check of the profiles at pressure inlets, while episodes run."""

from collections.abc import Iterator

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.inlet_profiles import DevelopedFlow, free_inlets
from hydroenv.fem.physics import Physics
from hydroenv.runtime.errors import SolverError
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.state import State


class InletWatch:
    """Follows the developed flow at each `FreeInlet` of each environment of a batch."""

    def __init__(self, physics: Physics, interval: float) -> None:
        self._physics = physics
        self._interval = interval
        self._inputs = Inputs(physics, interval)
        self._inlets = free_inlets(physics)
        self._developed: dict[int, list[DevelopedFlow]] = {}  # By the environment's index.

    def after_reset(self, indices: np.ndarray, state: State) -> None:
        """Take the profiles of the environments with these indices as developed."""
        if not self._inlets:
            return
        for index, present in zip(indices.tolist(), self._each(state), strict=True):
            self._developed[index] = [inlet.begin(*present) for inlet in self._inlets]

    def after_step(self, indices: np.ndarray, state: State, failed: np.ndarray) -> dict[int, str]:
        """Check the environments with these indices after a step, unless theirs has `failed`.

        Returns:
            The cause for each environment whose profile has departed from the developed one, by its
            position in `indices`.
        """
        causes: dict[int, str] = {}
        if not self._inlets:
            return causes
        for position, present in enumerate(self._each(state)):
            if failed[position]:
                continue
            index = int(indices[position])
            try:
                self._developed[index] = [
                    inlet.follow(before, self._interval, *present)
                    for inlet, before in zip(self._inlets, self._developed[index], strict=True)
                ]
            except SolverError as error:
                causes[position] = str(error)
        return causes

    def _each(self, state: State) -> Iterator[tuple[Fields, np.ndarray, float]]:
        """Yield each environment's fields, its inputs' means along any span, and its viscosity."""
        physics = self._physics
        for fields, inputs, reynolds in zip(
            state.fields, self._inputs.at(state), state.reynolds, strict=True
        ):
            controls, signals = np.split(inputs, [physics.num_actions])
            mean_controls = controls.reshape(physics.segments, len(physics.controls)).mean(axis=0)
            viscosity = physics.reynolds_length / reynolds
            yield fields.detached(), np.append(mean_controls, signals), viscosity
