"""The result of an evaluation."""

import json
import math
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from hydroenv.runtime.plain import as_json_value

_LONGEST_VALUE = 70  # In characters. The table shortens a departure's value, such as many probes.


class Estimate(NamedTuple):
    """A mean over the episodes, and its standard error. The error of one episode is NaN."""

    mean: float
    error: float

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """Return the estimate from one value for each episode."""
        error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
        return cls(float(values.mean()), float(error))

    def __format__(self, style: str) -> str:
        return f"{self.mean:{style or '.5g'}} ± {self.error:{style or '.1g'}}"

    def in_percent(self) -> str:
        """Return a share as text, such as "8.3 ± 0.1 %"."""
        if math.isnan(self.mean):
            return "undefined"
        if math.isnan(self.error):
            return f"{100 * self.mean:.1f} %"
        return f"{100 * self.mean:.1f} ± {100 * self.error:.1f} %"


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of `evaluate`, which prints as a table.

    Each figure is a pair of a `mean` over the episodes and its standard `error`. A failed episode
    has a score and savings of -1, or what it had reached if that is worse.

    Attributes:
        score: How much control lowers the cost over the task's whole episode, as a share of the
            cost's size without control.
        saving: The same share once the flow has settled, in the last half of the run.
        net_saving: How much control lowers the objective with the actuators' power added, as a
            share of the objective's size without control, in the last half of the run. It is NaN
            if measuring the power would shorten the time step, unless `quantities` asks for it.
        spent: The name of the flow's objective, such as the drag, the Nusselt number, the friction
            or the energy.
        per_episode: Arrays with an entry for each episode: "seed", "score", "saving",
            "net_saving", "failed", each figure of `controlled`, and "uncontrolled_cost".
        departures: Each setting that differs from the task or from the protocol, with the value
            that was used. It is empty for an official result.
        failed: The number of episodes in which a step failed, with control or without.
        controlled, uncontrolled: The means over the last half of the run, by name: "reward",
            "cost" and each quantity, summed over the bodies. A quantity that oscillates also has
            half its range, as in "lift_amplitude". A failed episode enters with the actions that
            it completed.
        id, level, keywords: The environment on which the policy was evaluated. The keywords spell
            out the defaults. The level is None for a flow without levels.
        policy: The name of the policy.
        episodes, steps: The number of episodes, and the number of actions in each run.
        score_window, window: The times since the start between which the score was measured, and
            those between which all other figures were.
        version: The version of hydroenv.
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
    score: Estimate
    per_episode: dict[str, np.ndarray]
    departures: dict[str, Any]
    level: str | None
    policy: str
    steps: int
    score_window: tuple[float, float]
    version: str

    def to_json(self) -> str:
        """Return the attributes as JSON. A figure becomes an object, and NaN becomes null."""
        attributes = {field.name: getattr(self, field.name) for field in fields(self)}
        return json.dumps(as_json_value(attributes), indent=2, allow_nan=False)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Evaluation):
            return NotImplemented
        return json.loads(self.to_json()) == json.loads(other.to_json())

    def __str__(self) -> str:
        level = "" if self.level is None else f" at the level {self.level}"
        lines = [
            f"{self.id}{level}, on the mesh {self.keywords['mesh']}",
            f"policy: {self.policy}",
            f"{self.episodes} episodes of {self.steps} actions, with hydroenv {self.version}",
            "",
            _table_row(f"time {_span(self.window)}", "without control", "with control"),
        ]
        for name, controlled in self.controlled.items():
            lines.append(_table_row(name, format(self.uncontrolled[name]), format(controlled)))
        return "\n".join([*lines, "", *self._shares(), *self._departures()])

    def _shares(self) -> list[str]:
        """Return the table's lines on the score, the savings and the failures."""
        net_saving = self.net_saving.in_percent()
        if "actuator_limit" not in self.keywords:
            net_saving = "none, as the flow has no actuators"
        elif "power" not in self.controlled:
            net_saving = (
                "not measured, as the quantity power would shorten the time step; "
                "add it to `quantities` to measure it"
            )
        lines = [
            f"score: {self.score.in_percent()}, from time {_span(self.score_window)}",
            f"saving of the cost: {self.saving.in_percent()}, from time {_span(self.window)}",
            f"net saving of {self.spent}: {net_saving}",
            f"failed episodes: {self.failed}",
        ]
        if self.failed:
            lines[-1] += ", each counted as -100 % or worse"
        if math.isnan(self.score.mean) or math.isnan(self.saving.mean):
            lines.append("The cost without control is about 0, so compare the costs themselves.")
        return lines

    def _departures(self) -> list[str]:
        if not self.departures:
            return ["departures: none, so this is an official result"]
        lines = ["departures, for which this is NOT an official result:"]
        for name, value in self.departures.items():
            text = str(value)
            if len(text) > _LONGEST_VALUE:
                text = f"{text[:_LONGEST_VALUE]}..."
            lines.append(f"  {name}: {text}")
        return lines


def _span(window: tuple[float, float]) -> str:
    return f"{window[0]:g} to {window[1]:g}"


def _table_row(name: str, uncontrolled: str, controlled: str) -> str:
    return f"{name:24}{uncontrolled:24}{controlled}"
