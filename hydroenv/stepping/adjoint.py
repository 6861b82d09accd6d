"""The exact adjoint of one interval on the compiled engine, with the guard's choice held fixed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from hydroenv.stepping.engines.compiled import CompiledEngine
from hydroenv.stepping.state import Fields, State
from hydroenv.stepping.stepper import Stepper

Slopes = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""A cost's derivatives by the readings and by the controls, given those."""


@dataclass(frozen=True)
class Sensitivity:
    """The derivatives of one number for each environment by the parts of its `State`."""

    fields: np.ndarray
    control: np.ndarray
    readings: np.ndarray

    @classmethod
    def zero(cls, state: State) -> Self:
        fields = np.zeros((len(state), state.fields[0].values.size))
        return cls(fields, np.zeros_like(state.control), np.zeros_like(state.readings))


def pull_back(
    stepper: Stepper,
    state: State,
    targets: np.ndarray,
    substeps: np.ndarray,
    slopes: Slopes,
    to_mean_cost: np.ndarray,
    to_end: Sensitivity,
) -> tuple[Sensitivity, np.ndarray]:
    """The sensitivities to an interval's first state and to its targets, from those to its mean
    cost and its last state. The interval is run again, so that only its first state need be kept.
    """
    inputs = stepper.inputs
    to_start, to_targets = Sensitivity.zero(state), np.zeros_like(targets)

    def reverse(group: np.ndarray) -> None:
        start, n = state[group], int(substeps[group[0]])
        dt, controls = inputs.interval / n, inputs.controls(start.control, targets[group], n)
        engine = stepper.engine(start.wind[0])
        assert isinstance(engine, CompiledEngine)
        run = engine.begin(start.fields_for(dt), dt, taped=True)
        readings = np.array([start.readings, *map(run.advance, inputs.of_steps(start, controls))])

        trapezoid = np.array([0.5, *np.ones(n - 1), 0.5]) / n
        weights = np.outer(trapezoid, to_mean_cost[group])[..., None]
        to_readings, to_controls = (weights * slope for slope in slopes(readings, controls))
        to_readings[-1] += to_end.readings[group]
        to_controls[-1] += to_end.control[group]
        to_fields, to_inputs = run.pull_back(to_end.fields[group], to_readings[1:])
        to_controls[1:] += to_inputs[..., : targets.shape[1]]

        to_targets[group] = (inputs.progress(n) * to_controls).sum(axis=0)
        to_start.control[group] = to_controls.sum(axis=0) - to_targets[group]
        to_start.readings[group] = to_readings[0]
        for i, values in zip(group, to_fields, strict=True):
            sensitivity = Fields(values, state.fields[i].num_vertices)
            to_start.fields[i] = sensitivity.respaced(dt / state.dt[i], transposed=True).values

    stepper.for_each_group(
        state, [np.flatnonzero(substeps == n) for n in np.unique(substeps)], reverse
    )
    return to_start, to_targets
