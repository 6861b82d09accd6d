"""The native batch, for `gymnasium.make_vec`."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from hydroenv.envs.driver import Driver
from hydroenv.envs.face import METADATA, Face
from hydroenv.envs.info import with_masks
from hydroenv.envs.settings import as_options
from hydroenv.flows import FlowSource
from hydroenv.runtime.checks import choice, count
from hydroenv.runtime.errors import InputError
from hydroenv.stepping.state import State


class FlowVectorEnv(Face, VectorEnv):
    """Many environments of one flow in one process. Each behaves as it would alone.

    Args:
        max_episode_steps: The steps after which an episode is truncated; None or -1 for no limit.
        autoreset_mode: As in Gymnasium.
        keywords: Those of a single environment.
    """

    def __init__(
        self,
        flow: FlowSource,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **keywords: Any,
    ) -> None:
        self.num_envs = count("num_envs", num_envs)
        unlimited = max_episode_steps in (None, -1)
        self._limit = np.inf if unlimited else count("max_episode_steps", max_episode_steps)
        mode = getattr(autoreset_mode, "value", autoreset_mode)
        self._mode = AutoresetMode(choice("autoreset_mode", mode, [m.value for m in AutoresetMode]))
        self.metadata = METADATA | {"autoreset_mode": self._mode}
        own_keywords = ["num_envs", "max_episode_steps", "autoreset_mode"]
        self._driver = Driver.of(flow, keywords, (self.num_envs,), also_known=own_keywords)
        self.render_mode = self._driver.settings.render_mode

        self.single_observation_space, self.single_action_space = self._spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._rngs = [np_random()[0] for _ in range(self.num_envs)]
        self._elapsed = np.zeros(self.num_envs, dtype=int)
        self._ended = np.zeros(self.num_envs, dtype=bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """With one seed, environment i gets seed + i. `reset_mask` in the options picks some."""
        mask, seeds, episode = self._driver.ranks.on_first(lambda: self._checked(seed, options))
        rngs = [
            np_random(own)[0] if chosen and own is not None else rng
            for chosen, own, rng in zip(mask, seeds, self._rngs, strict=True)
        ]
        self._start(mask, rngs, *episode)
        super().reset(seed=seeds[0])  # Wrappers draw from the batch's own generator.
        return self._driver.observe(), with_masks(self._driver.info(), mask)

    def step(
        self, actions: ArrayLike
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        driver, restarting = self._driver, self._ended.copy()
        checked = self._checked_for_step(actions)
        if restarting.any() and self._mode is AutoresetMode.DISABLED:
            raise ResetNeeded(
                f"The episodes of environments {np.flatnonzero(restarting).tolist()} have ended: "
                "reset them, with options={'reset_mask': truncated}."
            )
        rewards = np.zeros(self.num_envs)
        rewards[~restarting] = driver.step(np.flatnonzero(~restarting), checked)
        self._elapsed = self._elapsed + 1
        self._autoreset(restarting)

        observations, info = driver.observe(), driver.info()
        truncated = info["solver_failed"] | (self._elapsed >= self._limit)
        self._ended = truncated.copy()
        if truncated.any() and self._mode is AutoresetMode.SAME_STEP:
            final = np.full(self.num_envs, None)
            for i in np.flatnonzero(truncated):
                final[i] = observations[i]
            ending = with_masks({"final_obs": final, "final_info": info}, truncated)
            self._autoreset(truncated)
            observations, info = driver.observe(), driver.info()
        else:
            ending = {}
        info = with_masks(info, np.ones_like(truncated)) | ending
        return observations, rewards, np.zeros_like(truncated), truncated, info

    def set_state(self, state: State) -> None:
        """As for one environment. It calls off a pending autoreset; other step counts go on."""
        super().set_state(state)
        self._restart_counts(self._ended)

    def render(self) -> Any:
        """A frame for each environment, if `render_mode` is "rgb_array"."""
        return self._frames() if self.render_mode else None

    def _checked(self, seed: Any, options: Any) -> tuple[np.ndarray, list[int | None], Any]:
        options = as_options(options)
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, dtype=bool)))
        if mask.dtype != bool or mask.shape != (self.num_envs,) or not mask.any():
            raise InputError(f"reset_mask must be {self.num_envs} booleans, one of them true.")
        episode = self._driver.episode(options, also_known=["reset_mask"])
        return mask, spread_seed(seed, self.num_envs), episode

    def _start(
        self,
        mask: np.ndarray,
        rngs: list[np.random.Generator],
        start: str | State,
        perturbation: float,
    ) -> None:
        self._driver.reset(np.flatnonzero(mask), rngs, start, perturbation)
        self._rngs = rngs
        self._restart_counts(mask)

    def _restart_counts(self, mask: np.ndarray) -> None:
        self._elapsed, self._ended = np.where(mask, 0, self._elapsed), self._ended & ~mask

    def _autoreset(self, mask: np.ndarray) -> None:
        if mask.any():
            self._start(mask, self._rngs, *self._driver.episode(None))


def spread_seed(seed: Any, size: int) -> list[int | None]:
    """Each environment's seed, from one number for the batch or a list."""
    if isinstance(seed, Integral):
        return list(range(int(seed), int(seed) + size))
    seeds: Any = [None] * size if seed is None else seed
    if np.asarray(seeds, object).shape != (size,) or not all(
        isinstance(own, Integral | None) for own in seeds
    ):
        raise InputError(f"seed must be a whole number or {size} of them, not {seed!r}.")
    return [None if own is None else int(own) for own in seeds]
