"""The exact adjoint of one action interval, with the guard's substep count held fixed.

A name `to_x` holds the sensitivity to x: the derivative of the differentiated scalar by x.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.readout import Series
from hydroenv.runtime.threads import share
from hydroenv.stepping.group import GroupAttempt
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


class Trace(NamedTuple):
    """What the forward run of an interval leaves for its adjoint.

    Attributes:
        substeps: [environment] the substep counts.
        taped_lanes: [environment] the `Lane` of an attempt that kept a tape, or else None.
    """

    substeps: np.ndarray
    taped_lanes: np.ndarray


def pull_back(
    stepper: Stepper,
    state: State,
    targets: np.ndarray,
    trace: Trace,
    slopes: RewardSlopes,
    to_rewards: np.ndarray,
    to_end: Sensitivity,
    num_threads: int = 1,
) -> tuple[Sensitivity, np.ndarray]:
    """Propagate sensitivities backwards through one interval.

    An environment without a tape runs the interval again, so a caller that is short of memory need
    keep only the first state.

    Args:
        state: The state at the interval's start.
        targets: [environment, actuator] the controls' targets during the interval.
        trace: What the forward run left for the adjoint.
        slopes: The derivatives of the reward.
        to_rewards: [environment] the sensitivity to the interval's reward.
        to_end: The sensitivity to the state at the interval's end.

    Returns:
        The sensitivity to the first state, and [environment, actuator] to the targets.
    """
    inputs = stepper.inputs
    num_actions = targets.shape[1]
    to_start = Sensitivity(np.empty_like(to_end.fields), np.empty_like(to_end.control))
    to_targets = np.empty_like(targets)

    def pull_back_group(group: GroupAttempt, lanes: np.ndarray, numbers: np.ndarray) -> None:
        """Run the adjoint of some of a group's lanes, which hold the environments `numbers`."""
        reward_by_readings, reward_by_inputs = slopes(group.series_of(lanes))
        to_readings = to_rewards[numbers, None] * reward_by_readings
        to_inputs = to_rewards[numbers, None] * reward_by_inputs
        to_respaced_fields, to_inputs_via_flow = group.pull_back(
            lanes, [to_end.fields[number] for number in numbers], to_readings
        )
        to_inputs += to_inputs_via_flow

        for column, number in enumerate(numbers.tolist()):
            steps = int(trace.substeps[number])
            # At each step, control = (1 - progress) * first control + progress * target.
            to_controls = to_inputs[: steps + 1, column, :num_actions]
            to_controls[-1] += to_end.control[number]
            to_targets[number] = (inputs.progress(steps)[:, 0] * to_controls).sum(axis=0)
            to_start.control[number] = to_controls.sum(axis=0) - to_targets[number]

            to_fields = Fields(to_respaced_fields[column], stepper.physics.layout)
            dt_ratio = inputs.interval / steps / state.dt[number]
            to_start.fields[number] = respaced(to_fields, dt_ratio, transposed=True).values

    numbers_by_group: dict[GroupAttempt, list[int]] = {}
    untaped = []
    for number, lane in enumerate(trace.taped_lanes):
        if lane is None:
            untaped.append(number)
        else:
            numbers_by_group.setdefault(lane.group, []).append(number)

    def pull_back_taped(group: GroupAttempt) -> None:
        numbers = np.array(numbers_by_group[group])
        lanes = np.array([lane.number for lane in trace.taped_lanes[numbers]])
        pull_back_group(group, lanes, numbers)

    def run_again_and_pull_back(numbers: np.ndarray) -> None:
        steps = trace.substeps[numbers]
        group = GroupAttempt(stepper, state[numbers], targets[numbers], steps, is_taped=True)
        pull_back_group(group, np.arange(len(numbers)), numbers)

    share(pull_back_taped, list(numbers_by_group), num_threads)
    if untaped:
        longest_first = np.array(untaped)[np.argsort(-trace.substeps[untaped], kind="stable")]
        stepper.for_each_group(state, [longest_first], run_again_and_pull_back, num_threads)
    return to_start, to_targets
