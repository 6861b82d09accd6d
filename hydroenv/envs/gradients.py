"""Derivatives of a run by its actions."""

import gc
from collections.abc import Iterator
from math import ceil, sqrt
from typing import Any

import numpy as np

from hydroenv.envs.driver import Driver
from hydroenv.runtime.errors import InputError, SolverError
from hydroenv.runtime.threads import one_core
from hydroenv.stepping.adjoint import Sensitivity, pull_back
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Outcome

KEPT_BYTES = 500_000_000  # Past this, states are kept sparsely, for one more forward run.
MAX_TAPED_STEPS = 2000


class Gradients:
    """All in double precision, and without a change to the driver's own state."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._task, self._limits = driver, driver.task, driver.problem.limits

    def step(self, state: State, actions: np.ndarray) -> tuple[Outcome, np.ndarray]:
        """One interval on the compiled engine, and its rewards."""
        with one_core():
            stepper = self._driver.stepper("compiled", "double")
            outcome = stepper.step(state, self._driver.targets(actions), self._task.integrand)
        if outcome.failed.any():
            time = outcome.state.time[outcome.failed][0]
            raise SolverError(
                f"There is no gradient: the step from time {time:g} ran out of substeps."
            )
        if outcome.substeps.max() > MAX_TAPED_STEPS:
            raise InputError(
                f"A gradient keeps each step of an action, up to {MAX_TAPED_STEPS:,}, and this one "
                f"took {outcome.substeps.max():,}: use a shorter action_interval."
            )
        return outcome, self._driver.baseline["cost"] - outcome.mean[:, -1]

    def step_back(
        self,
        state: State,
        actions: np.ndarray,
        substeps: np.ndarray,
        to_rewards: np.ndarray,
        to_end: Sensitivity,
    ) -> tuple[Sensitivity, np.ndarray]:
        """The adjoint of `step`: the sensitivities to its state and to its actions."""
        with one_core():
            stepper = self._driver.stepper("compiled", "double")
            targets = self._driver.targets(actions)
            to_start, to_targets = pull_back(
                stepper, state, targets, substeps, self._task.slopes, -to_rewards, to_end
            )
        return to_start, to_targets * self._limits * (np.abs(actions) <= 1)

    def of_summed_reward(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The totals over `actions[interval, environment, actuator]`, and their gradients."""
        if self._driver.settings.engine == "compiled":
            return self._by_adjoint(actions)
        totals, gradients = np.empty(actions.shape[1]), np.empty_like(actions)
        for i, functional in enumerate(self.reduced_functionals(actions)):
            totals[i], gradients[:, i].flat = functional.functional, functional.derivative()
            functional.tape.clear_tape()
            gc.collect()  # A tape is full of cycles, and Python cannot see its solvers' weight.
        return totals, gradients

    def reduced_functionals(self, actions: np.ndarray) -> Iterator[Any]:
        """The same totals, each as pyadjoint's record of a run on the Firedrake engine."""
        start, baseline = self._driver.latest.state.copy(), float(self._driver.baseline["cost"])
        # The guard chooses alike on both engines, so the fast one finds the steps.
        substeps = np.array([outcome.substeps for outcome, _ in self._run(start, actions)])
        with one_core():
            stepper: Any = self._driver.stepper("firedrake", "double")
        from hydroenv.stepping.taping import tape_run

        def reward(readings: np.ndarray, controls: np.ndarray) -> np.ndarray:
            return baseline - self._task.cost(readings, controls)

        for i in range(len(start)):
            with one_core():
                run = start[i], actions[:, i], substeps[:, i].tolist()
                functional = tape_run(stepper.engine(start.wind[i]), stepper.inputs, *run, reward)
            yield functional

    def _by_adjoint(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        start, count = self._driver.latest.state.copy(), len(actions)
        sensitivity, gradients = Sensitivity.zero(start), np.empty_like(actions)
        stride = 1 if count * sensitivity.fields.nbytes <= KEPT_BYTES else ceil(sqrt(count))
        kept, substeps, totals = {0: start}, [], np.zeros(len(start))
        for done, (outcome, rewards) in enumerate(self._run(start, actions), start=1):
            totals += rewards
            substeps.append(outcome.substeps)
            if done % stride == 0:
                kept[done] = outcome.state

        for t in reversed(range(count)):
            if t not in kept:
                last = t - t % stride
                again = self._run(kept[last], actions[last:t])
                kept |= {last + 1 + k: outcome.state for k, (outcome, _) in enumerate(again)}
            sensitivity, gradients[t] = self.step_back(
                kept.pop(t), actions[t], substeps[t], np.ones(len(start)), sensitivity
            )
        return totals, gradients

    def _run(self, state: State, actions: np.ndarray) -> Iterator[tuple[Outcome, np.ndarray]]:
        for action in actions:
            outcome, rewards = self.step(state, action)
            yield outcome, rewards
            state = outcome.state
