"""Series of fields for ParaView."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import meshio
import numpy as np

from hydroenv.envs.base import batch_of, flow_under
from hydroenv.envs.sampler import field_names
from hydroenv.runtime.checks import as_path, count
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import new_numbered_folder
from hydroenv.tasks.sensors import fields_of

_HEAD = b'<?xml version="1.0"?>\n<VTKFile type="Collection" version="0.1">\n<Collection>\n'
_TAIL = b"</Collection>\n</VTKFile>\n"


class ParaViewWriter(gym.Wrapper):
    """Writes one environment's episodes as `episode-1.pvd`, `episode-2.pvd`, ... in a folder.

    Episodes that the folder already holds are kept. A series opens at any moment of the run.

    Args:
        fields: Those to write, on the mesh's quadratic triangles; by default, all.
        every: The steps from one frame to the next. The start is always one.
    """

    def __init__(
        self,
        env: gym.Env,
        folder: str | os.PathLike[str],
        *,
        fields: Sequence[str] | None = None,
        every: int = 1,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise InputError(
                "ParaViewWriter takes one environment. For a batch, use VectorRecorder."
            )
        super().__init__(env)
        self._sim, self._folder = flow_under(env), as_path("folder", folder)
        layout = batch_of(env).physics.layout
        self._fields = fields_of(layout) if fields is None else field_names(fields, layout)
        self._every = count("every", every)
        self._ranks, self._mesh = batch_of(env).ranks, self._sim.mesh
        self._episode, self._steps = "", 0
        self._ranks.on_first(lambda: self._folder.mkdir(parents=True, exist_ok=True))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._episode, self._steps = self._ranks.on_first(self._begin_episode), 0
        self._ranks.on_first(lambda: self._write(info["time"]))
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        *_, info = result = self.env.step(action)
        self._steps += 1
        if self._steps % self._every == 0 and not info["solver_failed"]:
            self._ranks.on_first(lambda: self._write(info["time"]))
        return result

    def _begin_episode(self) -> str:
        frames = new_numbered_folder(self._folder, "episode")
        frames.with_suffix(".pvd").write_bytes(_HEAD + _TAIL)
        return frames.name

    def _write(self, time: float) -> None:
        frame = Path(self._episode, f"{self._steps:06}.vtu")
        values = {name: _in_3d(self._sim.field(name)).astype(np.float32) for name in self._fields}
        cells = {"triangle6": self._mesh.cells.astype(np.int32)}
        mesh = meshio.Mesh(_in_3d(self._mesh.points), cells, point_data=values)
        meshio.vtu.write(self._folder / frame, mesh)
        # The series names a frame only once that is whole, and grows by one small write.
        with (self._folder / f"{self._episode}.pvd").open("r+b") as series:
            series.seek(-len(_TAIL), os.SEEK_END)
            series.write(f'<DataSet timestep="{time!r}" file="{frame}"/>\n'.encode() + _TAIL)


def _in_3d(values: np.ndarray) -> np.ndarray:
    return np.pad(values, [(0, 0), (0, 1)]) if values.ndim == 2 else values
