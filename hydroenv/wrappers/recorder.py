"""Streaming a run to an HDF5 file. docs/files.md describes the format."""

import json
import os
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, Self, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from numpy.typing import ArrayLike

from hydroenv.envs.base import batch_of, description, unwrap_flow
from hydroenv.io.tables import Tables
from hydroenv.measures.sampler import field_names
from hydroenv.runtime.checks import as_path, count
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.interrupts import uninterrupted

FORMAT = 3


class _Recording:
    """An open recording, with one row for each reset and step. Only the first rank writes."""

    def __init__(
        self,
        env: gym.Env | VectorEnv,
        path: str | os.PathLike[str],
        fields: Sequence[str],
        fields_every: int,
        flush_every: int,
    ) -> None:
        self._sim = unwrap_flow(env)
        self._fields = field_names(fields, batch_of(env).physics.layout)
        self._fields_every = count("fields_every", fields_every)
        self._flush_every = count("flush_every", flush_every)
        self._ranks = batch_of(env).ranks
        self._row_count = 0
        self._is_open = True
        self._frame_is_due = False
        self._info_columns: list[str] = []
        self._ranks.on_first(lambda: self._create_file(path))

    def add(
        self, row: Mapping[str, np.ndarray], info: Mapping[str, object], is_present: bool = True
    ) -> None:
        """Add a row with its `info`.

        Args:
            is_present: Whether the row shows the flow as it is now. Fields can be read only for
                such a row, so a frame that is due waits for the next one.
        """
        if not self._is_open:
            raise InputError("The recorder is closed.")
        with uninterrupted():
            self._ranks.on_first(lambda: self._write_row(row, info, is_present))
            self._row_count += 1

    def flush(self) -> None:
        """Put every row so far on disk."""
        with uninterrupted():
            self._ranks.on_first(lambda: self._tables.flush())  # Only the first rank has tables.

    def close(self) -> None:
        """Flush and close the file, and refuse any further rows."""
        self._is_open = False
        if self._ranks.is_first:
            with uninterrupted():
                self._tables.close()

    def _create_file(self, path: str | os.PathLike[str]) -> None:
        """Create the file, with the settings, and with the mesh if fields are recorded."""
        attributes = {"hydroenv_recording": FORMAT, "written_by": version("hydroenv")}
        fixed: dict[str, ArrayLike] = {
            "settings": np.bytes_(json.dumps(description(self._sim), default=str)),
            "observation_names": np.array(self._sim.observation_names, dtype=bytes),
        }
        if self._fields:
            points, cells, _ = self._sim.mesh
            fixed["mesh/points"] = points
            fixed["mesh/cells"] = cells
        self._tables = Tables(as_path("path", path), attributes, fixed)

    def _write_row(
        self, row: Mapping[str, np.ndarray], info: Mapping[str, object], is_present: bool
    ) -> None:
        """Append a row and any frame of fields that is due, and flush if it is time to."""
        if not self._info_columns:  # The flow's own entries, without any that wrappers add.
            self._info_columns = list(_flatten_info(batch_of(self._sim).info()))
        flat_info = _flatten_info(info)
        info_row = {name: flat_info[name] for name in self._info_columns}
        self._tables.append("steps", {**row, **info_row})

        if self._row_count % self._fields_every == 0:
            self._frame_is_due = True
        if self._fields and self._frame_is_due and is_present:
            frame = {name: self._sim.field(name).astype(np.float32) for name in self._fields}
            self._tables.append("fields", {**frame, "row": self._row_count})
            self._frame_is_due = False
        if self._row_count % self._flush_every == 0 or self._tables.is_full:
            self._tables.flush()


class Recorder(gym.Wrapper):
    """A wrapper that records every action, observation, reward and `info` in a new HDF5 file.

    Call `close` to end the recording.

    Args:
        path: The file to create, which must not exist.
        fields: The names of fields to record too, at the mesh's nodes: any that `field` gives.
        fields_every: The rows from one frame of the fields to the next.
        flush_every: The most rows that are lost if the process is killed.
    """

    def __init__(
        self,
        env: gym.Env,
        path: str | os.PathLike[str],
        *,
        fields: Sequence[str] = (),
        fields_every: int = 1,
        flush_every: int = 100,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise InputError("To record a batch, use VectorRecorder.")
        super().__init__(env)
        self._recording = _Recording(env, path, fields, fields_every, flush_every)

    def reset(
        self, *, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._recording.add(_make_row(self, observation, started=True), info)
        return observation, info

    def step(
        self, action: ArrayLike
    ) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        row = _make_row(
            self,
            observation,
            started=False,
            stepped=True,
            action=action,
            reward=reward,
            truncated=truncated,
        )
        self._recording.add(row, info)
        return observation, reward, terminated, truncated, info

    def flush(self) -> None:
        """Put every row so far on disk."""
        self._recording.flush()

    def close(self) -> None:
        self._recording.close()
        super().close()


class VectorRecorder(VectorWrapper):
    """A `Recorder` for a batch. Each row has an entry for each environment."""

    def __init__(
        self,
        env: VectorEnv,
        path: str | os.PathLike[str],
        *,
        fields: Sequence[str] = (),
        fields_every: int = 1,
        flush_every: int = 100,
    ) -> None:
        if not isinstance(env, VectorEnv):
            raise InputError("To record a single environment, use Recorder.")
        # Before the wrapper holds the batch: if this fails, deleting the wrapper would close it.
        self._recording = _Recording(env, path, fields, fields_every, flush_every)
        super().__init__(env)
        self._autoreset_mode = env.metadata["autoreset_mode"]
        self._ended = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        started = info["_time"]  # Only the environments that were reset have a time in `info`.
        self._recording.add(_make_row(self, observations, started=started), info)
        self._ended = self._ended & ~started
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        started = self._ended & (self._autoreset_mode is AutoresetMode.NEXT_STEP)
        row = _make_row(
            self,
            observations,
            started=started,
            stepped=~started,
            action=actions,
            reward=rewards,
            truncated=truncated,
        )
        if "final_obs" in info:  # The reset within this step gets a row of its own.
            row["observation"][truncated] = list(info["final_obs"][truncated])
            self._recording.add(row, info["final_info"], is_present=False)
            row = _make_row(self, observations, started=truncated)
        self._recording.add(row, info)
        self._ended = truncated.copy()
        return observations, rewards, terminated, truncated, info

    def flush(self) -> None:
        """Put every row so far on disk."""
        self._recording.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self, **keywords: object) -> None:
        self._recording.close()
        super().close(**keywords)


def _make_row(
    env: gym.Env | VectorEnv,
    observation: np.ndarray,
    *,
    started: bool | np.ndarray,
    stepped: bool | np.ndarray = False,
    action: ArrayLike | None = None,
    reward: SupportsFloat | np.ndarray = 0,
    truncated: bool | np.ndarray = False,
) -> dict[str, np.ndarray]:
    """Return a row of a recording. An environment that did not step gets an action of zero."""
    action_shape = env.action_space.shape
    assert action_shape is not None
    batch_shape = action_shape[:-1]
    if action is None:
        actions = np.zeros(action_shape)
    else:
        actions = np.reshape(np.array(action, float), action_shape)
    return {
        "observation": np.array(observation),
        "action": np.where(np.expand_dims(stepped, -1), actions, 0),
        "reward": np.full(batch_shape, reward, dtype=float),
        "started": np.full(batch_shape, started, dtype=bool),
        "stepped": np.full(batch_shape, stepped, dtype=bool),
        "truncated": np.full(batch_shape, truncated, dtype=bool),
    }


def _flatten_info(info: Mapping[str, Any], prefix: str = "info") -> dict[str, ArrayLike]:
    """Return the values in a nested `info` by their paths, such as "info/drag"."""
    columns: dict[str, ArrayLike] = {}
    for key, value in info.items():
        name = f"{prefix}/{key}"
        if isinstance(value, Mapping):
            columns |= _flatten_info(value, name)
        else:
            columns[name] = value
    return columns
