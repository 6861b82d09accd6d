"""A trained policy as a function. Using one needs neither PyTorch nor pickle."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.config.config import Config
from hydroenv.envs.registry import stored_flow
from hydroenv.io.migration import StoredSettings, migrated
from hydroenv.io.policy_file import PolicyFile
from hydroenv.runtime.errors import InputError


class _Space(Protocol):
    """The part of a Gymnasium space that a policy is checked against."""

    @property
    def shape(self) -> tuple[int, ...] | None: ...


class Policy(PolicyFile):
    """A function from observations to actions. If agents share it, each agent gives one action."""

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords of the environment that the policy was trained on."""
        return self.config.to_json()

    @property
    def observation_size(self) -> int:
        """The number of values in one environment's whole observation."""
        return self.windows.size if self.windows else len(self.mean)

    def __call__(self, observation: ArrayLike) -> np.ndarray:
        """Return the mean action [..., actuator] for an observation [..., entry]."""
        inputs = self._checked_observation(observation)
        if self.windows:
            inputs = self.windows(inputs)  # [..., agent, entry]
        activations = ((inputs - self.mean) / self.scale).clip(-self.clip, self.clip)
        for depth, (weights, biases) in enumerate(self.layers):
            if depth > 0:
                activations = np.tanh(activations)
            # This avoids BLAS, whose rounding depends on the batch size and on the threads.
            activations = np.einsum("oi,...i->...o", weights, activations) + biases
        actions = activations[..., 0] if self.windows else activations
        return actions.clip(-1, 1)

    def predict(
        self,
        observation: ArrayLike,
        state: object = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """Return the mean action and None, as Stable-Baselines3's `evaluate_policy` expects.

        Every argument but the observation is ignored.
        """
        return self(observation), None

    def check_fits(self, observations: _Space, actions: _Space, name: str = "The policy") -> None:
        """Raise unless the policy fits an environment's spaces of observations and actions.

        Args:
            name: What the error calls the policy.
        """
        observation = np.zeros(self.observation_size)
        action = self(observation)
        if observation.shape != observations.shape or action.shape != actions.shape:
            raise InputError(f"{name} does not fit the sensors and actuators of {self.env_id}.")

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
        if not policy.layers or not np.isfinite(policy(np.zeros(policy.observation_size))).all():
            raise InputError("its network gives no finite action")
        with suppress(InputError):  # A user's flow need not be registered in this process.
            stored = StoredSettings(policy.env_id, policy.keywords)
            settings = migrated(stored, "policy", policy.file_format, stored_flow)
            config = Config.from_json(settings.keywords)
            return replace(policy, env_id=settings.env_id, config=config)
        return policy
