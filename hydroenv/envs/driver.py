"""A batch of simulations, with their rewards and observations. It knows nothing of episodes."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from math import prod
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from hydroenv.envs.advice import warn_of_rough_settings
from hydroenv.envs.picture.canvas import Canvas
from hydroenv.envs.picture.painter import Painter, Scene
from hydroenv.envs.sampler import Sampler
from hydroenv.envs.sensors import Sensors
from hydroenv.envs.settings import Settings, Start
from hydroenv.envs.task import Task
from hydroenv.fem.linear import LinearModel
from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.fem.sampling import Points
from hydroenv.flows import FlowSource
from hydroenv.runtime.errors import InputError, SolverWarning, require
from hydroenv.runtime.ranks import Ranks
from hydroenv.runtime.threads import one_core
from hydroenv.starts.catalogue import Starts
from hydroenv.stepping.engines import Engine
from hydroenv.stepping.engines.compiled import CompiledEngine
from hydroenv.stepping.guard import LIMIT, Guard
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Outcome, Stepper


class Driver:
    """Every method that raises leaves the batch as it was.

    Attributes:
        shape: That of the batch as its user sees it: `()` for a single environment.
    """

    def __init__(self, settings: Settings, shape: tuple[int, ...]) -> None:
        self.settings, self.shape, self.size = settings, shape, prod(shape)
        self.ranks = Ranks(settings.comm)
        self.problem = Problem(settings.flow, settings.mesh, settings.reynolds)
        self.task = Task(settings, self.problem)
        self._guard = Guard(settings.action_interval, settings.max_dt, settings.max_substeps)
        self._latest: Outcome | None = None
        self._failed = np.zeros(self.size, dtype=bool)
        self._has_warned = False
        self.sensors  # noqa: B018  A bad probe or start is refused now, before any work.
        self._usual_start = self._resolve(settings.start)
        Canvas(self.problem.mesh.nodes, settings.render_options)  # And so is a bad window or size.
        warn_of_rough_settings(settings, self.problem)

    @classmethod
    def of(
        cls,
        flow: FlowSource,
        keywords: Mapping[str, Any],
        shape: tuple[int, ...],
        also_known: Sequence[str] = (),
    ) -> Self:
        with Ranks(keywords.get("comm")).together():
            return cls(Settings.of(flow, keywords, also_known), shape)

    def __getstate__(self) -> dict[str, Any]:
        """Without the cached properties, which hold compiled code and are built again."""
        cached = [name for name, kind in vars(Driver).items() if isinstance(kind, cached_property)]
        return {name: value for name, value in vars(self).items() if name not in cached}

    @cached_property
    def sensors(self) -> Sensors:
        points = self.settings.probes
        probes = (
            None if points is None else Points(self.problem.mesh, points).require_fluid("probe")
        )
        return Sensors(self.problem, self.settings.observation, probes)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.problem.mesh)

    @cached_property
    def painter(self) -> Painter:
        problem = self.problem
        scene = Scene(
            mesh=problem.mesh,
            walls=problem.held.all(axis=1),
            sensor=problem.sensed[:0] if len(problem.bodies) else problem.sensed,  # Not a body.
            actuators=list(np.abs(problem.profiles[:, problem.mesh.facets[:, 2]]).max(2) > 1e-9),
            limits=problem.limits,
            probes=self.settings.probes,
        )
        typical = self.sampler.source(self._starts.attractor.snapshot)
        return Painter(scene, self.settings.render_options, typical)

    @cached_property
    def operators(self) -> Operators:
        return Operators(self.problem)

    @cached_property
    def baseline(self) -> dict[str, np.ndarray]:
        """The uncontrolled flow's mean quantities and cost."""
        with one_core():
            readings = self._starts.attractor.readings
        cost = self.task.cost(readings, np.zeros((len(readings), 1))).mean()
        return self.task.quantities(readings.mean(axis=0)) | {"cost": cost}

    def episode(
        self, options: Mapping[str, Any] | None, also_known: Sequence[str] = ()
    ) -> tuple[str | State, float]:
        """The checked start and perturbation that the options of a reset ask for."""
        start, perturbation = self.settings.episode(options, also_known)
        is_usual = start is self.settings.start
        return self._usual_start if is_usual else self._resolve(start), perturbation

    def reset(
        self,
        which: np.ndarray,
        rngs: Sequence[np.random.Generator],
        start: str | State,
        perturbation: float,
    ) -> None:
        """Start the environments numbered in `which` anew, each with its own generator."""
        if self._latest is None and len(which) < self.size:
            raise ResetNeeded("The first reset must be of every environment.")
        starts = [start[i % len(start)] if isinstance(start, State) else start for i in which]
        if self.ranks.comm is not None:
            self._agree(rngs, start)
        with one_core():
            state = State.join(
                self._starts.draw(start, perturbation, rngs[i], self._stepper)
                for i, start in zip(which, starts, strict=True)
            )
        mean = self.task.integrand(state.readings, state.control)
        outcome = Outcome(state, mean, np.zeros(len(state), dtype=int), state.rate * state.dt)
        self._record(which, outcome, failed=np.zeros(len(state), dtype=bool))

    def restore(self, state: State) -> None:
        def checked() -> str | State:
            if not isinstance(state, State):
                raise InputError(
                    f"A state comes from get_state(); this is a {type(state).__name__}."
                )
            return self._resolve(state)

        unused = [np.random.default_rng(0)] * self.size
        self.reset(np.arange(self.size), unused, self.ranks.on_first(checked), perturbation=0)

    def step(self, which: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """Apply checked actions to the environments in `which`, and return their rewards."""
        state, targets = self.latest.state[which], self.targets(actions[which])
        with one_core():
            outcome = self._stepper.step(state, targets, self.task.integrand)
        if outcome.failed.any() and not self._has_warned:
            self._warn(outcome)
        self._record(which, outcome, outcome.failed)
        cost = self.baseline["cost"]
        return np.where(outcome.failed, self.task.penalty(float(cost)), cost - outcome.mean[:, -1])

    def targets(self, actions: np.ndarray) -> np.ndarray:
        return actions.clip(-1, 1) * self.problem.limits

    def check_actions(self, actions: ArrayLike, leading: tuple[int, ...] = ()) -> np.ndarray:
        """[*leading, environment, actuator] from actions in the user's shape."""
        shape = (*leading, *self.shape, len(self.problem.limits))
        try:
            values = np.asarray(actions).astype(float, casting="same_kind")
        except (TypeError, ValueError):
            raise InputError(f"An action is an array of real numbers, not {actions!r}.") from None
        if values.shape != shape and (*values.shape, 1) != shape:
            raise InputError(f"The action's shape must be {shape}, not {values.shape}.")
        if np.isnan(values).any():
            raise InputError(f"The action holds a NaN: {values.tolist()}.")
        return values.reshape(*leading, self.size, -1)

    @property
    def latest(self) -> Outcome:
        """Each environment's last step or reset."""
        if self._latest is None:
            raise ResetNeeded("Call reset() first.")
        return self._latest

    def observe(self) -> np.ndarray:
        return self.sensors.read(self.latest.state).astype(np.float32, order="C")

    def info(self) -> dict[str, Any]:
        """New arrays, with one entry for each environment."""
        latest = self.latest
        return {
            "time": latest.state.time.copy(),
            "control": latest.state.control.copy(),
            "cfl": latest.cfl.copy(),
            "substeps": latest.substeps.copy(),
            "solver_failed": self._failed.copy(),
            **self.task.quantities(latest.state.readings),
            "mean": self.task.quantities(latest.mean),
        }

    def stepper(self, engine: str, precision: str) -> Stepper:
        """The batch's own, or another that a gradient needs."""
        if (engine, precision) not in self._steppers:
            wind, threads = self._starts.attractor.wind, self.settings.num_threads
            new_engine = partial(self._new_engine, engine, precision)
            self._steppers[engine, precision] = Stepper(
                self.problem, wind, new_engine, self._guard, threads
            )
        return self._steppers[engine, precision]

    def linear_model(self) -> LinearModel:
        return LinearModel(self.problem, self.operators, self._starts.steady.velocity[0])

    @cached_property
    def _starts(self) -> Starts:
        return Starts(self.settings.flow, self.problem, self.operators)

    @cached_property
    def _steppers(self) -> dict[tuple[str, str], Stepper]:
        return {}

    @property
    def _stepper(self) -> Stepper:
        return self.stepper(self.settings.engine, self.settings.precision)

    def _new_engine(self, name: str, precision: str, wind: np.ndarray) -> Engine:
        steady = self._starts.steady.velocity[0]
        if name == "firedrake":
            require("firedrake", extra="firedrake")
            from hydroenv.stepping.engines.firedrake import FiredrakeEngine

            return FiredrakeEngine(self.problem, steady, wind, self.ranks.comm)
        return CompiledEngine(
            self.problem, self.operators, steady, wind, np.dtype(precision), self.size
        )

    def _record(self, which: np.ndarray, outcome: Outcome, failed: np.ndarray) -> None:
        def merged(old: Any, new: Any) -> Any:
            # Not in place: Ray hands a pickled environment over with its arrays read-only.
            (result := old.copy())[which] = new
            return result

        parts = vars(self._latest or outcome).values(), vars(outcome).values()
        self._latest, self._failed = Outcome(*map(merged, *parts)), merged(self._failed, failed)

    def _resolve(self, start: Start) -> str | State:
        if isinstance(start, Path):
            from hydroenv.envs import checkpoint

            return checkpoint.load(start, self.problem, self.size)
        if isinstance(start, State):
            if len(start) not in (1, self.size):
                raise InputError(f"A state of {len(start)} environments cannot start {self.size}.")
            if misfit := start.misfit(self.problem):
                raise InputError(f"The state is from {misfit}.")
        return start

    def _agree(self, rngs: Sequence[np.random.Generator], start: str | State) -> None:
        """Give every rank rank 0's generators. And load the records now, as a rank that failed
        to do so later would leave the others waiting in a solve."""
        states = self.ranks.on_first(lambda: [rng.bit_generator.state for rng in rngs])
        for rng, state in zip(rngs, states, strict=True):
            rng.bit_generator.state = state
        with self.ranks.together(), one_core():
            self._starts.load(start)

    def _warn(self, outcome: Outcome) -> None:
        first = outcome.failed.argmax()
        self._has_warned = True
        warnings.warn(
            f"The step from time {outcome.state.time[first]:g} ran out of its {self._guard.budget} "
            f"substeps, at a CFL number of {outcome.cfl[first]:.3g} (the limit is {LIMIT}; a step "
            f"needs at least {self._guard.ladder[0]}), so the episode is truncated. Raise "
            "max_substeps, or use a finer mesh or a lower Reynolds number. Later failures show "
            "only in info['solver_failed'].",
            SolverWarning,
            stacklevel=4,
        )
