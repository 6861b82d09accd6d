"""Streaming a run to an HDF5 file. docs/files.md describes the format."""

import json
import os
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from hydroenv.envs.base import batch_of, description, flow_under
from hydroenv.io.tables import Tables
from hydroenv.measures.sampler import field_names
from hydroenv.runtime.checks import as_path, count
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.interrupts import uninterrupted

FORMAT = 2  # It adds spans, whose cells are wedges. A flow without one is still written as 1.


class _Recording:
    """One row for each reset and step. Across ranks, only the first writes."""

    def __init__(
        self, env: Any, path: Any, fields: Sequence[str], fields_every: int, flush_every: int
    ) -> None:
        self._sim, self._fields = flow_under(env), field_names(fields, batch_of(env).physics.layout)
        self._fields_every = count("fields_every", fields_every)
        self._flush_every = count("flush_every", flush_every)
        self._ranks, self._rows, self._is_open = batch_of(env).ranks, 0, True
        self._ranks.on_first(lambda: self._create(path))

    def add(self, row: Mapping[str, Any], info: Mapping[str, Any], is_present: bool = True) -> None:
        """A row. Fields can be read only for one that shows the flow as it is now."""
        if not self._is_open:
            raise InputError("The recorder is closed.")
        with uninterrupted():
            self._ranks.on_first(lambda: self._write(row, info, is_present))
            self._rows += 1

    def flush(self) -> None:
        with uninterrupted():
            self._ranks.on_first(lambda: self._tables.flush())

    def close(self) -> None:
        self._is_open = False
        if self._ranks.is_first:
            with uninterrupted():
                self._tables.close()

    def _create(self, path: Any) -> None:
        sim, self._frame_is_due = self._sim, False
        attributes = {"hydroenv_recording": FORMAT, "written_by": version("hydroenv")}
        fixed = {
            "settings": np.bytes_(json.dumps(description(sim), default=str)),
            "observation_names": np.array(sim.observation_names, dtype=bytes),
        }
        if self._fields:
            points, cells, _ = sim.mesh
            fixed |= {"mesh/points": points, "mesh/cells": cells}
        self._tables = Tables(as_path("path", path), attributes, fixed)
        self._columns: list[str] | None = None

    def _write(self, row: Mapping[str, Any], info: Mapping[str, Any], is_present: bool) -> None:
        own = _flattened(info)
        self._columns = self._columns or list(_flattened(batch_of(self._sim).info()))
        self._tables.append("steps", {**row, **{name: own[name] for name in self._columns}})
        self._frame_is_due |= self._rows % self._fields_every == 0
        if self._fields and self._frame_is_due and is_present:
            frame = {name: self._sim.field(name).astype(np.float32) for name in self._fields}
            self._tables.append("fields", frame | {"row": self._rows})
            self._frame_is_due = False
        if self._rows % self._flush_every == 0 or self._tables.is_full:
            self._tables.flush()


class Recorder(gym.Wrapper):
    """Records every action, observation, reward and `info` in a new HDF5 file. `close` ends it.

    Args:
        fields: Those to record too, at the mesh's nodes: any that `field` gives.
        fields_every: The rows from one frame of them to the next.
        flush_every: The most rows that a kill can lose.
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

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._recording.add(_row(self, observation, started=True), info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, _, truncated, info = result = self.env.step(action)
        self._recording.add(_row(self, observation, False, True, action, reward, truncated), info)
        return result

    def flush(self) -> None:
        """Put every row so far on disk."""
        self._recording.flush()

    def close(self) -> None:
        self._recording.close()
        super().close()


class VectorRecorder(VectorWrapper):
    """`Recorder` for a batch. Each row has an entry for each environment."""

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
        # First, as a wrapper that has its batch closes it when it is deleted.
        self._recording = _Recording(env, path, fields, fields_every, flush_every)
        super().__init__(env)
        self._mode, self._ended = env.metadata["autoreset_mode"], np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        self._recording.add(_row(self, observations, started=info["_time"]), info)
        self._ended = self._ended & ~info["_time"]
        return observations, info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, _, truncated, info = result = self.env.step(actions)
        started = self._ended & (self._mode is AutoresetMode.NEXT_STEP)
        row = _row(self, observations, started, ~started, actions, rewards, truncated)
        if "final_obs" in info:  # The reset within this step gets a row of its own.
            row["observation"][truncated] = list(info["final_obs"][truncated])
            self._recording.add(row, info["final_info"], is_present=False)
            row = _row(self, observations, started=truncated)
        self._recording.add(row, info)
        self._ended = truncated.copy()
        return result

    def flush(self) -> None:
        """Put every row so far on disk."""
        self._recording.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self, **keywords: Any) -> None:
        self._recording.close()
        super().close(**keywords)


def _row(
    env: Any,
    observation: np.ndarray,
    started: Any,
    stepped: Any = False,
    action: Any = None,
    reward: Any = 0,
    truncated: Any = False,
) -> dict[str, np.ndarray]:
    shape = env.action_space.shape
    taken = np.zeros(shape) if action is None else np.reshape(np.array(action, float), shape)
    flags = {"started": started, "stepped": stepped, "truncated": truncated}
    return {
        "observation": np.array(observation),
        "action": np.where(np.expand_dims(stepped, -1), taken, 0),
        "reward": np.full(shape[:-1], reward, dtype=float),
        **{name: np.full(shape[:-1], flag, dtype=bool) for name, flag in flags.items()},
    }


def _flattened(info: Mapping[str, Any], prefix: str = "info") -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for key, value in info.items():
        name = f"{prefix}/{key}"
        columns |= _flattened(value, name) if isinstance(value, Mapping) else {name: value}
    return columns
