"""The methods that a single environment and a batch both offer, beyond Gymnasium's interface."""

import json
import os
import warnings
from collections.abc import Mapping, Sized
from dataclasses import asdict, replace
from threading import RLock
from typing import Any, cast

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hydroenv.config.config import SETTINGS
from hydroenv.config.mesh_choice import same_mesh_at
from hydroenv.config.setup import RENDER_MODES
from hydroenv.envs.info import select_entry
from hydroenv.envs.spaces import observation_box
from hydroenv.io import checkpoint, episodes_record
from hydroenv.io.episodes_record import EpisodesRecord
from hydroenv.measures.sampler import MeshData
from hydroenv.measures.surface import Surface
from hydroenv.runtime.checks import as_path, choice, flag
from hydroenv.runtime.controls import is_taped
from hydroenv.runtime.errors import InputError, ReadOnlyError
from hydroenv.runtime.pickling import PickledByValue
from hydroenv.runtime.plain import as_plain
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.simulation.batch import Batch
from hydroenv.simulation.gradients import Gradients
from hydroenv.simulation.views import Views
from hydroenv.spec.flow import check_actuated
from hydroenv.spec.inputs import Boundaries
from hydroenv.stepping.state import State

METADATA: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 25}


class FlowBase(PickledByValue):
    """The base class of a single environment and of a batch. Calls from several threads take turns.

    Setting an attribute that has a keyword's name is refused, since it would have no effect.

    Args:
        also_read_only: The subclass's own keywords, which cannot be set as attributes either.
    """

    spec: EnvSpec | None
    _read_only: frozenset[str] = frozenset()

    def __init__(self, batch: Batch, also_read_only: tuple[str, ...] = ()) -> None:
        self._batch = batch
        self._views = Views(batch)
        self._lock = RLock()
        self.render_mode = batch.setup.render_mode
        keywords = {*SETTINGS, *batch.setup.config.flow_keywords, *also_read_only}
        self._read_only = frozenset(keywords - {"render_mode"})

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, attributes: dict[str, object]) -> None:
        vars(self).update(attributes, _lock=RLock())

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._read_only:
            remedy = f"gymnasium.make(id, {name}=...)"
            if name in ("reynolds", "start", "perturbation"):
                remedy += f", or reset(options={{{name!r}: ...}})"
            raise ReadOnlyError(f"{name} cannot be set on an environment: use {remedy}.")
        if name == "spec" and value is not None:
            # Minari and other libraries write the spec as JSON.
            value = replace(value, kwargs=as_plain(value.kwargs))
        super().__setattr__(name, value)

    @property
    def observation_names(self) -> list[str]:
        """The name of each entry of an observation."""
        return list(self._batch.simulations.first.sensors.names)

    @property
    def actuator_limit(self) -> float | np.ndarray:
        """The control that an action of 1 asks for; an array if the actuators differ."""
        return _scalar_if_uniform(self._batch.physics.limits)

    @property
    def actuator_lag(self) -> float | np.ndarray:
        """The time constant with which a control follows its target.

        It is an array if the actuators differ.
        """
        flow = self._batch.setup.flow
        lags = [float(actuator.lag) for actuator in flow.actuators]
        return _scalar_if_uniform(np.tile(lags, flow.segments))

    @property
    def action_interval(self) -> float:
        """The simulated time of one step."""
        return self._batch.setup.action_interval

    @property
    def reynolds(self) -> float | np.ndarray:
        """The present episode's Reynolds number; an array if a batch's environments differ."""
        return _scalar_if_uniform(self._batch.reynolds)

    @property
    def render_options(self) -> dict[str, Any]:
        """The checked options for rendering a frame. None stands for the flow's default."""
        return asdict(self._batch.setup.render_options)

    @property
    def baseline(self) -> dict[str, Any]:
        """The uncontrolled flow's means of the quantities in `info`, and of the `cost`.

        The means are for the present episode: for its Reynolds number, and for the attractor on
        which it began. Before a reset, they are taken over all attractors. In a batch with several
        Reynolds numbers or attractors, each mean has a first axis for the environments.
        """
        batch = self._batch
        with self._lock, single_threaded_blas():
            tasks = [batch.simulations[reynolds].task for reynolds in batch.reynolds]
            baselines = [
                task.baseline(label).means
                for task, label in zip(tasks, batch.attractors.tolist(), strict=True)
            ]
        has_several_reynolds = len({*batch.setup.reynolds, *batch.reynolds}) > 1
        if not (batch.shape and (has_several_reynolds or tasks[0].has_several_baselines)):
            return select_entry(baselines[0], ())
        stacked = {}
        for name in baselines[0]:
            stacked[name] = np.array([baseline[name] for baseline in baselines])
        return stacked

    def observe(self) -> np.ndarray:
        """Return the present observation, as after `set_state` or `hydroenv.load_checkpoint`."""
        with self._lock:
            observations = self._batch.observe()
        return observations if self._batch.shape else observations[0]

    def get_state(self) -> State:
        """Return a picklable snapshot of the flow.

        From the snapshot, `set_state` or a `start` goes on as if the run were unbroken. It holds
        neither the episode's step count nor the generator for later resets.
        """
        return self._batch.latest.state.detached()

    def set_state(self, state: State) -> None:
        """Go to a snapshot from `get_state`, which must be of the same domain.

        A snapshot of one environment serves for all the environments of a batch.
        """
        with self._lock:
            self._batch.restore(state)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state as a checkpoint, for `hydroenv.load_checkpoint` or as a `start`.

        The write is atomic: whatever happens, the path holds either what it held before or the
        whole checkpoint.
        """
        save_checkpoint_with(self, path, extra={})

    @property
    def mesh(self) -> MeshData:
        """The `points`, `cells` and `mass_matrix` that go with a `field` at the nodes."""
        return MeshData.of(self._batch.physics.layout)

    def field(
        self, name: str, points: ArrayLike | None = None, *, outside: float | None = None
    ) -> np.ndarray:
        """Return the values of a field at some points, or at the mesh's nodes.

        A batch's result has a first axis for its environments. A velocity has a last axis for u
        and v. In a span, the velocity and the vorticity have three components.

        Args:
            name: "velocity", "pressure", "vorticity" or "temperature".
            points: An array of shape `[n, 2]`, or `[n, 3]` in a span. None stands for the nodes.
            outside: The value for points that are not in the fluid. Without it, such a point is
                refused.
        """
        with self._lock:
            return self._views.field(name, points, outside)

    def surface(self, boundary: Boundaries) -> Surface:
        """Return the coefficients of pressure and friction along a boundary, or a list of them.

        The result is a named tuple of `points`, `tangents`, `lengths`, `pressure` and `friction`.
        Its values are at the middle of each edge, in order with the fluid on the left.
        """
        return self._views.surface(boundary)

    def gradient(
        self, actions: ArrayLike, wrt: str = "actions"
    ) -> tuple[float | np.ndarray, np.ndarray]:
        """Return the summed reward of `actions[T, ...]` from the present state, and its gradient.

        A batch gives one sum for each environment. The state does not change, and an episode's
        step limit does not apply. The gradient is computed in double precision, with the guard's
        choices of time step held fixed.

        Args:
            wrt: "actions" gives the gradient in the shape of the actions. "start" gives it by the
                present velocity, in the shape of `field("velocity")`: a start whose velocity
                differs by a small `change` earns `(gradient * change).sum()` more.

        Raises:
            SolverError: If a step runs out of substeps.
        """
        choice("wrt", wrt, ("actions", "start"))
        with self._lock:
            start = self.get_state()
            checked_actions = self._check_action_sequence(actions, wrt)
            adjoint = Gradients(self._batch.simulations)
            if wrt == "start":
                totals, gradients = adjoint.by_start(start, checked_actions)
                shape = self._batch.shape + gradients.shape[1:]
            else:
                totals, gradients = adjoint.of_summed_reward(start, checked_actions)
                shape = np.shape(actions)
        summed_reward = totals if self._batch.shape else totals.item()
        return summed_reward, gradients.reshape(shape)

    def linearize(
        self, *, disturbances: bool = False
    ) -> tuple[csr_array, csr_array, csr_array, csr_array, csr_array]:
        """Return E, A, B, C and D of E x' = A x + B u, y = C x + D u, about the steady flow.

        u is one environment's action. y is the departure of its observation from the steady flow's
        observation. x holds the departures of the free velocities and temperatures, the pressures
        and the lagged controls. With `scales`, the time and y are in your units, and x is scaled.

        Args:
            disturbances: Whether further inputs are appended to u and to x: first the flow's noise,
                in standard deviations, and then the signal of each of its disturbances.
        """
        if np.ndim(self.reynolds):
            raise InputError("A linear model has one Reynolds number, and this batch has several.")
        simulation = self._batch.simulations[float(self.reynolds)]
        with single_threaded_blas():
            model = simulation.linear_model(flag("disturbances", disturbances))
            C, D = simulation.sensors.linearized(model)
            return model.E * self._batch.setup.scales.time, model.A, model.B, C, D

    def _check_action_sequence(self, actions: object, wrt: str = "actions") -> np.ndarray:
        """Check rank 0's action sequence, and return it as [interval, environment, actuator]."""
        if wrt == "actions":
            check_actuated(self._batch.setup.flow, "A gradient by the actions")

        def check() -> np.ndarray:
            is_scalar_array = getattr(actions, "ndim", 1) == 0  # It has `__len__`, which raises.
            if not isinstance(actions, Sized) or is_scalar_array or not len(actions):
                raise InputError(
                    f"A gradient needs a sequence of one action or more, not {actions!r}."
                )
            return self._batch.check_actions(cast(ArrayLike, actions), leading=(len(actions),))

        return self._batch.ranks.on_first(check)

    def _check_step_actions(self, actions: ArrayLike) -> np.ndarray:
        """Check rank 0's actions for one step, and return them as [environment, actuator]."""
        checked_actions = self._batch.ranks.on_first(lambda: self._batch.check_actions(actions))
        if is_taped(actions):
            message = "No gradient flows through step(): use reduced_functional() or gradient()."
            warnings.warn(message, stacklevel=3)
        return checked_actions

    def _episodes_record(self) -> EpisodesRecord:
        """Return the progress of the episodes, which a checkpoint holds beside the state."""
        raise NotImplementedError

    def _single_observation_space(self) -> Box:
        return observation_box(len(self.observation_names))

    def _single_action_space(self) -> Box:
        return Box(-1, 1, self._batch.physics.limits.shape, np.float32)


# The package's wrappers and trainers reach into an environment through the functions below, so that
# the environment itself needs few public names.


def unwrap_flow(env: object) -> FlowBase:
    """Return the environment or the native batch inside any wrappers."""
    unwrapped = getattr(env, "unwrapped", env)
    unwrapped = getattr(unwrapped, "native_batch", unwrapped)  # `AgentsAsEnvs` hides the batch.
    if not isinstance(unwrapped, FlowBase):
        raise InputError(f"This needs an environment or a native batch of hydroenv, not {env!r}.")
    return unwrapped


def batch_of(env: object) -> Batch:
    """Return the `Batch` that holds the state of a wrapped or unwrapped environment."""
    return unwrap_flow(env)._batch


def description(env: object) -> dict[str, Any]:
    """Return an environment's id and keywords, in the form that stored files have."""
    spec = unwrap_flow(env).spec
    return {"id": spec.id if spec else None, "keywords": batch_of(env).setup.stored_keywords}


def save_checkpoint_with(
    env: object, path: str | os.PathLike[str], extra: Mapping[str, ArrayLike]
) -> None:
    """Write a checkpoint of an environment, with further arrays beside its state."""
    sim = unwrap_flow(env)
    batch = sim._batch
    with sim._lock:
        state = batch.latest.state
        record = sim._episodes_record()
    settings = description(env)
    record = replace(record, unstorable=_unstorable_keywords(settings["keywords"]))
    start_names = [start for start in batch.setup.start if isinstance(start, str)]
    if len(start_names) == len(batch.setup.start):
        record = replace(record, keywords=record.keywords | {"start": start_names})
    extra = {**extra, episodes_record.DATASET: record.to_dataset()}
    scales = batch.setup.flow.scales
    if scales:  # The state is in scaled units, and other programs need these to read it.
        extra |= {"scales/length": scales.length, "scales/speed": scales.speed}
    present_reynolds = np.unique(state.reynolds).tolist()
    configured_reynolds = settings["keywords"]["reynolds"]
    if not set(present_reynolds) <= set(np.ravel(configured_reynolds)):
        # An option of `reset` chose the Reynolds numbers, so they replace the keyword.
        is_scalar = len(present_reynolds) == 1 and not isinstance(configured_reynolds, list)
        stored_reynolds = present_reynolds[0] if is_scalar else present_reynolds
        mesh = same_mesh_at(batch.setup.flow, settings["keywords"]["mesh"], stored_reynolds)
        settings["keywords"] = settings["keywords"] | {"reynolds": stored_reynolds, "mesh": mesh}
    batch.ranks.on_first(lambda: checkpoint.save(as_path("path", path), state, settings, extra))


def _unstorable_keywords(keywords: Mapping[str, object]) -> list[str]:
    """Return the names of the keywords whose values JSON cannot hold, such as functions."""
    names = []
    for name, value in keywords.items():
        try:
            json.dumps(value)
        except TypeError:
            names.append(name)
    return names


def _scalar_if_uniform(values: np.ndarray) -> float | np.ndarray:
    """Return one number if all the values are equal, and otherwise a copy of the array."""
    return float(values[0]) if len(np.unique(values)) == 1 else values.copy()
