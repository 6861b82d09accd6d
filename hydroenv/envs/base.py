"""What a single environment and a batch both offer, beyond Gymnasium's interface."""

import os
import warnings
from collections.abc import Mapping, Sized
from dataclasses import asdict, replace
from threading import RLock
from typing import Any, cast

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hydroenv.config.config import SETTINGS
from hydroenv.config.setup import RENDER_MODES
from hydroenv.envs.info import entry
from hydroenv.envs.spaces import observation_box
from hydroenv.io import checkpoint
from hydroenv.measures.sampler import MeshData
from hydroenv.measures.surface import Surface
from hydroenv.runtime.checks import as_path, flag
from hydroenv.runtime.controls import is_taped
from hydroenv.runtime.errors import InputError, ReadOnlyError
from hydroenv.runtime.pickling import PickledByValue
from hydroenv.runtime.plain import as_plain
from hydroenv.runtime.threads import one_core
from hydroenv.simulation.batch import Batch
from hydroenv.simulation.gradients import Gradients
from hydroenv.simulation.views import Views
from hydroenv.spec.inputs import Boundaries
from hydroenv.stepping.state import State

METADATA: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 25}


class FlowBase(PickledByValue):
    """Calls from several threads take turns."""

    spec: Any
    _fixed: frozenset[str] = frozenset()

    def __init__(self, batch: Batch, also_fixed: tuple[str, ...] = ()) -> None:
        self._batch, self._views, self._turn = batch, Views(batch), RLock()
        self.render_mode = batch.setup.render_mode
        self._fixed = frozenset(
            {*SETTINGS, *batch.setup.config.flow_keywords, *also_fixed} - {"render_mode"}
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_turn": None}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _turn=RLock())

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._fixed:
            per_episode = name in ("reynolds", "start", "perturbation")
            other_way = f", or reset(options={{{name!r}: ...}})" * per_episode
            raise ReadOnlyError(
                f"{name} cannot be set on an environment: use gymnasium.make(id, {name}=...)"
                f"{other_way}."
            )
        if name == "spec" and value is not None:  # Minari and others write it as JSON.
            value = replace(value, kwargs=as_plain(value.kwargs))
        super().__setattr__(name, value)

    @property
    def observation_names(self) -> list[str]:
        """The name of each entry of an observation."""
        return list(self._batch.simulations.first.sensors.names)

    @property
    def actuator_limit(self) -> float | np.ndarray:
        """The control that an action of 1 asks for; an array if the actuators differ."""
        return _shared(self._batch.physics.limits)

    @property
    def actuator_lag(self) -> float | np.ndarray:
        """The time constant with which a control follows; an array if the actuators differ."""
        return _shared(self._batch.physics.lags)

    @property
    def action_interval(self) -> float:
        """The simulated time of one step."""
        return self._batch.setup.action_interval

    @property
    def reynolds(self) -> float | np.ndarray:
        """That of the present episode; an array if a batch's environments differ."""
        return _shared(self._batch.reynolds)

    @property
    def render_options(self) -> dict[str, Any]:
        """The checked options of a frame. None stands for the flow's default."""
        return asdict(self._batch.setup.render_options)

    @property
    def baseline(self) -> dict[str, Any]:
        """The uncontrolled flow's means of the quantities in `info`, and of the `cost`, at the
        present Reynolds number. In a batch that has several, each has a first axis."""
        batch = self._batch
        with self._turn, one_core():
            each = [batch.simulations[reynolds].task.baseline for reynolds in batch.reynolds]
        if batch.shape and len({*batch.setup.reynolds, *batch.reynolds}) > 1:
            return {name: np.array([own[name] for own in each]) for name in each[0]}
        return entry(each[0], ())

    def get_state(self) -> State:
        """A picklable snapshot of the flow, from which `set_state` or a `start` goes on as if
        unbroken. It holds no step count of the episode, and no generator for later resets."""
        return self._batch.latest.state.detached()

    def set_state(self, state: State) -> None:
        """Go to a snapshot of the same domain. One environment's serves for all of a batch."""
        with self._turn:
            self._batch.restore(state)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state as a checkpoint, which serves as a `start`. It is atomic: whatever
        happens, the path holds either what it held before or the whole checkpoint."""
        save_with(self, path, extra={})

    @property
    def mesh(self) -> MeshData:
        """The `points`, `cells` and `mass_matrix` that go with a `field` at the nodes."""
        return MeshData.of(self._batch.physics.layout)

    def field(
        self, name: str, points: ArrayLike | None = None, *, outside: float | None = None
    ) -> np.ndarray:
        """The "velocity", "pressure", "vorticity" or "temperature" at `points[n, 2]` or the nodes.

        A batch's has a first axis for its environments, and a velocity a last one for u and v. A
        point that is not in the fluid is refused, unless a value is given for those `outside`.
        A span takes `points[n, 3]`, and its velocity and vorticity have three components.
        """
        with self._turn:
            return self._views.field(name, points, outside)

    def surface(self, boundary: Boundaries) -> Surface:
        """The coefficients of pressure and friction along a boundary, or along a list of them.

        They are given at the middle of each edge, in order with the fluid on the left, as a named
        tuple of `points`, `tangents`, `lengths`, `pressure` and `friction`.
        """
        return self._views.surface(boundary)

    def gradient(self, actions: ArrayLike) -> tuple[Any, np.ndarray]:
        """The summed reward of `actions[T, ...]` from the present state, and its gradient.

        A batch gives one total for each environment. The state does not change, and an episode's
        limit does not count. It works in double precision, with the guard's choices held fixed.

        Raises:
            SolverError: If a step runs out of substeps.
        """
        with self._turn:
            run = self.get_state(), self._sequence(actions)
            totals, gradients = Gradients(self._batch.simulations).of_summed_reward(*run)
        return totals if self._batch.shape else totals.item(), gradients.reshape(np.shape(actions))

    def linearize(
        self, *, disturbances: bool = False
    ) -> tuple[csr_array, csr_array, csr_array, csr_array, csr_array]:
        """E, A, B, C and D of E x' = A x + B u, y = C x + D u, about the steady flow.

        u is one environment's action, and y its observation's departure from that of the steady
        flow. x holds the departures of the free velocities and temperatures, the pressures
        and the lagged controls.

        Args:
            disturbances: Whether u, and the end of x, go on with the flow's noise, in standard
                deviations, and then with the signal of each of its disturbances.
        """
        if np.ndim(self.reynolds):
            raise InputError("A linear model has one Reynolds number, and this batch has several.")
        simulation = self._batch.simulations[float(self.reynolds)]
        with one_core():
            model = simulation.linear_model(flag("disturbances", disturbances))
            return model.E, model.A, model.B, *simulation.sensors.linearized(model)

    def _sequence(self, actions: Any) -> np.ndarray:
        def checked() -> np.ndarray:
            if (
                not isinstance(actions, Sized)
                or getattr(actions, "ndim", 1) == 0
                or not len(actions)
            ):
                raise InputError(
                    f"A gradient needs a sequence of one action or more, not {actions!r}."
                )
            return self._batch.check_actions(cast(ArrayLike, actions), leading=(len(actions),))

        return self._batch.ranks.on_first(checked)

    def _checked_for_step(self, actions: ArrayLike) -> np.ndarray:
        checked = self._batch.ranks.on_first(lambda: self._batch.check_actions(actions))
        if is_taped(actions):
            message = "No gradient flows through step(): use reduced_functional() or gradient()."
            warnings.warn(message, stacklevel=3)
        return checked

    def _spaces(self) -> tuple[Box, Box]:
        """One environment's observation space and action space."""
        return (
            observation_box(len(self.observation_names)),
            Box(-1, 1, self._batch.physics.limits.shape, np.float32),
        )


# The package's own wrappers and trainers come in by these, which keeps the environment's names few.


def flow_under(env: Any) -> FlowBase:
    """The environment or batch inside any wrappers."""
    sim = getattr(env, "unwrapped", env)
    sim = getattr(sim, "native_batch", sim)  # From under `AgentsAsEnvs`.
    if not isinstance(sim, FlowBase):
        raise InputError(f"This needs an environment or a native batch of hydroenv, not {env!r}.")
    return sim


def batch_of(env: Any) -> Batch:
    return flow_under(env)._batch


def description(env: Any) -> dict[str, Any]:
    """The id and the keywords, as stored files have them."""
    spec = flow_under(env).spec
    return {"id": spec and spec.id, "keywords": batch_of(env).setup.stored_keywords}


def save_with(env: Any, path: Any, extra: Mapping[str, Any]) -> None:
    """Write a checkpoint that holds further arrays."""
    state = batch_of(env).latest.state
    settings = description(env)
    present = np.unique(state.reynolds).tolist()
    listed = settings["keywords"]["reynolds"]
    if not set(present) <= set(np.ravel(listed)):  # An option of `reset` chose them.
        is_one = len(present) == 1 and not isinstance(listed, list)
        settings["keywords"] = settings["keywords"] | {
            "reynolds": present[0] if is_one else present
        }
    contents = state, settings, extra
    batch_of(env).ranks.on_first(lambda: checkpoint.save(as_path("path", path), *contents))


def _shared(values: np.ndarray) -> float | np.ndarray:
    return values.copy() if np.ptp(values) else float(values[0])
