"""Rounds of updates along the exact gradient of the closed loop, over short horizons.

A variable named `to_x` holds a sensitivity: the derivative of the summed reward by x.
"""

from typing import NamedTuple

import numpy as np

from hydroenv.control.memory import MemoryState
from hydroenv.runtime.arrays import on_host
from hydroenv.runtime.errors import SolverError
from hydroenv.simulation.gradients import Gradients
from hydroenv.stepping.adjoint import Sensitivity, Trace
from hydroenv.stepping.state import State
from hydroenv.training.auto.ascent import Ascent
from hydroenv.training.auto.feedback import Decision, Feedback
from hydroenv.training.runner import Runner

UPDATES_IN_ROUND = 8
# A gradient explodes if the sensitivity to the actions is this much larger in the horizon's first
# quarter than in its second. Without chaos it grows about in proportion to the time that is left.
_EXPLOSIVE_GROWTH = 30


class _Step(NamedTuple):
    """One action of a rollout, with the flow's state before it."""

    state: State
    decision: Decision
    trace: Trace


class Rollout:
    """The closed loop over one horizon, which can be differentiated once.

    Attributes:
        state, memory: The flow's state and the policy's, at the rollout's end.
        rewards: [environment] the summed rewards.
        activations: Those of the network at each step.

    Raises:
        SolverError: If a step runs out of substeps.
    """

    def __init__(
        self,
        runner: Runner,
        feedback: Feedback,
        parameters: np.ndarray,
        start: tuple[State, MemoryState],
        horizon: int,
    ) -> None:
        simulations = runner.batch.simulations
        self._gradients = Gradients(simulations, runner.batch.setup.engine.precision)
        self._feedback = feedback
        self._parameters = parameters
        self._steps: list[_Step] = []
        self.state, self.memory = start
        self.rewards = np.zeros(runner.size)
        for _ in range(horizon):
            observations = on_host(simulations.observe(self.state))
            decision = feedback.decide(parameters, observations, self.memory)
            runner.count_step()
            transition = self._gradients.step(self.state, decision.actions)
            self._steps.append(_Step(self.state, decision, transition.trace))
            self.state = transition.state
            self.memory = decision.memory
            self.rewards += transition.reward
        self.activations = [step.decision.activations for step in self._steps]

    def gradients(self) -> tuple[np.ndarray, np.ndarray]:
        """Differentiate the summed rewards.

        Returns:
            [action, environment, parameter] the part of the gradient that passes through each
            action, and [action] the typical size of the sensitivity to each action.
        """
        num_envs = len(self.state)
        to_parameters = []
        to_state = Sensitivity.zero(self.state)
        to_memory = self._feedback.empty_memory(num_envs)
        sizes = []
        while self._steps:
            state, decision, trace = self._steps.pop()  # This frees the step's tape afterwards.
            to_state, to_actions = self._gradients.step_back(
                state, decision.actions, trace, np.ones(num_envs), to_state
            )
            of_this_step, to_observations, to_memory = self._feedback.decide_back(
                self._parameters, decision, to_actions, to_memory
            )
            to_parameters.append(of_this_step)
            through_sensors = self._gradients.observe_back(state, to_observations)
            to_state = Sensitivity(*map(np.add, to_state, through_sensors))
            sizes.append(np.median(np.abs(to_actions).max(axis=1)))
        return np.array(to_parameters[::-1]), np.array(sizes[::-1])


def gradient_round(
    runner: Runner,
    feedback: Feedback,
    ascent: Ascent,
    updates: int,
    episode_steps: int,
    rng: np.random.Generator,
) -> None:
    """Run new episodes, and update the policy after each horizon.

    The episodes end in turn, so every update sees both the approach and the settled flow. The round
    ends early if a step fails. If most gradients explode, the horizon is halved.
    """
    start = (_new_starts(runner, rng), feedback.empty_memory(runner.size))
    steps_left = episode_steps * np.arange(1, runner.size + 1) // runner.size
    explosions = 0
    for _ in range(updates):
        try:
            rollout = Rollout(runner, feedback, ascent.parameters, start, ascent.horizon)
        except SolverError:
            break
        steps_left -= ascent.horizon
        has_ended = steps_left <= 0
        steps_left[has_ended] = episode_steps
        start = _next_start(rollout, _new_starts(runner, rng), has_ended)

        ascent.observe(rollout.activations)
        with np.errstate(over="ignore", invalid="ignore"):
            gradients, sizes = rollout.gradients()
        if has_exploded(gradients, sizes):
            explosions += 1
            continue
        gradient = ascent.without_unused_signal(feedback, _robust_mean(_tapered_sum(gradients)))
        metric = ascent.metric(feedback, ascent.caution)
        ascent.move(metric, metric.natural_gradient(gradient), feedback.action_size)
    if 2 * explosions > updates:
        ascent.halve_horizon()


def _new_starts(runner: Runner, rng: np.random.Generator) -> State:
    runner.reset(runner.draw_seeds(rng))
    return runner.envs.get_state()


def _next_start(
    rollout: Rollout, new_starts: State, has_ended: np.ndarray
) -> tuple[State, MemoryState]:
    """Return the rollout's end, but with a new start and an empty memory where an episode ended."""
    num_envs = len(new_starts)
    both_states = State.join([rollout.state, new_starts])
    memory = MemoryState(*(part.copy() for part in rollout.memory))
    for part in memory:
        part[has_ended] = 0
    return both_states[np.arange(num_envs) + num_envs * has_ended], memory


def has_exploded(gradients: np.ndarray, sizes: np.ndarray) -> bool:
    """Return whether the results of `Rollout.gradients` grew too fast to be of use."""
    first_quarter, second_quarter, *_ = np.array_split(sizes, 4)
    grows_fast = first_quarter.mean() > _EXPLOSIVE_GROWTH * second_quarter.mean() > 0
    return bool(grows_fast or not np.isfinite(gradients).all())


def _tapered_sum(gradients: np.ndarray) -> np.ndarray:
    """Sum over the first axis, the actions, with weights that fall to 0 in the horizon's last half.

    A late action's quick gains lie within the horizon, but not the slow harm that may follow.
    """
    steps_left = np.arange(len(gradients), 0, -1)
    weights = np.minimum(2 * steps_left / len(gradients), 1)
    return np.tensordot(weights, gradients, axes=1)


def _robust_mean(gradients: np.ndarray) -> np.ndarray:
    """Return the mean of `gradients[environment, parameter]`, each cut down to the median size."""
    sizes = np.linalg.norm(gradients, axis=1, keepdims=True)
    limit = np.median(sizes)
    factors = np.divide(limit, sizes, out=np.ones_like(sizes), where=sizes > limit)
    return (factors * gradients).mean(axis=0)
