"""Custom operations on pyadjoint's tape.

Each is a `pyadjoint.Block`. pyadjoint calls a block's methods with positional arguments, and those
that a method does not need are collected in `unused`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hydroenv.fem.balance import balanced, balanced_adjoint
from hydroenv.fem.readout import Series
from hydroenv.runtime.controls import as_control, is_taped
from hydroenv.runtime.firedrake import fd
from hydroenv.stepping.engines.protocols import Objective

import pyadjoint  # isort: skip
from pyadjoint.block_variable import BlockVariable  # isort: skip
from pyadjoint.overloaded_function import overload_function  # isort: skip

# The step, relative to the values, of the central difference that gives second derivatives.
_RELATIVE_STEP = 1e-4


def interval_reward(
    objective: Objective,
    series: Series,
    functions: list[fd.Function],
    check: Callable[[list[fd.Function]], None],
) -> pyadjoint.AdjFloat:
    """Return the reward of a series of taped numbers, as a taped number.

    Every replay of the tape also calls `check` on the replayed `functions`. The check shares the
    reward's block, because pyadjoint would prune a block on which nothing depends.
    """

    def series_with(values: np.ndarray) -> Series:
        readings, inputs = np.split(values, [series.readings.size])
        return replace(
            series,
            readings=readings.reshape(series.readings.shape),
            inputs=inputs.reshape(series.inputs.shape),
        )

    def reward(values: np.ndarray) -> float:
        return objective.reward(series_with(values)).item()

    def reward_slopes(values: np.ndarray) -> np.ndarray:
        return np.concatenate(objective.reward_slopes(series_with(values)), axis=None)

    numbers = [*series.readings.flat, *series.inputs.flat]
    return _NumpyFunction(numbers, reward, reward_slopes, functions, check).record()


def balance(actions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `balanced(actions, weights)` for an array of taped numbers."""
    blocks = [
        _NumpyFunction(
            list(actions),
            value=partial(_balanced_entry, unit, weights),
            slopes=partial(balanced_adjoint, to_balanced=unit, weights=weights),
        )
        for unit in np.eye(len(actions))
    ]
    return np.array([block.record() for block in blocks], dtype=object)


def _balanced_entry(unit: np.ndarray, weights: np.ndarray, actions: np.ndarray) -> float:
    """Return the entry of the balanced actions that a unit vector picks."""
    return float(unit @ balanced(actions, weights))


class _NumpyFunction(pyadjoint.Block):
    """A scalar function of some numbers, whose value and gradient NumPy computes.

    Args:
        numbers: The function's arguments, taped or not.
        value: Gives the function's value, from an array of the arguments.
        slopes: Gives the function's gradient, from an array of the arguments.
        functions: Further dependencies, which do not affect the value.
        check: Is called with the replayed `functions` in every replay.
    """

    def __init__(
        self,
        numbers: list[float],
        value: Callable[[np.ndarray], float],
        slopes: Callable[[np.ndarray], np.ndarray],
        functions: Sequence[fd.Function] = (),
        check: Callable[[list[fd.Function]], None] = lambda functions: None,
    ) -> None:
        super().__init__()
        self._value = value
        self._slopes = slopes
        self._check = check
        self._num_arguments = len(numbers)
        for number in numbers:
            is_adj_float = isinstance(number, pyadjoint.AdjFloat)
            self.add_dependency(number if is_adj_float else pyadjoint.AdjFloat(number))
        for function in functions:
            self.add_dependency(function)

    def record(self) -> pyadjoint.AdjFloat:
        """Add this block to the working tape, and return its result."""
        pyadjoint.get_working_tape().add_block(self)
        result = pyadjoint.AdjFloat(self._value(self._arguments()))
        self.add_output(result.create_block_variable())
        return result

    def recompute_component(self, inputs: list[float | fd.Function], *unused: object) -> float:
        self._check(inputs[self._num_arguments :])
        return pyadjoint.AdjFloat(self._value(self._arguments()))

    def prepare_evaluate_adj(
        self, inputs: object, adj_inputs: list[float], *unused: object
    ) -> np.ndarray:
        return adj_inputs[0] * self._slopes(self._arguments())

    def evaluate_adj_component(
        self,
        inputs: object,
        adj_inputs: object,
        block_variable: BlockVariable,
        index: int,
        prepared: np.ndarray,
    ) -> float | None:
        return self._component(prepared, index)

    def evaluate_tlm_component(self, *unused: object) -> float:
        return float(self._slopes(self._arguments()) @ self._tangent())

    def prepare_evaluate_hessian(
        self, inputs: object, hessian_inputs: list[float], adj_inputs: list[float], *unused: object
    ) -> np.ndarray:
        arguments = self._arguments()
        tangent = self._tangent()
        h = _RELATIVE_STEP * (np.abs(arguments).max() or 1) / (np.abs(tangent).max() or 1)
        ahead = self._slopes(arguments + h * tangent)
        behind = self._slopes(arguments - h * tangent)
        curvature = (ahead - behind) / (2 * h)
        return (hessian_inputs[0] or 0) * self._slopes(arguments) + adj_inputs[0] * curvature

    def evaluate_hessian_component(
        self,
        inputs: object,
        hessian_inputs: object,
        adj_inputs: object,
        block_variable: BlockVariable,
        index: int,
        relevant_dependencies: object,
        prepared: np.ndarray,
    ) -> float | None:
        return self._component(prepared, index)

    def _component(self, derivatives: np.ndarray, index: int) -> float | None:
        """Return the derivative by one dependency, or None if that is one of the `functions`."""
        return float(derivatives[index]) if index < self._num_arguments else None

    def _arguments(self) -> np.ndarray:
        variables = self.get_dependencies()[: self._num_arguments]
        return np.array([variable.saved_output for variable in variables], float)

    def _tangent(self) -> np.ndarray:
        variables = self.get_dependencies()[: self._num_arguments]
        return np.array([variable.tlm_value or 0 for variable in variables], float)


def set_constant(constant: fd.Function, value: float) -> None:
    """Assign a number, which may be taped, to a function in the space of constants.

    Firedrake's own `assign` passes a number's tangent on as a number, which no form accepts.
    """
    value = as_control(value)
    with pyadjoint.stop_annotating():
        constant.assign(float(value))
    if pyadjoint.annotate_tape():
        block = _SetConstant(value)
        pyadjoint.get_working_tape().add_block(block)
        block.add_output(constant.create_block_variable())


class _SetConstant(pyadjoint.Block):
    """The assignment of a number to a function in the space of constants."""

    def __init__(self, value: float) -> None:
        super().__init__()
        self.add_dependency(value if is_taped(value) else pyadjoint.AdjFloat(value))

    def recompute_component(
        self, inputs: list[float], block_variable: BlockVariable, *unused: object
    ) -> fd.Function:
        return fd.Function(block_variable.output.function_space(), val=float(inputs[0]))

    def evaluate_tlm_component(
        self,
        inputs: object,
        tlm_inputs: list[float],
        block_variable: BlockVariable,
        *unused: object,
    ) -> fd.Function:
        return self.recompute_component([tlm_inputs[0] or 0], block_variable)

    def evaluate_adj_component(
        self, inputs: object, adj_inputs: list[fd.Cofunction], *unused: object
    ) -> float:
        return float(adj_inputs[0].dat.data_ro.sum())

    def evaluate_hessian_component(
        self, inputs: object, hessian_inputs: list[fd.Cofunction], *unused: object
    ) -> float:
        return self.evaluate_adj_component(inputs, hessian_inputs)


class _Clip(pyadjoint.Block):
    """The clipping of an action to [-1, 1].

    Clipping is taped, because a replay may pass a limit that the recording did not.
    """

    def __init__(self, action: float, **unused: object) -> None:
        super().__init__()
        self.add_dependency(action)

    def recompute_component(self, inputs: list[float], *unused: object) -> float:
        return _clipped(inputs[0])

    def evaluate_adj_component(
        self, inputs: list[float], adj_inputs: list[float], *unused: object
    ) -> float:
        return adj_inputs[0] * (abs(inputs[0]) <= 1)

    def evaluate_tlm_component(
        self, inputs: list[float], tlm_inputs: list[float], *unused: object
    ) -> float:
        return self.evaluate_adj_component(inputs, tlm_inputs)

    def evaluate_hessian_component(
        self, inputs: list[float], hessian_inputs: list[float], *unused: object
    ) -> float:
        return self.evaluate_adj_component(inputs, hessian_inputs)


def _clipped(action: float) -> float:
    return pyadjoint.AdjFloat(min(max(float(action), -1), 1))


clip = overload_function(_clipped, _Clip)
