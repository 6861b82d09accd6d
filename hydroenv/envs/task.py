"""What is reported of a flow, and what it costs."""

import numpy as np

from hydroenv.envs.settings import Settings

_PENALTY = 100  # In costly steps: a failure must lose more than a bad policy does by going on.


class Task:
    """The cost is drag + lift_weight |lift|, summed over the bodies, or the fluctuation energy of
    a flow that has none; plus control_weight control^2, summed over the actuators."""

    def __init__(self, settings: Settings) -> None:
        self._bodies, self._has_shear = len(settings.flow.bodies), bool(settings.flow.shear)
        self._lift_weight, self._control_weight = settings.lift_weight, settings.control_weight
        self._limits = np.array([actuator.limit for actuator in settings.flow.actuators])

    def cost(self, readings: np.ndarray, controls: np.ndarray) -> np.ndarray:
        effort = self._control_weight * np.square(controls).sum(axis=-1)
        if not self._bodies:
            return self.quantities(readings)["energy"] + effort
        drag, lift = self._forces(readings)
        return drag.sum(axis=-1) + self._lift_weight * np.abs(lift).sum(axis=-1) + effort

    def integrand(self, readings: np.ndarray, controls: np.ndarray) -> np.ndarray:
        """What is averaged over an interval: the readings, and last the cost."""
        return np.concatenate([readings, self.cost(readings, controls)[..., None]], axis=-1)

    def quantities(self, readings: np.ndarray) -> dict[str, np.ndarray]:
        """The readings that `info` reports, in new arrays. One body has no axis of its own."""
        if not self._bodies:
            shear = {"shear": readings[..., 0].copy()} if self._has_shear else {}
            return {"energy": readings[..., 1].copy(), **shear}
        body = 0 if self._bodies == 1 else slice(None)
        drag, lift = self._forces(readings)
        return {"drag": drag[..., body].copy(), "lift": lift[..., body].copy()}

    def penalty(self, baseline_cost: float) -> float:
        """The reward of a step that fails."""
        full_effort = self._control_weight * np.square(self._limits).sum()
        return -_PENALTY * max(1, baseline_cost + self._lift_weight * self._bodies + full_effort)

    def _forces(self, readings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return readings[..., : self._bodies], readings[..., self._bodies : 2 * self._bodies]
