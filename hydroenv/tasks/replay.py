"""The uncontrolled flow's stored readings, as the series on which a cost can be evaluated."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from hydroenv.fem.readout import Series, trapezoid
from hydroenv.measures.history import History
from hydroenv.measures.measurements import Measurements
from hydroenv.tasks.costs import Cost

# A cost that reads the time or the means is evaluated on action intervals of the uncontrolled
# history. These set the time steps in each interval, and the limit on the number of intervals.
_STEPS_PER_INTERVAL = 8
_MAX_INTERVALS = 100_000
_MIN_PHASES = 64  # The limit never leaves fewer intervals than this for each action of an episode.


class EpisodeShape(NamedTuple):
    """The timing of a task's episode, and the size of its inputs.

    Attributes:
        interval: The simulated time of an action.
        steps: The number of actions.
        num_inputs: The number of the flow's inputs.
    """

    interval: float
    steps: int
    num_inputs: int


class Replay(Protocol):
    """A source of series of the uncontrolled flow. Their environments all weigh the same."""

    def moments(self) -> Series:
        """Return a series of a single step, whose environments are the flow's moments."""

    def intervals(self, cost: Cost) -> Iterator[Series]:
        """Yield the series, of equal weight, over which a cost must be averaged."""


class AttractorReplay:
    """A `Replay` of a history that is treated as periodic. An episode may start at any phase."""

    def __init__(self, history: History, measured: Measurements, episode: EpisodeShape) -> None:
        self._readings = measured.uncontrolled(history)  # [sample, reading]
        self._spacing = history.spacing
        self._episode = episode

    def moments(self) -> Series:
        """Return a series with an environment for each sample, at the middle of an episode."""
        mid_episode = self._episode.interval * self._episode.steps / 2
        return self._series(np.array([mid_episode]), len(self._readings))

    def intervals(self, cost: Cost) -> Iterator[Series]:
        """Yield the history, in the pieces over which the cost must be averaged.

        Most costs need only the history's single samples. A cost that reads the means needs whole
        action intervals. A cost that reads the time needs the intervals once for each action of an
        episode: an episode starts at a random phase, so any phase can occur at any time.
        """
        reads_time = "time" in cost.names
        if not reads_time and not cost.reads_means:
            yield self.moments()
            return
        num_intervals = self._episode.steps if reads_time else 1
        max_phases = max(_MAX_INTERVALS // num_intervals, _MIN_PHASES)
        num_phases = min(len(self._readings), max_phases)
        elapsed = np.linspace(0, self._episode.interval, _STEPS_PER_INTERVAL + 1)
        for action in range(num_intervals):
            yield self._series(action * self._episode.interval + elapsed, num_phases)

    def _series(self, times: np.ndarray, num_phases: int) -> Series:
        """Return a series in which each environment replays the history from a different phase.

        The history is interpolated linearly between its samples.

        Args:
            times: The times of the series' steps. At the first time, each environment is at its
                own phase.
            num_phases: The number of phases, spread evenly over the history.
        """
        num_samples = len(self._readings)
        # Positions in the history are counted in samples.
        phases = np.arange(num_phases) * num_samples / num_phases
        elapsed = (times - times[0])[:, None] / self._spacing
        whole_samples, fraction = np.divmod(phases + elapsed, 1)
        index = whole_samples.astype(int)
        earlier = self._readings[index % num_samples]
        later = self._readings[(index + 1) % num_samples]
        readings = earlier + fraction[..., None] * (later - earlier)
        return _without_inputs(readings, times[:, None], self._episode)


class EpisodesReplay:
    """A `Replay` of whole episodes, each of whose samples belongs to one time since the reset."""

    def __init__(
        self, histories: Sequence[History], measured: Measurements, episode: EpisodeShape
    ) -> None:
        by_episode = [measured.uncontrolled(history) for history in histories]
        self._readings = np.stack(by_episode, axis=1)  # [sample, episode, reading]
        self._spacing = histories[0].spacing
        self._episode = episode

    def moments(self) -> Series:
        """Return a series with an environment for the middle of each action of each episode."""
        times = (np.arange(self._episode.steps) + 0.5) * self._episode.interval
        num_episodes = self._readings.shape[1]
        readings = self._at(times).reshape(1, len(times) * num_episodes, -1)
        return _without_inputs(readings, times.repeat(num_episodes)[None], self._episode)

    def intervals(self, cost: Cost) -> Iterator[Series]:
        """Yield a series for each action, with an environment for each episode."""
        elapsed = np.linspace(0, self._episode.interval, _STEPS_PER_INTERVAL + 1)
        for action in range(self._episode.steps):
            times = action * self._episode.interval + elapsed
            yield _without_inputs(self._at(times), times[:, None], self._episode)

    def _at(self, times: np.ndarray) -> np.ndarray:
        """Return [time, episode, reading] the readings, interpolated linearly."""
        positions = times / self._spacing
        index = np.minimum(positions.astype(int), len(self._readings) - 2)
        earlier = self._readings[index]
        later = self._readings[index + 1]
        return earlier + (positions - index)[:, None, None] * (later - earlier)


def _without_inputs(readings: np.ndarray, times: np.ndarray, episode: EpisodeShape) -> Series:
    """Return the series of `readings[step, environment, reading]` with all its inputs at 0."""
    num_steps, num_envs = readings.shape[:2]
    return Series(
        readings=readings,
        inputs=np.zeros((num_steps, num_envs, episode.num_inputs)),
        time=np.broadcast_to(times, (num_steps, num_envs)).copy(),
        weights=trapezoid(np.full(num_envs, num_steps - 1)),
    )
