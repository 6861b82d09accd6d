"""Our own operations on pyadjoint's tape."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from hydroenv.fem.readout import Series
from hydroenv.runtime.errors import SolverError
from hydroenv.stepping.engines.protocols import Objective
from hydroenv.stepping.guard import LIMIT, Guard

import pyadjoint  # isort: skip
from pyadjoint.overloaded_function import overload_function  # isort: skip

_NUDGE = 1e-4  # Of the values, for a second derivative from two first ones.


def interval_reward(
    objective: Objective,
    series: Series,
    velocities: list[Any],
    crossing_rate: Callable[[Any], float],
    dt: float,
) -> pyadjoint.AdjFloat:
    """The reward of a series of taped numbers, if at the velocities its steps are safe."""
    block = _Reward(objective, series, velocities, crossing_rate, dt)
    pyadjoint.get_working_tape().add_block(block)
    reward = pyadjoint.AdjFloat(block.value())
    block.add_output(reward.create_block_variable())
    return reward


class _Reward(pyadjoint.Block):
    """It makes the guard's checks again on every replay. In a block of their own, which nothing
    depends on, pyadjoint would prune them."""

    def __init__(
        self,
        objective: Objective,
        series: Series,
        velocities: list[Any],
        crossing_rate: Callable[[Any], float],
        dt: float,
    ) -> None:
        super().__init__()
        self._objective, self._series = objective, series
        self._crossing_rate, self._dt = crossing_rate, dt
        for number in [*series.readings.flat, *series.inputs.flat]:
            is_taped = isinstance(number, pyadjoint.AdjFloat)
            self.add_dependency(number if is_taped else pyadjoint.AdjFloat(number))
        self._count = len(self.get_dependencies())
        for velocity in velocities:
            self.add_dependency(velocity)

    def value(self) -> float:
        return self._objective.reward(self._at(self._values())).item()

    def recompute_component(self, inputs: list[Any], *rest: Any) -> float:
        cfl = self._dt * np.max([self._crossing_rate(u) for u in inputs[self._count :]])
        if not Guard.is_safe(cfl):
            raise SolverError(
                f"At these actions the recorded steps reach a CFL number of {cfl:.3g}, past the "
                f"limit of {LIMIT}. Record again from them, bound the actions, or lower max_dt."
            )
        return pyadjoint.AdjFloat(self.value())

    def prepare_evaluate_adj(self, inputs: Any, adj_inputs: list[float], *rest: Any) -> np.ndarray:
        return adj_inputs[0] * self._slopes(self._values())

    def evaluate_adj_component(self, *arguments: Any) -> float | None:
        *_, index, prepared = arguments
        return float(prepared[index]) if index < self._count else None

    def evaluate_tlm_component(self, *arguments: Any) -> float:
        return float(self._slopes(self._values()) @ self._tangent())

    def prepare_evaluate_hessian(
        self, inputs: Any, hessian_inputs: list[float], adj_inputs: list[float], *rest: Any
    ) -> np.ndarray:
        values, tangent = self._values(), self._tangent()
        nudge = _NUDGE * (np.abs(values).max() or 1) / (np.abs(tangent).max() or 1)
        ahead, behind = (self._slopes(values + sign * nudge * tangent) for sign in (1, -1))
        curvature = (ahead - behind) / (2 * nudge)
        return (hessian_inputs[0] or 0) * self._slopes(values) + adj_inputs[0] * curvature

    def evaluate_hessian_component(self, *arguments: Any) -> float | None:
        *_, index, _, prepared = arguments
        return float(prepared[index]) if index < self._count else None

    def _values(self) -> np.ndarray:
        return np.array([x.saved_output for x in self.get_dependencies()[: self._count]], float)

    def _tangent(self) -> np.ndarray:
        return np.array([x.tlm_value or 0 for x in self.get_dependencies()[: self._count]], float)

    def _slopes(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([x.ravel() for x in self._objective.reward_slopes(self._at(values))])

    def _at(self, values: np.ndarray) -> Series:
        series = self._series
        readings, inputs = np.split(values, [series.readings.size])
        shaped = readings.reshape(series.readings.shape), inputs.reshape(series.inputs.shape)
        return replace(series, readings=shaped[0], inputs=shaped[1])


class _Clip(pyadjoint.Block):
    """Taped, because a replay may go where the recording did not."""

    def __init__(self, action: float, **ignored: Any) -> None:
        super().__init__()
        self.add_dependency(action)

    def recompute_component(self, inputs: list[float], *rest: Any) -> float:
        return _clipped(inputs[0])

    def evaluate_adj_component(
        self, inputs: list[float], adj_inputs: list[float], *rest: Any
    ) -> float:
        return adj_inputs[0] * (abs(inputs[0]) <= 1)

    def evaluate_tlm_component(
        self, inputs: list[float], tlm_inputs: list[float], *rest: Any
    ) -> float:
        return self.evaluate_adj_component(inputs, tlm_inputs)

    def evaluate_hessian_component(
        self, inputs: list[float], hessian_inputs: list[float], *rest: Any
    ) -> float:
        return self.evaluate_adj_component(inputs, hessian_inputs)


def _clipped(action: float) -> float:
    return pyadjoint.AdjFloat(min(max(float(action), -1), 1))


clip = overload_function(_clipped, _Clip)
