"""The exact adjoint of one action interval, with the guard's substep count held fixed.

A name `to_x` holds the sensitivity to x: the derivative of the differentiated scalar by x.
"""

from collections.abc import Callable
from typing import NamedTuple, Self, cast

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.readout import Series, trapezoid
from hydroenv.stepping.engines import TransposableEngine
from hydroenv.stepping.ipcs import respaced
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Stepper

RewardSlopes = Callable[[Series], tuple[np.ndarray, np.ndarray]]
"""A function that returns each reward's derivatives by a series' readings and by its inputs."""


class Sensitivity(NamedTuple):
    """The derivatives of one scalar for each environment by that environment's `State`.

    Attributes:
        fields: [environment, ...] the derivatives by `Fields.values`.
        control: [environment, actuator] the derivatives by the controls.
    """

    fields: np.ndarray
    control: np.ndarray

    @classmethod
    def zero(cls, state: State) -> Self:
        """Return a sensitivity of 0 in the shapes of a state."""
        shape = (len(state), *state.fields[0].values.shape)
        return cls(np.zeros(shape), np.zeros_like(state.control))


def pull_back(
    stepper: Stepper,
    state: State,
    targets: np.ndarray,
    substeps: np.ndarray,
    slopes: RewardSlopes,
    to_rewards: np.ndarray,
    to_end: Sensitivity,
    num_threads: int = 1,
) -> tuple[Sensitivity, np.ndarray]:
    """Propagate sensitivities backwards through one interval.

    The interval is run again, so that the caller need keep only its first state.

    Args:
        state: The state at the interval's start.
        targets: [environment, actuator] the controls' targets during the interval.
        substeps: [environment] the substep counts of the forward run.
        slopes: The derivatives of the reward.
        to_rewards: [environment] the sensitivity to the interval's reward.
        to_end: The sensitivity to the state at the interval's end.

    Returns:
        The sensitivity to the first state, and [environment, actuator] to the targets.
    """
    inputs = stepper.inputs
    num_actions = targets.shape[1]
    to_start = Sensitivity.zero(state)
    to_targets = np.zeros_like(targets)

    def pull_back_group(group: np.ndarray) -> None:
        start = state[group]
        steps = int(substeps[group[0]])
        dt = inputs.interval / steps
        input_values = inputs.over_interval(start, targets[group], steps)
        engine = cast(TransposableEngine, stepper.engine(start.base_flow[0]))
        run = engine.begin_taped(start.fields_for(dt), dt)
        readings = np.array([run.read(), *map(run.advance, input_values[1:])])
        times = start.time + inputs.elapsed(steps)[:, None]
        series = Series(readings, input_values, times, trapezoid(substeps[group]))

        reward_by_readings, reward_by_inputs = slopes(series)
        to_readings = to_rewards[group, None] * reward_by_readings
        to_inputs = to_rewards[group, None] * reward_by_inputs
        to_respaced_fields, to_inputs_via_flow = run.pull_back(to_end.fields[group], to_readings)
        to_inputs[1:] += to_inputs_via_flow

        # At each step, control = (1 - progress) * first control + progress * target.
        to_controls = to_inputs[..., :num_actions]
        to_controls[-1] += to_end.control[group]
        to_targets[group] = (inputs.progress(steps) * to_controls).sum(axis=0)
        to_start.control[group] = to_controls.sum(axis=0) - to_targets[group]

        for number, values in zip(group, to_respaced_fields, strict=True):
            to_fields = Fields(values, stepper.physics.layout)
            dt_ratio = dt / state.dt[number]
            to_start.fields[number] = respaced(to_fields, dt_ratio, transposed=True).values

    queues = [np.flatnonzero(substeps == count) for count in np.unique(substeps)]
    stepper.for_each_group(state, queues, pull_back_group, num_threads)
    return to_start, to_targets
