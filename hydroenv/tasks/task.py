"""The rewards of a flow's task, and the quantities that are reported with them."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hydroenv.fem.readout import Series, trapezoid
from hydroenv.measures.history import History
from hydroenv.measures.measurements import Measurements
from hydroenv.measures.quantity import Site
from hydroenv.runtime.errors import InputError
from hydroenv.tasks.costs import Cost, CostSource, Shares, Values, WeightedCost
from hydroenv.tasks.function_cost import FunctionCost

# A failure costs as much as this many bad steps, so that failing is worse than going on badly.
_PENALTY_IN_STEPS = 100
# A cost that reads the time or the means is evaluated on action intervals of the uncontrolled
# history. These set the time steps in each interval, and the limit on the number of intervals.
_STEPS_PER_INTERVAL = 8
_MAX_INTERVALS = 100_000
_MIN_PHASES = 64  # The limit never leaves fewer intervals than this for each action of an episode.


class Report(NamedTuple):
    """The reported quantities of one action interval, by name, each as [environment, ...].

    Attributes:
        last: The values at the end of the interval.
        mean: The means over the interval.
        cost: The mean cost over the interval.
    """

    last: dict[str, np.ndarray]
    mean: dict[str, np.ndarray]
    cost: np.ndarray


class Task:
    """The reward and the reported quantities of a flow.

    The reward is the uncontrolled flow's mean cost, minus the mean cost over an action interval.

    Args:
        reported: The quantities in `info`.
        interval: The simulated time of an action.
    """

    def __init__(
        self, site: Site, cost: CostSource, reported: tuple[str, ...], interval: float
    ) -> None:
        self._site = site
        self._reported = reported
        self._interval = interval
        self._cost: Cost = (
            WeightedCost(cost) if isinstance(cost, Mapping) else FunctionCost(cost, site, reported)
        )
        self.measured = Measurements(site, dict.fromkeys([*reported, *self._cost.names]))
        if isinstance(self._cost, WeightedCost):
            self._refuse_constant_terms()

    def _refuse_constant_terms(self) -> None:
        for name in self._cost.names:
            if not self.measured.quantities[name].responds:
                raise InputError(
                    f"No action can change {name!r} in this flow, so it cannot be a term of the "
                    "cost. Leave it out of `cost`."
                )

    def report(self, series: Series) -> Report:
        """Return the reported quantities of a moment for which no reward is given, as at a reset.

        The cost counts as 0 where a user's function has no finite value for such a moment.
        """
        values = self.measured.values(series)
        rates = self._cost.rates(self.measured, series, values, undefined=0.0)
        return self._report(series, values, series.mean(rates))

    def rewards_and_report(self, series: Series) -> tuple[np.ndarray, Report]:
        """Return each environment's reward for an interval, and the reported quantities."""
        values = self.measured.values(series)
        baseline = self.baseline["cost"]
        costs = self._mean_cost(series, values)
        return baseline - costs, self._report(series, values, costs)

    def local_rewards(self, series: Series, global_rewards: np.ndarray) -> np.ndarray:
        """Return the reward over each agent's window, as [environment, agent].

        Args:
            global_rewards: Each environment's reward for the whole flow. Every agent gets this
                reward if `local_weight` is 0.
        """
        if not self.local_weight:
            return global_rewards[:, None].repeat(self._site.physics.num_actions, axis=1)
        return self._local_baseline - self._local_costs(series)

    @cached_property
    def local_weight(self) -> float:
        """The share of an agent's reward that is local. It is 0 if the cost has no local form."""
        agents = self._site.flow.agents
        return float(agents.local_weight) if agents and self._shares else 0.0

    def reward(self, series: Series) -> np.ndarray:
        """Return each environment's reward for an interval."""
        return self.rewards_and_report(series)[0]

    def reward_slopes(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the rewards' derivatives with respect to the series' readings and its inputs."""
        cost_slopes = self._cost.slopes(self.measured, series, self.measured.values(series))
        reward_slopes = {name: -slope for name, slope in cost_slopes.items()}
        return self.measured.pull_back(series, reward_slopes)

    @cached_property
    def baseline(self) -> dict[str, np.ndarray]:
        """The uncontrolled flow's mean of each reported quantity, and of the cost."""
        costs = [
            self._mean_cost(series, self.measured.values(series))
            for series in self._uncontrolled_series()
        ]
        mid_episode = self._interval * self._site.flow.episode_steps / 2
        means_by_phase = self.report(self._sample_history(np.array([mid_episode]))).mean
        means = {name: values.mean(axis=0) for name, values in means_by_phase.items()}
        return means | {"cost": np.mean(costs)}

    @cached_property
    def penalty(self) -> float:
        """The reward of a step that fails."""
        limits = self._site.physics.limits
        scales = [
            self._cost.scale(self.measured, series, limits)
            for series in self._uncontrolled_series()
        ]
        return -_PENALTY_IN_STEPS * max(1, *scales)

    def _mean_cost(self, series: Series, values: Values) -> np.ndarray:
        """Return each environment's mean cost over a series."""
        return series.mean(self._cost.rates(self.measured, series, values))

    @cached_property
    def _shares(self) -> Shares | None:
        """The weights of each term's parts in the agents' windows. None without local rewards."""
        if self._site.is_local and isinstance(self._cost, WeightedCost):
            return self._cost.shares(self.measured, self._site.segments.seen)
        return None

    def _local_costs(self, series: Series) -> np.ndarray:
        assert isinstance(self._cost, WeightedCost) and self._shares
        return self._cost.local_means(self.measured, series, self._shares)

    @cached_property
    def _local_baseline(self) -> np.ndarray:
        """The uncontrolled flow's mean cost over each agent's window."""
        return self._local_costs(self._sample_history(np.zeros(1))).mean(axis=0)

    def _report(self, series: Series, values: Values, costs: np.ndarray) -> Report:
        reported = {
            name: self.measured.in_user_shape(name, values[name]) for name in self._reported
        }
        return Report(
            last={name: steps[-1] for name, steps in reported.items()},
            mean={name: series.mean(steps) for name, steps in reported.items()},
            cost=costs,
        )

    def _uncontrolled_series(self) -> Iterator[Series]:
        """Yield the uncontrolled history, in the pieces over which the cost must be averaged.

        Most costs need only the history's single samples. A cost that reads the means needs whole
        action intervals. A cost that reads the time needs the intervals once for each action of an
        episode: an episode starts at a random phase, so any phase can occur at any time.
        """
        reads_time = "time" in self._cost.names
        if not reads_time and not self._cost.reads_means:
            yield self._sample_history(np.zeros(1))
            return
        num_intervals = self._site.flow.episode_steps if reads_time else 1
        max_phases = max(_MAX_INTERVALS // num_intervals, _MIN_PHASES)
        num_phases = min(len(self._history_readings), max_phases)
        elapsed = np.linspace(0, self._interval, _STEPS_PER_INTERVAL + 1)
        for action in range(num_intervals):
            yield self._sample_history(action * self._interval + elapsed, num_phases)

    def _sample_history(self, times: np.ndarray, num_phases: int | None = None) -> Series:
        """Return a series in which each environment replays the history from a different phase.

        The history is treated as periodic, and is interpolated linearly between its samples.

        Args:
            times: The times of the series' steps. At the first time, each environment is at its
                own phase.
            num_phases: The number of phases, spread evenly over the history. By default, there is
                one for each sample.
        """
        readings = self._history_readings
        num_samples = len(readings)
        num_phases = num_phases or num_samples
        # Positions in the history are counted in samples.
        phases = np.arange(num_phases) * num_samples / num_phases
        elapsed = (times - times[0])[:, None] / self._history.spacing
        whole_samples, fraction = np.divmod(phases + elapsed, 1)
        index = whole_samples.astype(int)
        earlier = readings[index % num_samples]
        later = readings[(index + 1) % num_samples]
        return Series(
            readings=earlier + fraction[..., None] * (later - earlier),
            inputs=np.zeros((len(times), num_phases, self._site.physics.num_inputs)),
            time=times[:, None].repeat(num_phases, axis=1),
            weights=trapezoid(np.full(num_phases, len(times) - 1)),
        )

    @cached_property
    def _history(self) -> History:
        assert self._site.history
        return self._site.history(self.measured.further_readouts)

    @cached_property
    def _history_readings(self) -> np.ndarray:
        """The readings of this task's quantities in the uncontrolled flow, as [sample, reading]."""
        return self.measured.uncontrolled(self._history)
