"""A flow's task in a few words, for `hydroenv list` and for the manual's table of ids."""

import inspect
from typing import NamedTuple, Self

from hydroenv.config.config import Config
from hydroenv.config.task_setup import TaskSetup
from hydroenv.runtime.pickling import name_of
from hydroenv.spec.flow import Flow, action_interval_of
from hydroenv.tasks.costs import CostSource, term_formula
from hydroenv.tasks.sensors import Sensor


class TaskSummary(NamedTuple):
    """The sensors, the cost and the episode of a flow at its defaults, each as text."""

    sensors: str
    cost: str
    episode: str

    @classmethod
    def of(cls, flow: Flow) -> Self:
        """Return the summary of a flow's task. No mesh is read."""
        task = TaskSetup.of(flow, Config())
        return cls(
            sensors=", ".join(map(_describe_sensor, task.sensors)),
            cost=_describe_cost(task.cost),
            episode=f"{flow.episode_steps:,} actions of {action_interval_of(flow):g}",
        )


def _describe_sensor(sensor: Sensor) -> str:
    if sensor.probes is None:
        return sensor.name
    count = len(sensor.probes)
    return f"{sensor.name} at {count:,} {'probe' if count == 1 else 'probes'}"


def _describe_cost(cost: CostSource) -> str:
    """Return the sum of a cost's terms. A function is described by its docstring's first line."""
    if callable(cost):
        function = getattr(cost, "func", cost)  # A `functools.partial` has `func`.
        summary = (inspect.getdoc(function) or name_of(cost)).partition("\n")[0]
        return summary.removeprefix("Return ").removesuffix(".")
    terms = []
    for name, weight in cost.items():
        if weight:
            factor = "" if weight == 1 else f"{weight:.3g} "
            terms.append(factor + term_formula(name))
    return " + ".join(terms).replace("+ -", "- ") or "0"
