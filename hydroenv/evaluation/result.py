"""The result of an evaluation."""

import json
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from hydroenv.evaluation.runs import Runs


class Estimate(NamedTuple):
    """A mean over the episodes, and its standard error.

    The mean is NaN without any episode, and the error is NaN with fewer than two.
    """

    mean: float
    error: float

    def __format__(self, style: str) -> str:
        return f"{self.mean:{style or '.5g'}} ± {self.error:{style or '.1g'}}"


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`, which prints as a table.

    Each figure is a pair of a `mean` and its standard `error`. It is measured over the last half
    of each episode.

    Attributes:
        id, keywords: The environment on which the policy was evaluated.
        episodes: The number of episodes that were run.
        window: The times between which the figures were measured.
        controlled, uncontrolled: The figures by name: "reward", "cost" and each quantity, summed
            over the bodies. A quantity that oscillates also has half its range, as in
            "lift_amplitude".
        saving: How much control lowers the cost, as a share of the cost's size without control.
        net_saving: How much control lowers the objective with the actuators' power added, as a
            share of the objective's size without control.
        spent: The name of the objective: the drag, or for a flow without bodies, the Nusselt
            number, the friction or the energy.
        failed: The number of episodes in which a step failed. All figures leave them out.
    """

    id: str
    keywords: dict[str, Any]
    episodes: int
    window: tuple[float, float]
    controlled: dict[str, Estimate]
    uncontrolled: dict[str, Estimate]
    saving: Estimate
    net_saving: Estimate
    spent: str
    failed: int

    def to_json(self) -> str:
        """Return the attributes as JSON. A figure becomes an object, with null for NaN."""
        return json.dumps(_json_value(asdict(self)), indent=2)

    def __str__(self) -> str:
        level = f" at the level {self.keywords['level']}" if "level" in self.keywords else ""
        start_time, end_time = self.window
        lines = [
            f"{self.id}{level}, on the mesh {self.keywords['mesh']}",
            f"{self.episodes} episodes, from time {start_time:g} to {end_time:g}",
            _table_row("", "without control", "with control"),
        ]
        for name, controlled in self.controlled.items():
            lines.append(_table_row(name, format(self.uncontrolled[name]), format(controlled)))
        lines += [
            f"saving of the cost: {_in_percent(self.saving):.1f} %",
            f"net saving of {self.spent}: {_in_percent(self.net_saving):.1f} %",
            f"failed episodes: {self.failed}",
        ]
        return "\n".join(lines)


def compare_runs(
    id: str,
    keywords: dict[str, Any],
    objective: str,
    uncontrolled: Runs,
    controlled: Runs,
    power_weight: float = 1,
) -> Evaluation:
    """Return the evaluation of the same episodes, run without and with control.

    Args:
        objective: The name of the quantity whose net saving is computed.
        power_weight: What a unit of the actuators' power costs, in units of the objective.
    """
    episodes, steps = controlled.time.shape
    succeeded = ~(uncontrolled.failed | controlled.failed)
    without_control = _figures_by_episode(uncontrolled, succeeded)
    with_control = _figures_by_episode(controlled, succeeded)
    objective_with_power = with_control[objective] + power_weight * with_control["power"]
    interval = keywords["action_interval"]
    return Evaluation(
        id=id,
        keywords=keywords,
        episodes=episodes,
        window=(steps // 2 * interval, steps * interval),
        controlled={name: _estimate(values) for name, values in with_control.items()},
        uncontrolled={name: _estimate(values) for name, values in without_control.items()},
        saving=_share_saved(without_control["cost"], with_control["cost"]),
        net_saving=_share_saved(without_control[objective], objective_with_power),
        spent=objective,
        failed=int(episodes - succeeded.sum()),
    )


def _figures_by_episode(runs: Runs, succeeded: np.ndarray) -> dict[str, np.ndarray]:
    """Return the means and the amplitudes over the last half of each episode that succeeded."""
    half = runs.time.shape[1] // 2
    figures = {}
    for name, values in runs.means.items():
        figures[name] = values[succeeded, half:].mean(axis=1)
    for name, values in runs.signals.items():
        figures[f"{name}_amplitude"] = np.ptp(values[succeeded, half:], axis=1) / 2
    return figures


def _estimate(values: np.ndarray) -> Estimate:
    mean = values.mean() if len(values) > 0 else np.nan
    error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return Estimate(float(mean), float(error))


def _share_saved(uncontrolled: np.ndarray, controlled: np.ndarray) -> Estimate:
    """Return (uncontrolled - controlled) / |mean of uncontrolled|, or NaN if that mean is zero.

    The episodes are subtracted in pairs, so the variation that is due to the seed drops out of
    the error.
    """
    scale = abs(_estimate(uncontrolled).mean) or np.nan
    return _estimate((uncontrolled - controlled) / scale)


def _in_percent(share: Estimate) -> Estimate:
    return Estimate(100 * share.mean, 100 * share.error)


def _table_row(name: str, uncontrolled: str, controlled: str) -> str:
    return f"{name:24}{uncontrolled:24}{controlled}"


def _json_value(value: object) -> object:
    """Return a value with each `Estimate` in it turned into a dictionary, with None for NaN."""
    if isinstance(value, Estimate):
        return {name: None if np.isnan(x) else x for name, x in value._asdict().items()}
    if isinstance(value, dict):
        return {key: _json_value(item) for key, item in value.items()}
    return value
