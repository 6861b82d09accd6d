"""A run on the Firedrake engine, recorded by pyadjoint."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hydroenv.runtime.errors import InputError, SolverError
from hydroenv.runtime.threads import one_core
from hydroenv.stepping.engines.firedrake import FiredrakeEngine
from hydroenv.stepping.guard import LIMIT, Guard
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.ipcs import respacing
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Integrand, trapezoid_mean

import numpy_adjoint  # noqa: F401  isort: skip  Lets pyadjoint tape the NumPy floats of `assemble`.
import pyadjoint  # isort: skip
from pyadjoint.overloaded_function import overload_function  # isort: skip


def tape_run(
    engine: FiredrakeEngine,
    inputs: Inputs,
    state: State,
    actions: np.ndarray,
    substeps: list[int],
    reward: Integrand,
) -> pyadjoint.ReducedFunctional:
    """One environment's summed mean reward as a function of `actions[interval, actuator]`, on a
    tape of its own, with each interval divided as given."""
    scheme, state = engine.new_scheme(), state.copy()
    scheme.load(state.fields[0])
    was_taping = pyadjoint.annotate_tape()
    with pyadjoint.set_working_tape() as tape:
        pyadjoint.continue_annotation()
        try:
            # In arrays of objects, NumPy's arithmetic is that of AdjFloat, and so is taped.
            taped = np.frompyfunc(pyadjoint.AdjFloat, 1, 1)(actions)
            controls = [pyadjoint.Control(action) for action in taped.flat]
            control, readings, total = state.control, state.readings[0], 0.0
            for action, n in zip(np.frompyfunc(_clip, 1, 1)(taped), substeps, strict=True):
                dt, path = inputs.interval / n, inputs.controls(control, action * inputs.limits, n)
                scheme.mix_history(respacing(dt / state.dt[0]))
                series = [readings]
                for step, values in enumerate(inputs.of_steps(state, path), start=1):
                    series.append(scheme.step(dt, *values))
                    if Guard.checks(step, n):
                        tape.add_block(_Safety(scheme.velocity[0], engine.crossing_rate, dt))
                rewards = reward(np.array(series, dtype=object)[:, None], path)
                total += trapezoid_mean(rewards[..., None], np.array([n])).item()
                control, readings = path[-1], series[-1]
                state.time[0], state.dt[0] = state.time[0] + inputs.interval, dt
        finally:
            if not was_taping:
                pyadjoint.pause_annotation()
    return _Functional(total, controls, tape=tape)


class _Functional(pyadjoint.ReducedFunctional):
    """Takes plain arrays of actions too, and gives no derivative of half a replay."""

    _is_whole = True

    def __call__(self, values: Any) -> float:
        actions = np.ravel(np.array(values, dtype=float))
        if len(actions) != len(self.controls) or np.isnan(actions).any():
            raise InputError(f"The functional needs {len(self.controls)} actions, with no NaN.")
        self._is_whole = False
        # Firedrake's solves look for their tape as the working one.
        with pyadjoint.set_working_tape(self.tape), one_core():
            total = super().__call__([pyadjoint.AdjFloat(action) for action in actions])
        self._is_whole = True
        return total

    def derivative(self, *arguments: Any, **keywords: Any) -> Any:
        if not self._is_whole:
            raise SolverError("The last replay did not finish: evaluate the functional again.")
        with one_core():
            return super().derivative(*arguments, **keywords)


class _Safety(pyadjoint.Block):
    """The guard's check, made again on every replay."""

    def __init__(self, velocity: Any, crossing_rate: Callable[[Any], float], dt: float) -> None:
        super().__init__()
        self.add_dependency(velocity)
        self._crossing_rate, self._dt = crossing_rate, dt

    def recompute(self, markings: bool = False) -> None:
        cfl = self._dt * self._crossing_rate(self.get_dependencies()[0].saved_output)
        if not Guard.is_safe(np.array(cfl)):
            raise SolverError(
                f"At these actions the recorded steps reach a CFL number of {cfl:.3g}, past the "
                f"limit of {LIMIT}. Record again from them, bound the actions, or lower max_dt."
            )


class _ClipBlock(pyadjoint.Block):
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


_clip = overload_function(_clipped, _ClipBlock)
