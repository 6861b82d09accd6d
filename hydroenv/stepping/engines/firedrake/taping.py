"""A run on the Firedrake engine, recorded by pyadjoint."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.fem.readout import Series, trapezoid
from hydroenv.runtime.errors import InputError, SolverError
from hydroenv.runtime.firedrake import fd
from hydroenv.runtime.threads import single_threaded_blas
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
    """Record one environment's run on a new tape, and return its summed reward as a functional.

    Args:
        scheme: A scheme that nothing else uses, since the tape keeps hold of its functions.
        inputs: The map from the controls' targets to the inputs at each time step.
        state: The state from which the environment starts.
        actions: [interval, actuator] the actions at which the run is recorded.
        substeps: The number of time steps in each interval.
        objective: The reward of an interval.
    """
    scheme.load(state.fields[0])
    with pyadjoint.set_working_tape() as tape, _annotating():
        # In arrays of objects, NumPy's arithmetic is that of AdjFloat, and so is taped.
        taped_actions = np.frompyfunc(pyadjoint.AdjFloat, 1, 1)(actions)
        tape_controls = [pyadjoint.Control(action) for action in taped_actions.flat]
        last_readings = scheme.read()
        clipped_actions = np.frompyfunc(clip, 1, 1)(taped_actions)
        total = 0.0
        for action, count in zip(clipped_actions, substeps, strict=True):
            dt = inputs.interval / count
            input_values = inputs.over_interval(state, _control_targets(scheme, action), count)
            scheme.mix_history(respacing(dt / state.dt[0]))
            step_readings, watched = _take_steps(scheme, dt, input_values[1:])

            readings = np.array([last_readings, *step_readings], dtype=object)[:, None]
            times = state.time + inputs.elapsed(count)[:, None]
            series = Series(readings, input_values, times, trapezoid(np.array([count])))
            total += interval_reward(objective, series, watched, partial(_check_cfl, scheme, dt))

            last_readings = step_readings[-1]
            last_control = input_values[-1, :, : len(action)]
            # `changed` would cast the taped control to floats, and so cut it from the tape.
            state = replace(state.changed(time=times[-1], dt=dt), control=last_control)
    return _Functional(total, tape_controls, tape=tape)


@contextmanager
def _annotating() -> Iterator[None]:
    """Let pyadjoint record within a block, and restore the caller's setting afterwards."""
    was_annotating = pyadjoint.annotate_tape()
    pyadjoint.continue_annotation()
    try:
        yield
    finally:
        if not was_annotating:
            pyadjoint.pause_annotation()


def _control_targets(scheme: Scheme, action: np.ndarray) -> np.ndarray:
    """Return [actuator] the controls' targets in physical units, from a taped, clipped action."""
    physics = scheme.physics
    if physics.balanced:
        action = balance(action, physics.balance_weights)
    return action * physics.limits


def _take_steps(
    scheme: Scheme, dt: float, input_values: np.ndarray
) -> tuple[list[list[float]], list[fd.Function]]:
    """Take the time steps of one interval, which end at `input_values[step, 1, input]`.

    Returns:
        The readings after each step, and copies of the variables in `scheme.present` after each
        step that the guard checks.
    """
    readings = []
    watched = []
    for step, (values,) in enumerate(input_values, start=1):
        scheme.step(dt, values)
        readings.append(scheme.read())
        if Guard.checks(step, len(input_values)):
            watched += [function.copy(deepcopy=True) for function in scheme.present.values()]
    return readings, watched


def _check_cfl(scheme: Scheme, dt: float, watched: Sequence[fd.Function]) -> None:
    """Raise a `SolverError` if the guard would reject an interval.

    Args:
        watched: The variables in `scheme.present`, at one checked step after another.
    """
    names = list(scheme.present)
    rates = []
    for start in range(0, len(watched), len(names)):
        functions = watched[start : start + len(names)]
        rates.append(scheme.rate(dict(zip(names, functions, strict=True))))
    cfl = dt * np.max(rates)
    guard = Guard(dt, dt, closed=scheme.physics.is_closed)
    if not guard.is_safe(np.asarray(cfl)):
        raise SolverError(
            f"At these actions the recorded steps reach a CFL number of {cfl:.3g}, past the "
            f"limit of {guard.limit}. Record again from them, bound the actions, or lower max_dt."
        )


class _Functional(pyadjoint.ReducedFunctional):
    """A reduced functional that also accepts an ordinary array of actions.

    After a replay that did not finish, it refuses to give derivatives. The arguments of
    `derivative`, `tlm` and `hessian` go to pyadjoint unchanged.
    """

    _replay_finished = True

    def __call__(self, values: ArrayLike) -> float:
        actions = np.ravel(np.array(values, dtype=float))
        if len(actions) != len(self.controls) or np.isnan(actions).any():
            raise InputError(f"The functional needs {len(self.controls)} actions, with no NaN.")
        self._replay_finished = False
        with self._on_own_tape():
            total = super().__call__([pyadjoint.AdjFloat(action) for action in actions])
        self._replay_finished = True
        return total

    def derivative(self, *arguments: object, **keywords: object) -> Any:
        self._require_finished_replay()
        with self._on_own_tape():
            return super().derivative(*arguments, **keywords)

    def tlm(self, *arguments: object, **keywords: object) -> Any:
        self._require_finished_replay()
        with self._on_own_tape():
            return super().tlm(*arguments, **keywords)

    def hessian(self, *arguments: object, **keywords: object) -> Any:
        self._require_finished_replay()
        with self._on_own_tape():
            return super().hessian(*arguments, **keywords)

    def _require_finished_replay(self) -> None:
        if not self._replay_finished:
            raise SolverError("The last replay did not finish: evaluate the functional again.")

    @contextmanager
    def _on_own_tape(self) -> Iterator[None]:
        """Make this functional's tape the working tape, where Firedrake's solves look for it."""
        with pyadjoint.set_working_tape(self.tape), single_threaded_blas():
            yield
