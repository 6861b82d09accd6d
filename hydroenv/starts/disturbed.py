"""Whole episodes of a flow that is disturbed but not controlled, for the reward's baseline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import ceil

import numpy as np

from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.measures.history import History, history_readout, history_sample
from hydroenv.runtime.cache import digest, rounded
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress
from hydroenv.runtime.solutions import find_solution
from hydroenv.starts.attractor import Attractor
from hydroenv.starts.further_history import read_further
from hydroenv.starts.steady import nearest_steady_flow
from hydroenv.starts.volume import Volume
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Stepper

_VERSION = 1

_EPISODES = 64  # The mean of these scatters an eighth as much as one episode's does.
# This many episodes run at a time. They are all that is run if no signal is random, and in a span,
# where an episode is costly.
_GROUP_SIZE = 8
_STEPS_PER_SAMPLE = 5  # Of the longest time step.
_SIGNAL_DIGITS = 6  # The signals are rounded to these in the key, so that round-off cannot count.
_STANDARD_READINGS = "history"

DrawStart = Callable[[float, np.random.Generator, Stepper], State]
"""A function that returns a developed state, for a phase from 0 to 1."""


class DisturbedEpisodes:
    """Episodes without control from one attractor, each under its own draw of the disturbances.

    The solution holds the readings of an uncontrolled history, so it serves any cost.

    Args:
        physics: The flow, with its disturbances.
        duration: The simulated time of each episode.
        further: The readouts that a history does not hold by default, by name.

    Attributes:
        name: The name under which the solution is cached or shipped. It depends on the values that
            the signals give, and so follows any change of their functions.
    """

    def __init__(
        self,
        physics: Physics,
        attractor: Attractor | Volume,
        draw_start: DrawStart,
        duration: float,
        further: Mapping[str, Readout],
    ) -> None:
        self._physics = replace(physics, controls=())
        self._base_flow = attractor.base_flow
        self._draw_start = draw_start
        self._further = further
        self._spacing = _STEPS_PER_SAMPLE * physics.max_dt
        self._interval_count = ceil(duration / self._spacing * (1 - 1e-9))

        signals = self._signals(_GROUP_SIZE if physics.span else _EPISODES)
        is_random = bool(physics.noises) or (signals != signals[0]).any()
        self._episode_count = len(signals) if is_random else _GROUP_SIZE
        key_parts = [np.round(signals, _SIGNAL_DIGITS) + 0.0]
        for disturbance in physics.disturbances:
            key_parts.append(np.array(disturbance.variable))
            key_parts.append(rounded(disturbance.prescribed))
            key_parts.append(rounded(disturbance.source))
        self.name = f"disturbed-{digest(attractor.key, *key_parts, *sorted(further), _VERSION)}"

    def histories(self) -> list[History]:
        """Return the history of each episode, whose first sample is at time 0.

        Raises:
            SolverError: If an episode diverges.
        """
        solution = find_solution(self.name, self.solution)
        histories = []
        for episode in range(self._episode_count):
            readings = {group: values[episode].astype(float) for group, values in solution.items()}
            standard_readings = readings.pop(_STANDARD_READINGS)
            histories.append(History(standard_readings, self._spacing, further=readings))
        return histories

    def solution(self) -> dict[str, np.ndarray]:
        """Run the episodes, and return [episode, sample, reading] of each group by name."""
        physics = self._physics
        steady_velocity = nearest_steady_flow(physics.section)["velocity"]
        stepper = Stepper(
            physics,
            history_readout(physics, steady_velocity),
            self._base_flow,
            Guard(self._spacing, physics.max_dt, closed=physics.is_closed),
            EngineChoice(precision="single", batch_size=_GROUP_SIZE),
        )
        episodes: list[list[dict[str, np.ndarray]]] = []
        title = f"Disturbed episodes at Re {physics.reynolds:g}"
        with progress(title, "episodes", self._episode_count) as bar:
            for first in range(0, self._episode_count, _GROUP_SIZE):
                episodes += self._run(stepper, range(first, first + _GROUP_SIZE))
                bar.update(_GROUP_SIZE)

        solution = {}
        for group in [_STANDARD_READINGS, *self._further]:
            readings = [[sample[group] for sample in episode] for episode in episodes]
            solution[group] = np.array(readings, np.float32)
        return solution

    def _signals(self, episode_count: int) -> np.ndarray:
        """Return [episode, disturbance, sample] the signals. An episode's number is its seed."""
        times = self._spacing * np.arange(self._interval_count + 1)
        signals = [disturbance.signal for disturbance in self._physics.disturbances]
        return np.array(
            [[signal.values(seed, times) for signal in signals] for seed in range(episode_count)]
        )

    def _run(self, stepper: Stepper, numbers: Sequence[int]) -> list[list[dict[str, np.ndarray]]]:
        """Return the samples of each of some episodes. A sample has its readings by group."""
        starts = []
        for number in numbers:
            phase = (number + 0.5) / self._episode_count
            start = self._draw_start(phase, np.random.default_rng(number), stepper)
            starts.append(start.changed(noise_seed=number))
        state = State.join(starts)

        samples = [self._sample(state, stepper.present(state).readings[-1])]
        for _ in range(self._interval_count):
            outcome = stepper.step(state, state.control)
            if outcome.failed.any():
                time = state.time[0] * self._physics.scales.time
                raise SolverError(f"The flow diverges without control at time {time:g}.")
            state = outcome.state
            samples.append(self._sample(state, outcome.series.readings[-1]))
        return [list(episode) for episode in zip(*samples, strict=True)]

    def _sample(self, state: State, readings: np.ndarray) -> list[dict[str, np.ndarray]]:
        """Return each environment's present readings by group."""
        samples = []
        for fields, standard_readings in zip(state.fields, readings, strict=True):
            sample = read_further(self._physics, fields, self._further)
            sample[_STANDARD_READINGS] = history_sample(self._physics, standard_readings)
            samples.append(sample)
        return samples
