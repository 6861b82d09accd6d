"""A model with Stable-Baselines3's `predict`, as the controller of a batch."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv

from hydroenv.envs.base import FlowBase, unwrap_flow
from hydroenv.evaluation.actions import PolicyFault
from hydroenv.evaluation.memory import Holdings
from hydroenv.evaluation.noise import Noise
from hydroenv.runtime.errors import InputError


@runtime_checkable
class Model(Protocol):
    """Anything that follows Stable-Baselines3's convention for acting on a batch."""

    def predict(
        self, observation: Any, state: Any, episode_start: Any, deterministic: bool
    ) -> tuple[Any, Any]:
        """Return the actions, and the memory to pass as `state` in the next call."""


class ModelController:
    """A controller that calls a model on the whole batch, and carries the model's state.

    The constructor refuses a model whose spaces are not those of the batch.
    """

    def __init__(self, model: Model, envs: VectorEnv) -> None:
        _check_spaces(model, envs)
        self._model = model
        self._envs = envs
        self._normaliser = None
        if hasattr(model, "get_vec_normalize_env"):
            self._normaliser = model.get_vec_normalize_env()
        self._state: object = None
        self._noise: Noise | None = None

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        episode_start = np.full(self._envs.num_envs, self._noise is None)
        if self._noise is None:  # The reset has happened by now, so the seed is known.
            native: Any = unwrap_flow(self._envs)
            self._noise = Noise(Holdings(self._model).generators, [native.np_random_seed])
        if self._normaliser is not None:
            observations = self._normaliser.normalize_obs(observations)  # It updates nothing.
        with self._noise.in_place():
            returned = self._model.predict(
                observations, state=self._state, episode_start=episode_start, deterministic=True
            )
        if not isinstance(returned, tuple) or len(returned) != 2:
            kind = type(returned).__name__
            raise PolicyFault(f"returned a {kind} from predict, and not (actions, state)")
        actions, self._state = returned
        return actions


def training_flow(model: Model) -> FlowBase | None:
    """Return the environment that a model of Stable-Baselines3 holds, if it is in this process."""
    get_env = getattr(model, "get_env", None)
    vec_env = getattr(get_env(), "unwrapped", None) if get_env else None
    # Workers in other processes may have ended, and would never answer.
    if vec_env is None or hasattr(vec_env, "remotes") or not hasattr(vec_env, "get_attr"):
        return None
    try:
        return unwrap_flow(vec_env.get_attr("unwrapped")[0])
    except (InputError, AttributeError):
        return None


def _check_spaces(model: Model, envs: VectorEnv) -> None:
    """Raise if a model declares spaces, and they are not those of one environment of the batch."""
    spaces = {"observation": envs.single_observation_space, "action": envs.single_action_space}
    for kind, space in spaces.items():
        declared = getattr(model, f"{kind}_space", None)
        if declared is None:
            continue
        # The bounds of observations only describe them, but those of actions set their scale.
        is_bounded = kind == "action" and isinstance(space, Box)
        if declared.shape != space.shape or (is_bounded and declared != space):
            raise InputError(
                f"The model's {kind} space is {declared}, but the environment's is {space}. Give "
                "evaluate the keywords and the wrappers that the model was trained with."
            )
