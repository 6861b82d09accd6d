"""What a single environment and a batch both show, beyond Gymnasium's interface."""

import os
import warnings
from collections.abc import Mapping, Sized
from dataclasses import asdict
from typing import Any, cast

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from hydroenv.envs.driver import Driver
from hydroenv.envs.gradients import Gradients
from hydroenv.envs.info import entry
from hydroenv.envs.sampler import MeshData
from hydroenv.envs.settings import RENDER_MODES
from hydroenv.envs.spaces import observation_box
from hydroenv.runtime.checks import as_path
from hydroenv.runtime.controls import is_taped
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.threads import one_core
from hydroenv.stepping.state import State

METADATA: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 25}


class Face:
    _driver: Driver
    spec: Any

    @property
    def observation_names(self) -> list[str]:
        """The name of each entry of an observation."""
        return list(self._driver.sensors.names)

    @property
    def actuator_limit(self) -> float | np.ndarray:
        """The control that an action of 1 asks for; an array if the actuators differ."""
        return _shared(self._driver.problem.limits)

    @property
    def actuator_lag(self) -> float | np.ndarray:
        """The time constant with which a control follows; an array if the actuators differ."""
        return _shared(self._driver.problem.lags)

    @property
    def action_interval(self) -> float:
        """The simulated time of one step."""
        return self._driver.settings.action_interval

    @property
    def render_options(self) -> dict[str, Any]:
        """The checked options of a frame. None stands for the flow's default."""
        return asdict(self._driver.settings.render_options)

    @property
    def baseline(self) -> dict[str, Any]:
        """The uncontrolled flow's means of the quantities in `info`, and of the `cost`."""
        return entry(self._driver.baseline, ())

    def get_state(self) -> State:
        """A picklable snapshot of the flow, from which `set_state` or a `start` goes on as if
        unbroken. It holds no step count of the episode, and no generator for later resets."""
        return self._driver.latest.state.copy()

    def set_state(self, state: State) -> None:
        """Go to a snapshot from the same mesh. One environment's serves for all of a batch."""
        self._driver.restore(state)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state as a checkpoint, which serves as a `start`. It is atomic: whatever
        happens, the path holds either what it held before or the whole checkpoint."""
        self._save(path)

    @property
    def mesh(self) -> MeshData:
        """The `points`, `cells` and `mass_matrix` that go with a `field` at the nodes."""
        mesh, mass = self._driver.problem.mesh, self._driver.operators.mass
        return MeshData(mesh.nodes.copy(), mesh.cells[:, [0, 1, 2, 5, 3, 4]], mass.copy())

    def field(
        self, name: str, points: ArrayLike | None = None, *, outside: float | None = None
    ) -> np.ndarray:
        """The "velocity", "pressure" or "vorticity" at `points[n, 2]`, or at the mesh's nodes.

        A batch's has a first axis for its environments, and a velocity a last one for u and v. A
        point that is not in the fluid is refused, unless a value is given for those `outside`.
        """
        values = self._driver.sampler.sample(
            name, list(self._driver.latest.state.fields), points, outside
        )
        return values.reshape(self._driver.shape + values.shape[1:])

    def gradient(self, actions: ArrayLike) -> tuple[Any, np.ndarray]:
        """The summed reward of `actions[T, ...]` from the present state, and its gradient.

        A batch gives one total for each environment. The state does not change, and an episode's
        limit does not count. It works in double precision, with the guard's choices held fixed.

        Raises:
            SolverError: If a step runs out of substeps.
        """
        totals, gradients = Gradients(self._driver).of_summed_reward(self._sequence(actions))
        return totals if self._driver.shape else totals.item(), gradients.reshape(np.shape(actions))

    def linearize(self) -> tuple[csr_array, csr_array, csr_array, csr_array, csr_array]:
        """E, A, B, C and D of E x' = A x + B u, y = C x + D u, about the steady flow.

        u is one environment's action, and y its observation's departure from that of the steady
        flow. x holds the departures of the free velocities, the pressures and the lagged controls.
        """
        with one_core():
            model = self._driver.linear_model()
            return model.E, model.A, model.B, *self._driver.sensors.linearized(model)

    def _settings(self) -> dict[str, Any]:
        return {"id": self.spec and self.spec.id, "keywords": self._driver.settings.keywords()}

    def _save(self, path: Any, extra: Mapping[str, Any] | None = None) -> None:
        from hydroenv.envs import checkpoint  # h5py is slow to import.

        contents = self._driver.latest.state, self._settings(), extra
        self._driver.ranks.on_first(lambda: checkpoint.save(as_path("path", path), *contents))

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
            return self._driver.check_actions(cast(ArrayLike, actions), leading=(len(actions),))

        return self._driver.ranks.on_first(checked)

    def _checked_for_step(self, actions: ArrayLike) -> np.ndarray:
        checked = self._driver.ranks.on_first(lambda: self._driver.check_actions(actions))
        if is_taped(actions):
            message = "No gradient flows through step(): use reduced_functional() or gradient()."
            warnings.warn(message, stacklevel=3)
        return checked

    def _frames(self) -> tuple[np.ndarray, ...]:
        state = self._driver.latest.state
        sources = map(self._driver.sampler.source, state.fields)
        return tuple(map(self._driver.painter.paint, sources, state.control))

    def _spaces(self) -> tuple[Box, Box]:
        """One environment's observation space and action space."""
        return (
            observation_box(len(self._driver.sensors.names)),
            Box(-1, 1, self._driver.problem.limits.shape, np.float32),
        )


def flow_under(env: Any) -> Face:
    """The environment or batch inside any wrappers."""
    if not isinstance(sim := getattr(env, "unwrapped", env), Face):
        raise InputError(f"This needs an environment or a native batch of hydroenv, not {env!r}.")
    return sim


def _shared(values: np.ndarray) -> float | np.ndarray:
    return values.copy() if np.ptp(values) else float(values[0])
