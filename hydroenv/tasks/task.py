"""The rewards of a flow's task, and the quantities that are reported with them."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.measures.measurements import Measurements
from hydroenv.measures.quantity import Site
from hydroenv.runtime.errors import InputError, SolverError, SolverWarning
from hydroenv.spec.flow import action_interval_of
from hydroenv.spec.objective import objective_of
from hydroenv.spec.scales import UNIT_SCALES
from hydroenv.starts.catalogue import Starts
from hydroenv.stepping.state import NO_ATTRACTOR
from hydroenv.tasks.costs import Cost, CostSource, Shares, Values, WeightedCost
from hydroenv.tasks.function_cost import FunctionCost
from hydroenv.tasks.replay import AttractorReplay, EpisodeShape, EpisodesReplay, Replay

REWARD_BASELINES = ("episode", "flow")
"""The values of the keyword `reward_baseline`. The first is the default."""

# A failure costs as much as this many bad steps, so that failing is worse than going on badly.
_PENALTY_IN_STEPS = 100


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


class Baseline(NamedTuple):
    """The means of the uncontrolled flow, against which rewards are measured.

    Attributes:
        means: The mean of each reported quantity, and of the "cost".
        local_costs: [agent] the mean cost over each agent's window; None without local rewards.
    """

    means: dict[str, np.ndarray]
    local_costs: np.ndarray | None


class Task:
    """The reward and the reported quantities of a flow.

    The reward is the uncontrolled flow's mean cost, minus the mean cost over an action interval.
    Costs, rewards and reports are in the user's units.

    Args:
        reported: The quantities in `info`.
        interval: The simulated time of an action.
        episode_starts: The flow's starts, if the baseline is that of an episode: it then follows
            the attractor on which the episode began, and includes the disturbances. Otherwise it is
            the mean over all attractors, without disturbances.
    """

    def __init__(
        self,
        site: Site,
        cost: CostSource,
        reported: tuple[str, ...],
        interval: float,
        episode_starts: Starts | None = None,
    ) -> None:
        self._site = site
        self._reported = reported
        self._episode = EpisodeShape(interval, site.flow.episode_steps, site.physics.num_inputs)
        self._episode_starts = episode_starts
        self._cost: Cost = (
            WeightedCost(cost) if isinstance(cost, Mapping) else FunctionCost(cost, site, reported)
        )
        self.measured = Measurements(site, dict.fromkeys([*reported, *self._cost.names]))
        if isinstance(self._cost, WeightedCost):
            self._refuse_constant_terms()
            self._cost = self._cost.on_scaled_values(self.measured)

    def _refuse_constant_terms(self) -> None:
        for name in self._cost.names:
            if not self.measured.quantities[name].responds:
                raise InputError(
                    f"No action can change {name!r} in this flow, so it cannot be a term of the "
                    "cost. Leave it out of `cost`."
                )

    @property
    def summarised(self) -> list[str]:
        """The reported quantities whose means a printed summary shows.

        The walls' heat fluxes add up to zero. A flow without a heated wall, such as one that
        carries a dye, has no Nusselt number.
        """
        left_out = {"wall_nusselt"}
        if "nusselt" in self._reported and not self.measured.quantities["nusselt"].responds:
            left_out.add("nusselt")
        left_out.discard(objective_of(self._site.flow).quantity)
        return [name for name in self._reported if name not in left_out]

    def report(self, series: Series) -> Report:
        """Return the reported quantities of a moment for which no reward is given, as at a reset.

        The cost counts as 0 where a user's function has no finite value for such a moment.
        """
        values = self.measured.values(series)
        rates = self._cost.rates(self.measured, series, values, undefined=0.0)
        return self._report(series, values, series.mean(rates))

    def rewards_and_report(
        self, series: Series, attractors: np.ndarray
    ) -> tuple[np.ndarray, Report]:
        """Return each environment's reward for an interval, and the reported quantities.

        Args:
            attractors: Each environment's `State.attractor`.
        """
        baselines = [self.baseline(label).means["cost"] for label in attractors.tolist()]
        values = self.measured.values(series)
        costs = self._mean_cost(series, values)
        return np.array(baselines) - costs, self._report(series, values, costs)

    def local_rewards(
        self, series: Series, attractors: np.ndarray, global_rewards: np.ndarray
    ) -> np.ndarray:
        """Return the reward over each agent's window, as [environment, agent].

        Args:
            attractors: Each environment's `State.attractor`.
            global_rewards: Each environment's reward for the whole flow. Every agent gets this
                reward if `local_weight` is 0.
        """
        if not self.local_weight:
            return global_rewards[:, None].repeat(self._site.physics.num_actions, axis=1)
        baselines = [self.baseline(label).local_costs for label in attractors.tolist()]
        return np.array(baselines) - self._local_costs(series)

    @cached_property
    def local_weight(self) -> float:
        """The share of an agent's reward that is local. It is 0 if the cost has no local form."""
        agents = self._site.flow.agents
        return float(agents.local_weight) if agents and self._shares else 0.0

    def reward_slopes(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the rewards' derivatives with respect to the series' readings and its inputs."""
        cost_slopes = self._cost.slopes(self.measured, series, self.measured.values(series))
        reward_slopes = {name: -slope for name, slope in cost_slopes.items()}
        return self.measured.pull_back(series, reward_slopes)

    def baseline(self, attractor: int = NO_ATTRACTOR) -> Baseline:
        """Return the baseline of an episode that began on the attractor with this label.

        For a label that none of this flow's attractors has, it is the mean over all of them.
        """
        baselines = self._baselines
        return baselines[attractor if attractor in baselines else NO_ATTRACTOR]

    @property
    def has_several_baselines(self) -> bool:
        """Whether the baseline depends on the attractor on which an episode began."""
        return len(self._baselines) > 1

    @cached_property
    def penalty(self) -> float:
        """The reward of a step that fails."""
        limits = self._site.physics.limits
        scales = [
            self._cost.scale(self.measured, series, limits)
            for series in self._flow_replay.intervals(self._cost)
        ]
        return -_PENALTY_IN_STEPS * max(self.cost_unit, *scales)

    @property
    def cost_unit(self) -> float:
        """The cost that stands for 1 in scaled units. A function's cost is taken to have none."""
        if self._site.physics.scales != UNIT_SCALES and isinstance(self._cost, WeightedCost):
            return self._cost.largest_weight
        return 1.0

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

    def _report(self, series: Series, values: Values, costs: np.ndarray) -> Report:
        reported = {
            name: self.measured.in_user_shape(name, values[name]) for name in self._reported
        }
        return Report(
            last={name: steps[-1] for name, steps in reported.items()},
            mean={name: series.mean(steps) for name, steps in reported.items()},
            cost=costs,
        )

    @cached_property
    def _baselines(self) -> dict[int, Baseline]:
        """The baselines by their attractors' labels. `NO_ATTRACTOR` has the mean over all."""
        replays = self._disturbed_replays() or self._undisturbed_replays()
        return {label: self._baseline_of(replay) for label, replay in replays.items()}

    def _baseline_of(self, replay: Replay) -> Baseline:
        costs = [
            self._mean_cost(series, self.measured.values(series))
            for series in replay.intervals(self._cost)
        ]
        moments = replay.moments()
        means = {name: values.mean(axis=0) for name, values in self.report(moments).mean.items()}
        local_costs = self._local_costs(moments).mean(axis=0) if self.local_weight else None
        return Baseline(means | {"cost": np.mean(costs)}, local_costs)

    @cached_property
    def _flow_replay(self) -> Replay:
        """The replay of all the attractors together, without disturbances."""
        assert self._site.history
        history = self._site.history(self.measured.further_readouts)
        return AttractorReplay(history, self.measured, self._episode)

    def _undisturbed_replays(self) -> dict[int, Replay]:
        replays = {NO_ATTRACTOR: self._flow_replay}
        if self._episode_starts and len(self._site.physics.patterns) > 1:
            histories = self._episode_starts.history_by_attractor(self.measured.further_readouts)
            for label, history in histories.items():
                replays[label] = AttractorReplay(history, self.measured, self._episode)
        return replays

    def _disturbed_replays(self) -> dict[int, Replay]:
        """Return the replays of whole disturbed episodes, or none if the baseline has no such."""
        if self._episode_starts is None or not self._site.physics.disturbances:
            return {}
        # The episodes of the flow's own interval serve any shorter one too.
        interval = max(self._episode.interval, action_interval_of(self._site.flow))
        try:
            episodes = self._episode_starts.disturbed_episodes(
                interval * self._episode.steps, self.measured.further_readouts
            )
            histories = {label: entry.histories() for label, entry in episodes.items()}
        except (InputError, SolverError) as error:
            warnings.warn(
                "The reward's baseline leaves out the disturbances, as no whole episode can be run "
                f"under them. {error} reward_baseline='flow' asks for this baseline.",
                SolverWarning,
                stacklevel=2,
            )
            return {}
        if not histories:
            return {}

        pooled = [history for of_attractor in histories.values() for history in of_attractor]
        if len(histories) == 1:
            histories.clear()
        histories[NO_ATTRACTOR] = pooled
        return {
            label: EpisodesReplay(of_attractor, self.measured, self._episode)
            for label, of_attractor in histories.items()
        }


class EpisodeReward(NamedTuple):
    """A task's reward for one environment, whose episode began on the attractor with this label."""

    task: Task
    attractor: int

    def reward(self, series: Series) -> np.ndarray:
        """Return [1] the reward of an interval."""
        rewards, _ = self.task.rewards_and_report(series, np.array([self.attractor]))
        return rewards

    def reward_slopes(self, series: Series) -> tuple[np.ndarray, np.ndarray]:
        """Return the reward's derivatives with respect to the series' readings and its inputs."""
        return self.task.reward_slopes(series)
