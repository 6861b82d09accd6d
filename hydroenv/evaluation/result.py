"""What an evaluation found."""

import json
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from hydroenv.evaluation.runs import Runs


class Estimate(NamedTuple):
    """A mean over the episodes, and its standard error. With too few for either, that is NaN."""

    mean: float
    error: float

    def __format__(self, style: str) -> str:
        return f"{self.mean:{style or '.5g'}} ± {self.error:{style or '.1g'}}"


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` gives. Each figure is a pair of a `mean` and its standard `error`, over the
    last half of the episodes. Printed, it is a table.

    Attributes:
        id, keywords: The environment on which it was judged.
        window: The times between which it was.
        controlled, uncontrolled: The "reward", the "cost" and each quantity, summed over the
            bodies; and half the range of each that oscillates, as in "lift_amplitude".
        saving: What control takes off the cost, as a share of its size without control.
        net_saving: The same for `spent` with the actuators' power added.
        spent: The drag; or without bodies, the Nusselt number, the friction or the energy.
        failed: The episodes in which a step failed. All figures leave them out.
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
        """Its attributes. A figure is an object, in which null stands for NaN."""
        return json.dumps(_plain(asdict(self)), indent=2)

    def __str__(self) -> str:
        level = f" at the level {self.keywords['level']}" if "level" in self.keywords else ""
        rows = [("", "without control", "with control")]
        rows += [(k, f"{self.uncontrolled[k]}", f"{v}") for k, v in self.controlled.items()]
        saving, net = (Estimate(*100 * np.array(x)) for x in (self.saving, self.net_saving))
        return "\n".join(
            [
                f"{self.id}{level}, on the mesh {self.keywords['mesh']}",
                f"{self.episodes} episodes, from time {self.window[0]:g} to {self.window[1]:g}",
                *(f"{name:24}{before:24}{after}" for name, before, after in rows),
                f"saving of the cost: {saving:.1f} %",
                f"net saving of {self.spent}: {net:.1f} %",
                f"failed episodes: {self.failed}",
            ]
        )


def summary(
    id: str,
    keywords: dict[str, Any],
    spent: str,
    uncontrolled: Runs,
    controlled: Runs,
    worth: float = 1,
) -> Evaluation:
    """Args:
    worth: That of the actuators' power, in units of what is spent.
    """
    counts, (episodes, steps) = ~(uncontrolled.failed | controlled.failed), controlled.time.shape
    before, after = (_by_episode(runs, counts) for runs in (uncontrolled, controlled))
    interval = keywords["action_interval"]
    return Evaluation(
        id=id,
        keywords=keywords,
        episodes=episodes,
        window=(steps // 2 * interval, steps * interval),
        controlled={name: _estimate(values) for name, values in after.items()},
        uncontrolled={name: _estimate(values) for name, values in before.items()},
        saving=_share_saved(before["cost"], after["cost"]),
        net_saving=_share_saved(before[spent], after[spent] + worth * after["power"]),
        spent=spent,
        failed=int(episodes - counts.sum()),
    )


def _by_episode(runs: Runs, counts: np.ndarray) -> dict[str, np.ndarray]:
    judged = counts, slice(runs.time.shape[1] // 2, None)
    amplitudes = {f"{k}_amplitude": np.ptp(x[judged], axis=1) / 2 for k, x in runs.signals.items()}
    return {name: x[judged].mean(axis=1) for name, x in runs.means.items()} | amplitudes


def _estimate(values: np.ndarray) -> Estimate:
    error = values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return Estimate(float(values.mean()) if len(values) else np.nan, float(error))


def _share_saved(before: np.ndarray, after: np.ndarray) -> Estimate:
    """The episodes are paired, so what their seeds share drops out of the error."""
    return _estimate((before - after) / (abs(_estimate(before).mean) or np.nan))


def _plain(value: Any) -> Any:
    if isinstance(value, Estimate):
        return {name: None if np.isnan(x) else x for name, x in value._asdict().items()}
    return {k: _plain(v) for k, v in value.items()} if isinstance(value, dict) else value
