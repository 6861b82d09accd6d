"""A trained policy as a function. Using one needs neither PyTorch nor pickle."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.config.config import Config
from hydroenv.envs.registry import stored_flow
from hydroenv.io.migration import StoredSettings, migrated
from hydroenv.io.policy_file import PolicyFile
from hydroenv.runtime.checks import as_path, choice
from hydroenv.runtime.errors import InputError

_DTYPES = {"double": np.float64, "single": np.float32}


class _Space(Protocol):
    """The part of a Gymnasium space that a policy is checked against."""

    @property
    def shape(self) -> tuple[int, ...] | None: ...


@dataclass
class _Episodes:
    """What a policy has kept of the episodes under way.

    Attributes:
        state: [..., value] the flattened state of the memory, or None before the first action.
    """

    state: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Policy(PolicyFile):
    """A function from observations to actions. If agents share it, each agent gives one action.

    A policy with a `memory` remembers its earlier calls, so call `reset` before each episode.
    """

    _episodes: _Episodes = field(default_factory=_Episodes, init=False, repr=False)

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords of the environment that the policy was trained on."""
        return self.config.to_json()

    def __call__(self, observation: ArrayLike) -> np.ndarray:
        """Return the mean action [..., actuator] for an observation [..., entry]."""
        values = self._checked_observation(observation)
        state = self._episodes.state
        if state is not None and state.shape[:-1] != values.shape[:-1]:
            raise InputError(
                f"The policy remembers a batch of the shape {state.shape[:-1]}, and this one has "
                f"the shape {values.shape[:-1]}. Call policy.reset() before a new episode."
            )
        action, self._episodes.state = self._step(values, state)
        return action

    def reset(self, mask: ArrayLike | None = None) -> None:
        """Forget the past, for a new episode. A policy without memory has nothing to forget.

        Args:
            mask: [environment] booleans that select those whose episodes begin; by default, all.
        """
        state = self._episodes.state
        if state is None or mask is None:
            self._episodes.state = None
        else:
            self._episodes.state = _cleared(state, mask, "mask")

    def fresh(self) -> Self:
        """Return a copy with a memory of its own, which is empty."""
        return replace(self)

    def predict(
        self,
        observation: ArrayLike,
        state: tuple[np.ndarray] | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, tuple[np.ndarray] | None]:
        """Return the mean action and the next state, as in Stable-Baselines3.

        The caller holds the state. What the policy remembers of plain calls is neither read nor
        changed. A policy without memory returns the state None.

        Args:
            state: What the last call returned, or None at the start of the episodes.
            episode_start: [environment] whether an episode begins, which clears its state.
            deterministic: Has no effect, since the policy has no noise.
        """
        values = self._checked_observation(observation)
        remembered = None
        if self.memory and state is not None:
            remembered = _checked_state(state, (*values.shape[:-1], self.memory.state_size))
            if episode_start is not None:
                remembered = _cleared(remembered, episode_start, "episode_start")
        action, next_state = self._step(values, remembered)
        return action, None if next_state is None else (next_state,)

    def to_onnx(self, path: str | os.PathLike[str], precision: str = "double") -> None:
        """Write the policy as an ONNX model, which docs/files.md describes.

        This needs the extra `onnx`.

        Args:
            precision: "double", or "single" for a runtime that has no double precision.
        """
        dtype = _DTYPES[choice("precision", precision, _DTYPES)]
        from hydroenv.io.onnx_file import write_onnx  # It needs an optional package.

        write_onnx(self, as_path("path", path), dtype)

    def check_fits(self, observations: _Space, actions: _Space, name: str = "The policy") -> None:
        """Raise unless the policy fits an environment's spaces of observations and actions.

        Args:
            name: What the error calls the policy.
        """
        if observations.shape != (self.observation_size,) or actions.shape != (self.action_size,):
            raise InputError(f"{name} does not fit the sensors and actuators of {self.env_id}.")

    def _step(
        self, observations: np.ndarray, flat_state: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the actions and the memory's next state. A state of None is an empty memory."""
        by_agent = self.windows(observations) if self.windows else observations[..., None, :]
        sensors = ((by_agent - self.mean) / self.scale).clip(-self.clip, self.clip)
        memory = self.memory
        if memory is None:
            return self._network(sensors).clip(-1, 1), None

        if flat_state is None:
            flat_state = np.zeros((*observations.shape[:-1], memory.state_size))
        return memory.act(sensors, flat_state, self._network)

    def _network(self, features: np.ndarray) -> np.ndarray:
        """Return the network's outputs [..., actuator], for features [..., agent, feature]."""
        activations = features
        for depth, (weights, biases) in enumerate(self.layers):
            if depth > 0:
                activations = np.tanh(activations)
            # This avoids BLAS, whose rounding depends on the batch size and on the threads.
            activations = np.einsum("oi,...i->...o", weights, activations) + biases
        return activations.reshape(*features.shape[:-2], self.action_size)

    def _checked_observation(self, observation: ArrayLike) -> np.ndarray:
        try:
            values = np.asarray(observation).astype(float, order="C", casting="same_kind")
        except (TypeError, ValueError):
            raise InputError(
                f"An observation is an array of real numbers, not {observation!r}."
            ) from None
        expected_shape = (self.observation_size,)
        if values.shape[-1:] != expected_shape:
            raise InputError(
                f"This policy takes observations of the shape {expected_shape}, or a batch of "
                f"them, not {values.shape}. Make its environment with "
                "gym.make(policy.env_id, **policy.keywords)."
            )
        if np.isnan(values).any():
            raise InputError("The observation holds a NaN.")
        return values

    @classmethod
    def _read(cls, path: Path) -> Self:
        """Read a policy, try its network, and migrate the settings of an earlier release."""
        policy = super()._read(path)
        observation = np.zeros(policy.observation_size)
        trial = policy.fresh()
        # The second action reads the state that the first has left.
        if not policy.layers or not np.isfinite([trial(observation), trial(observation)]).all():
            raise InputError("its network gives no finite action")
        with suppress(InputError):  # A user's flow need not be registered in this process.
            stored = StoredSettings(policy.env_id, policy.keywords)
            settings = migrated(stored, "policy", policy.file_format, stored_flow)
            config = Config.from_json(settings.keywords)
            return replace(policy, env_id=settings.env_id, config=config)
        return policy


def _checked_state(state: object, shape: tuple[int, ...]) -> np.ndarray:
    """Return the array in a state that `predict` returned for a batch of the same shape."""
    if isinstance(state, tuple) and len(state) == 1 and np.shape(state[0]) == shape:
        return np.asarray(state[0], dtype=float)
    raise InputError(
        f"state must be None, or what predict returned: a tuple of one array of the shape {shape}."
    )


def _cleared(state: np.ndarray, mask: ArrayLike, name: str) -> np.ndarray:
    """Return a copy of `state[..., value]`, with zeros for the environments in a mask."""
    batch_shape = state.shape[:-1]
    is_selected = np.asarray(mask)
    # Stable-Baselines3 gives even a single environment a mask with one axis.
    allowed_shapes = (batch_shape, batch_shape or (1,))
    if is_selected.shape not in allowed_shapes or not np.isin(is_selected, (0, 1)).all():
        raise InputError(f"{name} must be booleans of the shape {batch_shape}, not {mask!r}.")
    return np.where(is_selected.reshape(*batch_shape, 1), 0, state)
