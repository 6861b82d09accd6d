"""Series of fields for ParaView."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import meshio
import numpy as np

from hydroenv.envs.base import batch_of, flow_under
from hydroenv.fem.probes import components_of, fields_of
from hydroenv.measures.sampler import field_names
from hydroenv.runtime.checks import as_path, count
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import new_numbered_folder

_HEAD = b'<?xml version="1.0"?>\n<VTKFile type="Collection" version="0.1">\n<Collection>\n'
_TAIL = b"</Collection>\n</VTKFile>\n"
# What each takes in a frame, measured on the built-in flows.
_POINT_BYTES = 12
_VALUE_BYTES = 5
_CELL_BYTES = 16


class ParaViewWriter(gym.Wrapper):
    """Writes one environment's episodes as `episode-1.pvd`, `episode-2.pvd`, ... in a folder.

    Episodes that the folder already holds are kept. A series opens at any moment of the run.

    Args:
        fields: Those to write, on the mesh's quadratic triangles or in a span; by default, all.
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
        self._ranks, (points, cells, _) = batch_of(env).ranks, self._sim.mesh
        self._points, cells = _in_3d(points), cells.astype(np.int32)
        self._cells = {"tetra": _tetrahedra(cells)} if layout.span else {"triangle6": cells}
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
        mesh = meshio.Mesh(self._points, self._cells, point_data=values)
        meshio.vtu.write(self._folder / frame, mesh)
        # The series names a frame only once that is whole, and grows by one small write.
        with (self._folder / f"{self._episode}.pvd").open("r+b") as series:
            series.seek(-len(_TAIL), os.SEEK_END)
            series.write(f'<DataSet timestep="{time!r}" file="{frame}"/>\n'.encode() + _TAIL)


def frame_bytes(env: Any) -> float:
    """Return about the size of one frame with every field, as it is written: compressed."""
    layout = batch_of(env).physics.layout
    points, cells, _ = flow_under(env).mesh
    components = sum(len(components_of(name, layout)) for name in fields_of(layout))
    cell_count = 3 * len(cells) if layout.span else len(cells)
    return len(points) * (_POINT_BYTES + _VALUE_BYTES * components) + _CELL_BYTES * cell_count


def _tetrahedra(wedges: np.ndarray) -> np.ndarray:
    """Three for each. VTK's releases disagree on which way round a wedge goes, so in some of them
    every integral over wedges would have the wrong sign."""
    # In the order of the nodes' numbers, neighbours cut the face between them alike.
    tetrahedra = np.sort(wedges)[:, [[0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 5]]]
    is_turned = (wedges[:, :3] < wedges[:, [1, 2, 0]]).sum(axis=1) == 1
    tetrahedra[is_turned] = tetrahedra[is_turned][..., [1, 0, 2, 3]]
    return tetrahedra.reshape(-1, 4)


def _in_3d(values: np.ndarray) -> np.ndarray:
    return np.pad(values, [(0, 0), (0, 1)]) if values.shape[1:] == (2,) else values
