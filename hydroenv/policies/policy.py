"""How a trained policy acts. Using one needs neither PyTorch nor pickle."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.envs.registry import find_spec, flow_of
from hydroenv.io.migration import once_ignored
from hydroenv.io.policy_file import PolicyFile
from hydroenv.runtime.errors import InputError


class Policy(PolicyFile):
    """A function from observations to actions. Where agents share it, each gives one action."""

    @property
    def keywords(self) -> dict[str, Any]:
        """The keywords of the environment that it was trained on."""
        return self.config.to_json()

    @property
    def observation_size(self) -> int:
        return self.windows.size if self.windows else len(self.mean)

    def __call__(self, observation: ArrayLike) -> np.ndarray:
        """The mean action for an observation, or one for each of a batch's."""
        whole = self._checked(observation)
        seen = self.windows(whole) if self.windows else whole
        signal = ((seen - self.mean) / self.scale).clip(-self.clip, self.clip)
        for depth, (weights, biases) in enumerate(self.layers):
            # Not BLAS, whose bits depend on the batch and on the threads.
            inputs = np.tanh(signal) if depth else signal
            signal = np.einsum("oi,...i->...o", weights, inputs) + biases
        return (signal[..., 0] if self.windows else signal).clip(-1, 1)

    def predict(
        self,
        observation: ArrayLike,
        state: Any = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """As a Stable-Baselines3 policy, for its `evaluate_policy`. It gives the mean action."""
        return self(observation), None

    def check_fits(self, observations: Any, actions: Any, name: str = "The policy") -> None:
        """Raise unless those are the spaces of an environment that it can control."""
        shapes = (self.observation_size,), self(np.zeros(self.observation_size)).shape
        if shapes != (observations.shape, actions.shape):
            raise InputError(f"{name} does not fit the sensors and actuators of {self.env_id}.")

    def _checked(self, observation: ArrayLike) -> np.ndarray:
        try:
            values = np.asarray(observation).astype(float, order="C", casting="same_kind")
        except (TypeError, ValueError):
            raise InputError(
                f"An observation is an array of real numbers, not {observation!r}."
            ) from None
        if values.shape[-1:] != (shape := (self.observation_size,)):
            raise InputError(
                f"This policy takes observations of the shape {shape}, or a batch of "
                f"them, not {values.shape}. Make its environment with "
                "gym.make(policy.env_id, **policy.keywords)."
            )
        if np.isnan(values).any():
            raise InputError("The observation holds a NaN.")
        return values

    @classmethod
    def _read(cls, path: Path) -> Self:
        policy = super()._read(path)
        if not policy.layers or not np.isfinite(policy(np.zeros(policy.observation_size))).all():
            raise InputError("its network gives no finite action")
        with suppress(InputError):  # A user's flow need not be registered here.
            flow = flow_of(find_spec(policy.env_id), policy.config)
            return replace(policy, config=policy.config.without(*once_ignored(policy.config, flow)))
        return policy
