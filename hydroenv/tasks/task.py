"""What is reported of a flow, and what an agent is paid."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hydroenv.fem.readout import Series, trapezoid
from hydroenv.measures.history import History
from hydroenv.measures.measurements import Measurements
from hydroenv.measures.quantity import Site
from hydroenv.runtime.errors import InputError
from hydroenv.tasks.costs import Cost, CostSource, Values, WeightedCost
from hydroenv.tasks.function_cost import FunctionCost

_PENALTY = 100  # In costly steps: a failure must lose more than a bad policy does by going on.
_STEPS = 8  # In each uncontrolled interval, for a cost that reads the time or the means.
_MOST_INTERVALS = 100_000  # Over all of an episode's times, for a cost that reads the time.


class Report(NamedTuple):
    """[environment, ...] the reported quantities at the end of an interval, and their means."""

    last: dict[str, np.ndarray]
    mean: dict[str, np.ndarray]


class Task:
    """The reward is the uncontrolled flow's mean cost, less the cost averaged over an interval.

    Args:
        reported: The quantities in `info`.
        interval: The time of an action.
    """

    def __init__(
        self, site: Site, cost: CostSource, reported: tuple[str, ...], interval: float
    ) -> None:
        self._cost: Cost = (
            WeightedCost(cost) if isinstance(cost, Mapping) else FunctionCost(cost, site, reported)
        )
        self.measured = Measurements(site, dict.fromkeys([*reported, *self._cost.names]))
        self._site, self._reported, self._interval = site, reported, interval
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
        return self._report(series, self.measured.values(series))

    def rewards_and_report(self, series: Series) -> tuple[np.ndarray, Report]:
        """The rewards, and the report."""
        values = self.measured.values(series)
        baseline, rates = self.baseline["cost"], self._cost.rates(self.measured, series, values)
        return baseline - series.mean(rates), self._report(series, values)

    def local_rewards(self, series: Series, whole: np.ndarray) -> np.ndarray:
        """[environment, agent] the rewards over each one's window, or else the whole flow's."""
        if not self.local_weight:
            return whole[:, None].repeat(self._site.physics.num_actions, axis=1)
        return self._local_baseline - self._local_costs(series)

    @cached_property
    def local_weight(self) -> float:
        agents = self._site.flow.agents
        return float(agents.local_weight) if agents and self._shares else 0.0

    def reward(self, series: Series) -> np.ndarray:
        return self.rewards_and_report(series)[0]

    def reward_slopes(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """The rewards' derivatives by the readings, and by the inputs."""
        slopes = self._cost.slopes(self.measured, series, self.measured.values(series))
        return self.measured.pull_back(series, {name: -slope for name, slope in slopes.items()})

    @cached_property
    def baseline(self) -> dict[str, np.ndarray]:
        """The uncontrolled flow's mean of each reported quantity, and of the cost."""
        costs = [
            series.mean(self._cost.rates(self.measured, series, self.measured.values(series)))
            for series in self._uncontrolled()
        ]
        middle = self._interval * self._site.flow.episode_steps / 2
        means = self.report(self._moments(np.array([middle]))).mean
        return {name: x.mean(axis=0) for name, x in means.items()} | {"cost": np.mean(costs)}

    @cached_property
    def penalty(self) -> float:
        """The reward of a step that fails."""
        limits = self._site.physics.limits
        scales = [self._cost.scale(self.measured, each, limits) for each in self._uncontrolled()]
        return -_PENALTY * max(1, *scales)

    @cached_property
    def _shares(self) -> Values | None:
        if self._site.is_local and isinstance(self._cost, WeightedCost):
            return self._cost.shares(self.measured, self._site.segments.seen)
        return None

    def _local_costs(self, series: Series) -> np.ndarray:
        assert isinstance(self._cost, WeightedCost) and self._shares
        return self._cost.local_means(self.measured, series, self._shares)

    @cached_property
    def _local_baseline(self) -> np.ndarray:
        return self._local_costs(self._moments(np.zeros(1))).mean(axis=0)

    def _report(self, series: Series, values: Values) -> Report:
        shown = {name: self.measured.as_shown(name, values[name]) for name in self._reported}
        return Report(
            {name: x[-1] for name, x in shown.items()},
            {name: series.mean(x) for name, x in shown.items()},
        )

    def _uncontrolled(self) -> Iterator[Series]:
        """The history, cut as the cost needs it. An episode starts at any phase, so every part of
        it is met at each of an episode's times."""
        reads_time = "time" in self._cost.names
        if not reads_time and not self._cost.reads_means:
            yield self._moments(np.zeros(1))
            return
        actions = self._site.flow.episode_steps if reads_time else 1
        count = min(len(self._readings), max(_MOST_INTERVALS // actions, 64))
        elapsed = np.linspace(0, self._interval, _STEPS + 1)
        for action in range(actions):
            yield self._moments(action * self._interval + elapsed, count)

    def _moments(self, times: np.ndarray, count: int | None = None) -> Series:
        """The history at some times, from so many evenly spread phases, as environments."""
        samples, count = len(self._readings), count or len(self._readings)
        elapsed = (times - times[0])[:, None] / self._history.spacing
        before, share = np.divmod(np.arange(count) * samples / count + elapsed, 1)
        earlier, later = (self._readings[(before.astype(int) + k) % samples] for k in (0, 1))
        return Series(
            readings=earlier + share[..., None] * (later - earlier),
            inputs=np.zeros((len(times), count, self._site.physics.num_inputs)),
            time=times[:, None].repeat(count, axis=1),
            weights=trapezoid(np.full(count, len(times) - 1)),
        )

    @cached_property
    def _history(self) -> History:
        assert self._site.history
        return self._site.history(self.measured.further_readouts)

    @cached_property
    def _readings(self) -> np.ndarray:
        return self.measured.uncontrolled(self._history)
