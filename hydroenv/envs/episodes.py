"""The episodes of a batch: their seeds, their lengths, and what happens when one ends."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, cast

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils.seeding import np_random
from gymnasium.vector import AutoresetMode

from hydroenv.config.episode import Options, as_options
from hydroenv.envs.info import with_masks
from hydroenv.io.episodes_record import EpisodesRecord, generator_state
from hydroenv.runtime.arrays import Array, beside
from hydroenv.runtime.errors import InputError
from hydroenv.simulation.batch import Batch
from hydroenv.stepping.state import State


class Episodes:
    """The step counts, generators and autoresets of a batch's environments.

    Attributes:
        limit: The steps after which an episode is truncated, or None for no limit.
        rngs: Each environment's generator, from which its next start is drawn.
        elapsed: The steps of each environment's episode so far.
        rewards: [environment] the rewards of the last step, always as a NumPy array.
        local_rewards: [environment, agent] the last step's rewards over each agent's window.
        pauses_ended_episodes: Whether, without autoreset, an episode that has ended waits for its
            reset while the others step. Otherwise such a step is refused.
    """

    def __init__(self, batch: Batch, limit: int | None, mode: AutoresetMode) -> None:
        self._batch = batch
        self._autoreset_mode = mode
        self.limit = limit
        self.pauses_ended_episodes = False
        self.rewards = np.zeros(batch.size)
        self.local_rewards = np.zeros((batch.size, batch.physics.num_actions))
        self.rngs = [np_random()[0] for _ in range(batch.size)]
        self.elapsed = np.zeros(batch.size, dtype=int)
        self._has_ended = np.zeros(batch.size, dtype=bool)

    def reset(self, seed: object, options: object) -> tuple[np.ndarray, list[int | None]]:
        """Reset all environments, or those in the option `reset_mask`.

        Returns:
            The mask of the environments that were reset, and each environment's seed.
        """
        mask, seeds, checked_options = self._batch.ranks.on_first(
            lambda: self._check_reset_arguments(seed, options)
        )
        rngs = list(self.rngs)
        for i in np.flatnonzero(mask):
            if seeds[i] is not None:
                rngs[i], _ = np_random(seeds[i])
        self._batch.reset(np.flatnonzero(mask), rngs, checked_options)
        self.rngs = rngs  # Only now, so that a reset which fails reseeds nothing.
        self._restart_counts(mask)
        return mask, seeds

    def restore(self, state: State) -> None:
        """Go to a state, which also begins a new episode wherever one has ended."""
        self._batch.restore(state)
        self._restart_counts(self._has_ended)

    def record(self) -> EpisodesRecord:
        """Return the progress of the episodes, for a checkpoint."""
        return EpisodesRecord(
            is_batch=True,
            elapsed=self.elapsed.tolist(),
            has_ended=self._has_ended.tolist(),
            generators=[generator_state(rng) for rng in self.rngs],
            keywords={
                "max_episode_steps": self.limit or -1,
                "autoreset_mode": self._autoreset_mode.value,
            },
        )

    def continue_from(self, record: EpisodesRecord) -> None:
        """Go on with a checkpoint's episodes. Copies of one environment keep their generators."""
        size = self._batch.size
        self.elapsed = np.broadcast_to(record.elapsed, size).copy()
        self._has_ended = np.broadcast_to(record.has_ended, size).copy()
        if len(record.generators) == size:
            self.rngs = record.restored_generators()

    def step(
        self, actions: Array, observe: Callable[[], Array]
    ) -> tuple[Array, np.ndarray, dict[str, Any]]:
        """Step the environments whose episodes go on, and reset others as the autoreset mode says.

        An environment whose episode ended at an earlier step ignores its action, and gets a reward
        of 0.

        Args:
            actions: [environment, actuator]. If they are a tensor, so are the rewards.
            observe: The function that gives the observations for `final_obs`.

        Returns:
            The rewards, the truncations, and what `info` gains from episodes that ended just now.
        """
        batch = self._batch
        ended_before = self._has_ended
        is_manual = self._autoreset_mode is AutoresetMode.DISABLED
        if ended_before.any() and is_manual and not self.pauses_ended_episodes:
            raise ResetNeeded(
                f"The episodes of environments {np.flatnonzero(ended_before).tolist()} have ended: "
                "reset them, with options={'reset_mask': truncated}."
            )

        rewards = beside(actions, np.zeros(batch.size))
        is_running = ~ended_before
        if is_running.any():
            rewards[is_running] = batch.step(np.flatnonzero(is_running), actions)
        self.elapsed = self.elapsed + 1
        self.local_rewards = np.where(ended_before[:, None], 0, batch.latest.local_rewards)
        self.rewards = np.where(ended_before, 0, batch.latest.reward)
        if not is_manual:  # Only `NEXT_STEP` leaves such episodes: `SAME_STEP` resets them below.
            self._autoreset(ended_before)

        truncated = batch.latest.failed | (self.elapsed >= (self.limit or np.inf))
        self._has_ended = truncated.copy()
        final_info = {}
        if truncated.any() and self._autoreset_mode is AutoresetMode.SAME_STEP:
            final_observations = _select_observations(observe(), truncated)
            final_step = {"final_obs": final_observations, "final_info": batch.info()}
            final_info = with_masks(final_step, truncated)
            self._autoreset(truncated)
        return rewards, truncated, final_info

    def _check_reset_arguments(
        self, seed: object, options: object
    ) -> tuple[np.ndarray, list[int | None], Options]:
        """Return the mask of the environments to reset, their seeds, and the other options."""
        size = self._batch.size
        requested = as_options(options)
        mask = np.asarray(requested.pop("reset_mask", np.ones(size, dtype=bool)))
        if mask.dtype != bool or mask.shape != (size,) or not mask.any():
            raise InputError(f"reset_mask must be {size} booleans, one of them true.")
        seeds = seeds_for_batch(seed, size)
        return mask, seeds, self._batch.options(requested, also_known=["reset_mask"])

    def _restart_counts(self, mask: np.ndarray) -> None:
        self.elapsed = np.where(mask, 0, self.elapsed)
        self._has_ended = self._has_ended & ~mask

    def _autoreset(self, mask: np.ndarray) -> None:
        if mask.any():
            self._batch.reset(np.flatnonzero(mask), self.rngs, self._batch.options())
            self._restart_counts(mask)


def seeds_for_batch(seed: object, size: int) -> list[int | None]:
    """Return a seed for each environment, from None, from one number or from a list.

    From one number, environment i gets seed + i.
    """
    if seed is None:
        return [None] * size
    if isinstance(seed, Integral):
        return list(range(int(seed), int(seed) + size))
    has_right_length = np.asarray(seed, object).shape == (size,)
    seeds = cast(Iterable[int | None], seed)
    if not has_right_length or not all(isinstance(value, Integral | None) for value in seeds):
        raise InputError(f"seed must be a whole number or {size} of them, not {seed!r}.")
    return [None if value is None else int(value) for value in seeds]


def _select_observations(observations: Array, mask: np.ndarray) -> np.ndarray:
    """Return an array of objects: an environment's observation if it is in the mask, else None."""
    selected = np.full(len(mask), None)
    for i in np.flatnonzero(mask):
        selected[i] = observations[i]
    return selected
