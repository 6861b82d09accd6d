"""The episodes of a batch: their seeds, their lengths, and what happens when one ends."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode

from hydroenv.config.episode import Options, as_options
from hydroenv.envs.info import with_masks
from hydroenv.runtime.arrays import Array, beside
from hydroenv.runtime.errors import InputError
from hydroenv.simulation.batch import Batch
from hydroenv.stepping.state import State


class Episodes:
    """Attributes:
    rngs: Each environment's generator, from which its next start is drawn.
    elapsed: The steps of each one's episode so far.
    rewards, local_rewards: [environment] and [environment, agent] those of the last step.
    holds_ended: Whether, without autoreset, an episode that has ended waits for its reset while
        the others step. Otherwise such a step is refused.
    """

    def __init__(self, batch: Batch, limit: int | None, mode: AutoresetMode) -> None:
        self.limit, self._batch, self._mode = limit, batch, mode
        self.holds_ended = False
        self.rewards = np.zeros(batch.size)
        self.local_rewards = np.zeros((batch.size, batch.physics.num_actions))
        self.rngs = [np_random()[0] for _ in range(batch.size)]
        self.elapsed, self._ended = (
            np.zeros(batch.size, dtype=int),
            np.zeros(batch.size, dtype=bool),
        )

    def reset(self, seed: Any, options: Any) -> tuple[np.ndarray, list[int | None]]:
        """The mask of the environments that were reset, and each one's seed."""
        mask, seeds, checked = self._batch.ranks.on_first(lambda: self._checked(seed, options))
        rngs = [
            np_random(own)[0] if chosen and own is not None else rng
            for chosen, own, rng in zip(mask, seeds, self.rngs, strict=True)
        ]
        self._batch.reset(np.flatnonzero(mask), rngs, checked)
        self.rngs = rngs
        self._restart_counts(mask)
        return mask, seeds

    def restore(self, state: State) -> None:
        self._batch.restore(state)
        self._restart_counts(self._ended)

    def step(
        self, actions: Array, observe: Callable[[], Array]
    ) -> tuple[Array, np.ndarray, dict[str, Any]]:
        """The rewards, the truncations, and what `info` gains from episodes that ended just now."""
        batch, restarting = self._batch, self._ended
        is_manual = self._mode is AutoresetMode.DISABLED
        if restarting.any() and is_manual and not self.holds_ended:
            raise ResetNeeded(
                f"The episodes of environments {np.flatnonzero(restarting).tolist()} have ended: "
                "reset them, with options={'reset_mask': truncated}."
            )
        rewards = beside(actions, np.zeros(batch.size))
        if not restarting.all():
            rewards[~restarting] = batch.step(np.flatnonzero(~restarting), actions)
        self.elapsed = self.elapsed + 1
        self.local_rewards = np.where(restarting[:, None], 0, batch.latest.local_rewards)
        self.rewards = np.where(restarting, 0, batch.latest.reward)
        if not is_manual:
            self._autoreset(restarting)

        truncated = batch.latest.failed | (self.elapsed >= (self.limit or np.inf))
        self._ended, ending = truncated.copy(), {}
        if truncated.any() and self._mode is AutoresetMode.SAME_STEP:
            final, observations = np.full(batch.size, None), observe()
            for i in np.flatnonzero(truncated):
                final[i] = observations[i]
            ending = with_masks({"final_obs": final, "final_info": batch.info()}, truncated)
            self._autoreset(truncated)
        return rewards, truncated, ending

    def _checked(self, seed: Any, options: Any) -> tuple[np.ndarray, list[int | None], Options]:
        options, size = as_options(options), self._batch.size
        mask = np.asarray(options.pop("reset_mask", np.ones(size, dtype=bool)))
        if mask.dtype != bool or mask.shape != (size,) or not mask.any():
            raise InputError(f"reset_mask must be {size} booleans, one of them true.")
        return (
            mask,
            spread_seed(seed, size),
            self._batch.options(options, also_known=["reset_mask"]),
        )

    def _restart_counts(self, mask: np.ndarray) -> None:
        self.elapsed, self._ended = np.where(mask, 0, self.elapsed), self._ended & ~mask

    def _autoreset(self, mask: np.ndarray) -> None:
        if mask.any():
            self._batch.reset(np.flatnonzero(mask), self.rngs, self._batch.options())
            self._restart_counts(mask)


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
