"""What is reported of a flow, and what it costs."""

import numpy as np

from hydroenv.envs.settings import Settings
from hydroenv.fem.problem import Problem

_PENALTY = 100  # In costly steps: a failure must lose more than a bad policy does by going on.


class Task:
    """The cost is drag + lift_weight |lift| + energy + control_weight control^2, each summed over
    all that the flow has."""

    def __init__(self, settings: Settings, problem: Problem) -> None:
        self._columns, self._limits = problem.readings, problem.limits
        self._lift_weight, self._control_weight = settings.lift_weight, settings.control_weight
        flow = settings.flow
        self._reported = (
            ["drag", "lift"] if flow.bodies else ["energy"] + ["shear"] * bool(flow.shear)
        )

    def cost(self, readings: np.ndarray, controls: np.ndarray) -> np.ndarray:
        drag, lift, _, energy = (readings[..., columns] for columns in self._columns)
        terms = drag, self._lift_weight * abs(lift), energy, self._control_weight * controls**2
        return np.concatenate(terms, axis=-1).cumsum(axis=-1)[..., -1]  # In one order, always.

    def slopes(self, readings: np.ndarray, controls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cost's derivatives by the readings and by the controls."""
        by_readings, (drag, lift, _, energy) = np.zeros_like(readings), self._columns
        by_readings[..., [*drag, *energy]] = 1
        by_readings[..., lift] = self._lift_weight * np.sign(readings[..., lift])
        return by_readings, 2 * self._control_weight * controls

    def integrand(self, readings: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """What is averaged over an interval: the readings, and last the cost."""
        return np.concatenate([readings, self.cost(readings, controls)[..., None]], axis=-1)

    def quantities(self, readings: np.ndarray) -> dict[str, np.ndarray]:
        """The readings that `info` reports, in new arrays. One column has no axis of its own."""
        named = {name: readings[..., getattr(self._columns, name)] for name in self._reported}
        return {name: v[..., 0] if v.shape[-1] == 1 else v for name, v in named.items()}

    def penalty(self, baseline_cost: float) -> float:
        """The reward of a step that fails."""
        full_effort = self._control_weight * np.square(self._limits).sum()
        unit_lift = self._lift_weight * len(self._columns.lift)
        return -_PENALTY * max(1, baseline_cost + unit_lift + full_effort)
