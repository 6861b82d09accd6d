"""Our own operations on pyadjoint's tape."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hydroenv.fem.balance import balanced, balanced_back
from hydroenv.fem.readout import Series
from hydroenv.runtime.controls import as_control, is_taped
from hydroenv.runtime.firedrake import fd
from hydroenv.stepping.engines.protocols import Objective

import pyadjoint  # isort: skip
from pyadjoint.overloaded_function import overload_function  # isort: skip

_NUDGE = 1e-4  # Of the values, for a second derivative from two first ones.


def interval_reward(
    objective: Objective, series: Series, functions: list[Any], check: Callable[[list[Any]], None]
) -> pyadjoint.AdjFloat:
    """The reward of a series of taped numbers. Every replay makes the check on the functions too:
    in a block of its own, which nothing depends on, pyadjoint would prune it."""

    def at(values: np.ndarray) -> Series:
        readings, inputs = np.split(values, [series.readings.size])
        shaped = readings.reshape(series.readings.shape), inputs.reshape(series.inputs.shape)
        return replace(series, readings=shaped[0], inputs=shaped[1])

    return _Number(
        [*series.readings.flat, *series.inputs.flat],
        lambda values: objective.reward(at(values)).item(),
        lambda values: np.concatenate(objective.reward_slopes(at(values)), axis=None),
        functions,
        check,
    ).recorded()


def balance(actions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`balanced`, of taped numbers."""
    blocks = [
        _Number(
            list(actions),
            partial(_entry, unit, weights),
            partial(balanced_back, to_balanced=unit, weights=weights),
        )
        for unit in np.eye(len(actions))
    ]
    return np.array([block.recorded() for block in blocks], dtype=object)


def _entry(unit: np.ndarray, weights: np.ndarray, actions: np.ndarray) -> float:
    return float(unit @ balanced(actions, weights))


class _Number(pyadjoint.Block):
    """A function of some numbers, whose value and slopes NumPy finds."""

    def __init__(
        self,
        numbers: list[Any],
        value: Callable[[np.ndarray], float],
        slopes: Callable[[np.ndarray], np.ndarray],
        functions: Sequence[Any] = (),
        check: Callable[[list[Any]], None] = lambda functions: None,
    ) -> None:
        super().__init__()
        self._value, self._slopes, self._check, self._count = value, slopes, check, len(numbers)
        for number in numbers:
            is_taped = isinstance(number, pyadjoint.AdjFloat)
            self.add_dependency(number if is_taped else pyadjoint.AdjFloat(number))
        for function in functions:
            self.add_dependency(function)

    def recorded(self) -> pyadjoint.AdjFloat:
        pyadjoint.get_working_tape().add_block(self)
        result = pyadjoint.AdjFloat(self._value(self._values()))
        self.add_output(result.create_block_variable())
        return result

    def recompute_component(self, inputs: list[Any], *rest: Any) -> float:
        self._check(inputs[self._count :])
        return pyadjoint.AdjFloat(self._value(self._values()))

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


def set_constant(constant: fd.Function, value: float) -> None:
    """Firedrake's own `assign` passes a number's tangent on as a number, which no form takes."""
    value = as_control(value)
    with pyadjoint.stop_annotating():
        constant.assign(float(value))
    if pyadjoint.annotate_tape():
        pyadjoint.get_working_tape().add_block(block := _Constant(value))
        block.add_output(constant.create_block_variable())


class _Constant(pyadjoint.Block):
    def __init__(self, value: float) -> None:
        super().__init__()
        self.add_dependency(value if is_taped(value) else pyadjoint.AdjFloat(value))

    def recompute_component(self, inputs: list[float], variable: Any, *rest: Any) -> fd.Function:
        return fd.Function(variable.output.function_space(), val=float(inputs[0]))

    def evaluate_tlm_component(self, inputs: Any, tangents: list[float], *rest: Any) -> fd.Function:
        return self.recompute_component([tangents[0] or 0], *rest)

    def evaluate_adj_component(self, inputs: Any, adj_inputs: list[Any], *rest: Any) -> float:
        return float(adj_inputs[0].dat.data_ro.sum())

    def evaluate_hessian_component(self, inputs: Any, hessian_inputs: Any, *rest: Any) -> float:
        return self.evaluate_adj_component(inputs, hessian_inputs)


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
