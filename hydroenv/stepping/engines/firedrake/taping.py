"""A run on the Firedrake engine, recorded by pyadjoint."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hydroenv.fem.readout import Series, trapezoid
from hydroenv.runtime.errors import InputError, SolverError
from hydroenv.runtime.threads import one_core
from hydroenv.stepping.engines.firedrake.blocks import balance, clip, interval_reward
from hydroenv.stepping.engines.firedrake.scheme import Scheme
from hydroenv.stepping.engines.protocols import Objective
from hydroenv.stepping.guard import Guard
from hydroenv.stepping.inputs import Inputs
from hydroenv.stepping.ipcs import respacing
from hydroenv.stepping.state import State

import numpy_adjoint  # noqa: F401  isort: skip  Lets pyadjoint tape the NumPy floats of `assemble`.
import pyadjoint  # isort: skip


def tape_run(
    scheme: Scheme,
    inputs: Inputs,
    state: State,
    actions: np.ndarray,
    substeps: Sequence[int],
    objective: Objective,
) -> pyadjoint.ReducedFunctional:
    scheme.load(state.fields[0])
    was_taping = pyadjoint.annotate_tape()
    with pyadjoint.set_working_tape() as tape:
        pyadjoint.continue_annotation()
        try:
            # In arrays of objects, NumPy's arithmetic is that of AdjFloat, and so is taped.
            taped = np.frompyfunc(pyadjoint.AdjFloat, 1, 1)(actions)
            controls = [pyadjoint.Control(action) for action in taped.flat]
            readings, total = [scheme.read()], 0.0
            for action, n in zip(np.frompyfunc(clip, 1, 1)(taped), substeps, strict=True):
                dt, checked = inputs.interval / n, []
                shares = action
                if scheme.physics.balanced:
                    shares = balance(action, scheme.physics.balance_weights)
                driven = inputs.over_interval(state, shares * scheme.physics.limits, n)
                scheme.mix_history(respacing(dt / state.dt[0]))
                readings = readings[-1:]
                for step, (values,) in enumerate(driven[1:], start=1):
                    scheme.step(dt, values)
                    readings.append(scheme.read())
                    if Guard.checks(step, n):
                        checked += [f.copy(deepcopy=True) for f in scheme.present.values()]
                times, weights = state.time + inputs.elapsed(n)[:, None], trapezoid(np.array([n]))
                series = Series(np.array(readings, dtype=object)[:, None], driven, times, weights)
                total += interval_reward(objective, series, checked, partial(_check, scheme, dt))
                control = driven[-1, :, : len(action)]
                state = replace(state.changed(time=times[-1], dt=dt), control=control)
        finally:
            if not was_taping:
                pyadjoint.pause_annotation()
    return _Functional(total, controls, tape=tape)


def _check(scheme: Scheme, dt: float, functions: Sequence[Any]) -> None:
    """The guard's checks of an interval, on the watched variables at each of them in turn."""
    names = list(scheme.present)
    moments = (functions[i : i + len(names)] for i in range(0, len(functions), len(names)))
    cfl = dt * np.max([scheme.rate(dict(zip(names, moment, strict=True))) for moment in moments])
    guard = Guard(dt, dt, closed=scheme.physics.is_closed)
    if not guard.is_safe(cfl):
        raise SolverError(
            f"At these actions the recorded steps reach a CFL number of {cfl:.3g}, past the "
            f"limit of {guard.limit}. Record again from them, bound the actions, or lower max_dt."
        )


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
        return self._differentiated(super().derivative, *arguments, **keywords)

    def tlm(self, *arguments: Any, **keywords: Any) -> Any:
        return self._differentiated(super().tlm, *arguments, **keywords)

    def hessian(self, *arguments: Any, **keywords: Any) -> Any:
        return self._differentiated(super().hessian, *arguments, **keywords)

    def _differentiated(self, method: Any, *arguments: Any, **keywords: Any) -> Any:
        if not self._is_whole:
            raise SolverError("The last replay did not finish: evaluate the functional again.")
        with pyadjoint.set_working_tape(self.tape), one_core():
            return method(*arguments, **keywords)
