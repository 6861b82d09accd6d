"""The runs that measure a flow's accuracy and its work on one mesh."""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from hydroenv import Flow, Mesh
from hydroenv.analysis.model import LinearModel
from hydroenv.control.laws import Controller
from hydroenv.envs.base import batch_of
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.flows.levels import FORMER_COARSE
from hydroenv.runtime.errors import SolverError
from hydroenv.starts.transfer import interpolated
from hydroenv.stepping.state import BaseFlow, State
from meshes.cases import Case

Figures = dict[str, Any]
"""Measured numbers, or lists of them, by name."""
MeshChoice = str | Path | Mesh

BATCH_SIZE = 16
RANDOM_STEPS = 24
_PULSE_STEPS = 8
_PERIODS = 3  # A periodic flow's figures are taken over this many periods, at the end of a run.
_HIGHER_REYNOLDS = 1.5  # In units of the flow's own Reynolds number.


class Run(NamedTuple):
    """What one environment did in each step of a run."""

    states: list[State]
    infos: list[dict[str, Any]]
    observations: np.ndarray
    costs: np.ndarray

    def at_ends(self, name: str) -> np.ndarray:
        """Return [step] an entry of `info`, summed over the bodies."""
        return np.array([info[name].sum() for info in self.infos])

    def means(self, name: str) -> np.ndarray:
        """Return [step] a quantity's mean over each step, summed over the bodies."""
        return np.array([info["mean"][name].sum() for info in self.infos])


class Trial:
    """One flow on one mesh. Each public method makes a run, and returns its figures.

    Args:
        spin_up: Whether the flow is spun up, as it is for a user. Otherwise a developed state and
            the base flow are interpolated from another mesh, which takes far less time.
    """

    def __init__(self, case: Case, mesh: MeshChoice, spin_up: bool = False) -> None:
        self._case = case
        self._mesh = mesh
        self._spin_up = spin_up

    def steady(self) -> Figures:
        """Measure the steady flow's drag."""
        _, info = self._env.reset(options={"start": "steady"})
        return {"steady drag": info["drag"].sum()}

    def steady_at_re_20(self) -> Figures:
        """Measure the figures of Schaefer and Turek's steady benchmark."""
        poles = [(-0.5, 0), (0.5, 0)]
        env = self._make_env(reynolds=20, spin_up=False, observation="pressure", probes=poles)
        ((front, back),), info = env.reset()
        return {
            "drag at Re 20": info["drag"].sum(),
            "lift at Re 20": info["lift"].sum(),
            "pressure drop at Re 20": float(front - back),
        }

    def eigenvalue(self) -> Figures:
        """Measure the eigenvalue of the steady flow's leading mode."""
        model = LinearModel(self._case.record.id, batch_of(self._env))
        leading = model.modes(1, near=self._case.eigenvalue)[0].eigenvalue
        return {"growth rate": leading.real, "angular frequency": leading.imag}

    def uncontrolled(self) -> Figures:
        """Measure the developed flow without control."""
        run = self._uncontrolled_run
        later_substeps = run.at_ends("substeps")[len(run.costs) // 2 :]
        figures = {
            "cells": len(batch_of(self._env).physics.mesh.cells),
            "substeps": later_substeps.mean(),
        }
        if self._case.signal:
            figures |= self._oscillation(run)
        if self._case.wake:
            times = self._last_periods(run)
            velocities = _resampled(run.observations, times)
            figures["wake"] = [*velocities.mean(axis=0), *velocities.std(axis=0)]
        return figures

    def at_higher_reynolds(self) -> Figures:
        """Measure the flow without control at 1.5 times its Reynolds number."""
        reynolds = _HIGHER_REYNOLDS * self._env.reynolds
        env = self._make_env(reynolds=reynolds, spin_up=False)
        env.reset(options={"start": self._controlled_start})
        run = self._run_without_control(env)
        return {f"{name} at 1.5 Re": value for name, value in self._oscillation(run).items()}

    def violent(self) -> Figures:
        """Apply full-scale actions: one smooth pulse, random ones, and then alternating ones."""
        env = self._env
        env.set_state(self._controlled_start)
        shape = env.action_space.shape
        signs = (-1) ** np.indices(shape).sum(axis=0)  # Neighbouring actuators oppose each other.
        pulse = np.sin(np.pi * (np.arange(_PULSE_STEPS) + 0.5) / _PULSE_STEPS)
        pulsed = _play(env, np.multiply.outer(pulse, signs))
        random = _play(env, np.random.default_rng(0).uniform(-1, 1, (RANDOM_STEPS, *shape)))
        _play(env, np.multiply.outer([1, -1, 1, -1], signs))
        substeps = random.at_ends("substeps")
        return {
            "random substeps": substeps.mean(),
            "batch substeps": expected_maximum(substeps, BATCH_SIZE),
            "pulse power": pulsed.means("power").mean(),
            "random power": random.means("power").mean(),
        }

    def controlled(self) -> Figures:
        """Measure what the flow's classical controller saves, in per cent, and its power.

        As in the benchmark's protocol, the saving is that of the run's last half.
        """
        classical = self._case.record.classical["easy"]
        env = self._make_env(**classical.keywords)
        controller = classical.make(env)
        env.reset(options={"start": self._controlled_start})
        run = _run(env, controller, self._case.controlled_steps)

        scored = slice(len(run.costs) // 2, len(run.costs))
        uncontrolled = self._uncontrolled_run
        if self._case.is_periodic:
            cost_without = _resampled(uncontrolled.costs, self._last_periods(uncontrolled)).mean()
        else:
            cost_without = uncontrolled.costs[scored].mean()
        return {
            "saving": 100 * (cost_without - run.costs[scored].mean()) / abs(cost_without),
            "controlled power": run.means("power").mean(),
        }

    def _make_env(self, **keywords: object) -> FlowVectorEnv:
        defaults = {"precision": "single", "spin_up": self._spin_up, "quantities": ["power"]}
        make_flow = self._case.record.make_flow
        return FlowVectorEnv(make_flow, 1, -1, mesh=self._mesh, **(defaults | keywords))

    @cached_property
    def _env(self) -> FlowVectorEnv:
        if self._case.wake:
            return self._make_env(observation="velocity", probes=self._case.wake)
        return self._make_env()

    @cached_property
    def _developed_start(self) -> State:
        env = self._env
        if self._spin_up:
            env.reset(seed=0)
            return env.get_state()
        source = _developed_state(self._case.record.make_flow)
        env.reset(options={"start": source})
        layout = source.fields[0].layout
        source_mean = layout.fields(velocity=source.base_flow[0].velocity)
        mean = interpolated(source_mean, batch_of(env).physics)["velocity"]
        return env.get_state().changed(base_flow=BaseFlow.of(mean))

    @cached_property
    def _uncontrolled_run(self) -> Run:
        self._env.set_state(self._developed_start)
        return self._run_without_control(self._env)

    def _run_without_control(self, env: FlowVectorEnv) -> Run:
        return _play(env, np.zeros((self._case.uncontrolled_steps, *env.action_space.shape)))

    @cached_property
    def _controlled_start(self) -> State:
        """The state from which control starts. A periodic flow has the same phase on any mesh."""
        if not self._case.is_periodic:
            return self._developed_start
        run = self._uncontrolled_run
        return run.states[round(self._last_periods(run)[-1])]

    def _oscillation(self, run: Run) -> Figures:
        times = self._last_periods(run)
        period = (times[1] - times[0]) * len(times) / _PERIODS * self._env.action_interval
        figures = {"Strouhal number": 1 / period}
        if self._case.signal == "lift":
            figures["mean drag"] = _resampled(run.means("drag"), times).mean()
            figures["lift amplitude"] = np.ptp(_resampled(run.at_ends("lift"), times)) / 2
        return figures

    def _last_periods(self, run: Run) -> np.ndarray:
        return last_periods(run.at_ends(self._case.signal), _PERIODS)


def last_periods(signal: np.ndarray, count: int) -> np.ndarray:
    """Return evenly spaced times over a signal's last whole periods, counted in its samples.

    A period starts where the signal rises through the middle of its range.

    Raises:
        SolverError: If the signal has too few periods.
    """
    later = signal[len(signal) // 2 :]
    spline = CubicSpline(np.arange(len(signal)), signal)
    crossings = spline.solve((later.min() + later.max()) / 2, extrapolate=False)
    rises = crossings[spline(crossings, 1) > 0]
    if len(rises) <= count:
        raise SolverError(f"The run has fewer than {count} periods.")
    return np.linspace(rises[-1 - count], rises[-1], 200 * count, endpoint=False)


def expected_maximum(samples: np.ndarray, draws: int) -> float:
    """Return the mean of the largest of some independent draws from the samples."""
    chance_of_none_larger = np.linspace(0, 1, len(samples) + 1) ** draws
    return float(np.sort(samples) @ np.diff(chance_of_none_larger))


def _resampled(samples: np.ndarray, times: np.ndarray) -> np.ndarray:
    return CubicSpline(np.arange(len(samples)), samples)(times)


def _play(env: FlowVectorEnv, actions: np.ndarray) -> Run:
    """Apply one action after another."""
    remaining = iter(actions)
    return _run(env, lambda observation: next(remaining), len(actions))


def _run(env: FlowVectorEnv, controller: Controller, steps: int) -> Run:
    """Step a batch of one environment from its present state.

    Raises:
        SolverError: If a step fails.
    """
    observations = [batch_of(env).observe()]
    states = []
    infos = []
    rewards = []
    for _ in range(steps):
        observation, reward, _, _, info = env.step(controller(observations[-1]))
        if info["solver_failed"].any():
            raise SolverError("A step ran out of substeps.")
        observations.append(observation)
        states.append(env.get_state())
        infos.append(info)
        rewards.append(reward.item())
    costs = env.baseline["cost"] - np.array(rewards)
    return Run(states, infos, np.vstack(observations[1:]), costs)


@cache
def _developed_state(make_flow: Callable[..., Flow]) -> State:
    """Return a state on the flow's attractor, on a mesh that no search changes."""
    env = FlowVectorEnv(make_flow, mesh=FORMER_COARSE)
    env.reset(seed=0)
    return env.get_state()
