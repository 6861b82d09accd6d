"""The exact adjoint of one interval, with the guard's choice held fixed."""

from collections.abc import Callable
from typing import NamedTuple, Self, cast

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.readout import Series, trapezoid
from hydroenv.stepping.engines import TransposableEngine
from hydroenv.stepping.ipcs import respaced
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Stepper

Slopes = Callable[[Series], tuple[np.ndarray, np.ndarray]]
"""The derivatives of each environment's reward by a series' readings, and by its inputs."""


class Sensitivity(NamedTuple):
    """[environment, ...] the derivatives of one number for each by the parts of its `State`."""

    fields: np.ndarray
    control: np.ndarray

    @classmethod
    def zero(cls, state: State) -> Self:
        shape = len(state), *state.fields[0].values.shape
        return cls(np.zeros(shape), np.zeros_like(state.control))


def pull_back(
    stepper: Stepper,
    state: State,
    targets: np.ndarray,
    substeps: np.ndarray,
    slopes: Slopes,
    to_rewards: np.ndarray,
    to_end: Sensitivity,
    num_threads: int = 1,
) -> tuple[Sensitivity, np.ndarray]:
    """The sensitivities to an interval's first state and to its targets, from those to its
    reward and its last state. The interval is run again, so that only its first state need be kept.
    """
    inputs, layout, actuators = stepper.inputs, stepper.physics.layout, targets.shape[1]
    (to_fields, to_control), to_targets = Sensitivity.zero(state), np.zeros_like(targets)

    def reverse(group: np.ndarray) -> None:
        start, n = state[group], int(substeps[group[0]])
        dt, driven = inputs.interval / n, inputs.over_interval(start, targets[group], n)
        engine = cast(TransposableEngine, stepper.engine(start.base_flow[0]))
        run = engine.begin_taped(start.fields_for(dt), dt)
        readings = np.array([run.read(), *map(run.advance, driven[1:])])
        times = start.time + inputs.elapsed(n)[:, None]

        series = Series(readings, driven, times, trapezoid(substeps[group]))
        to_readings, to_inputs = (to_rewards[group, None] * slope for slope in slopes(series))
        to_first, through_flow = run.pull_back(to_end.fields[group], to_readings)
        to_inputs[1:] += through_flow
        to_controls = to_inputs[..., :actuators]
        to_controls[-1] += to_end.control[group]

        to_targets[group] = (inputs.progress(n) * to_controls).sum(axis=0)
        to_control[group] = to_controls.sum(axis=0) - to_targets[group]
        for i, values in zip(group, to_first, strict=True):
            to_fields[i] = respaced(
                Fields(values, layout), dt / state.dt[i], transposed=True
            ).values

    queues = [np.flatnonzero(substeps == n) for n in np.unique(substeps)]
    stepper.for_each_group(state, queues, reverse, num_threads)
    return Sensitivity(to_fields, to_control), to_targets
