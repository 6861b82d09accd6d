"""Series of fields for ParaView."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium as gym
import meshio
import numpy as np
from numpy.typing import ArrayLike

from hydroenv.envs.base import batch_of, unwrap_flow
from hydroenv.fem.probes import components_of, fields_of
from hydroenv.io.vtu import in_three_dimensions
from hydroenv.measures.sampler import field_names
from hydroenv.runtime.checks import as_path, count
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import new_numbered_folder

_SERIES_HEAD = b'<?xml version="1.0"?>\n<VTKFile type="Collection" version="0.1">\n<Collection>\n'
_SERIES_TAIL = b"</Collection>\n</VTKFile>\n"
# The bytes of a point, a value and a cell in a compressed frame, measured on the built-in flows.
_POINT_BYTES = 12
_VALUE_BYTES = 5
_CELL_BYTES = 16


class ParaViewWriter(gym.Wrapper):
    """A wrapper that writes one environment's episodes as `episode-1.pvd`, `episode-2.pvd`, ...

    Episodes that the folder already holds are kept. ParaView can open a series at any moment of the
    run. The fields are given on the mesh's quadratic triangles, or in a span on tetrahedra.

    Args:
        folder: The folder for the series. It is created if it does not exist.
        fields: The names of the fields to write. By default, all fields are written.
        every: The steps from one frame to the next. An episode's start always gets a frame.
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
        self._sim = unwrap_flow(env)
        self._folder = as_path("folder", folder)
        layout = batch_of(env).physics.layout
        self._fields = fields_of(layout) if fields is None else field_names(fields, layout)
        self._every = count("every", every)
        self._ranks = batch_of(env).ranks
        points, cells, _ = self._sim.mesh
        cells = cells.astype(np.int32)
        self._points = in_three_dimensions(points)
        self._cells = {"tetra": _split_wedges(cells)} if layout.span else {"triangle6": cells}
        self._episode_name = ""
        self._steps = 0
        self._ranks.on_first(lambda: self._folder.mkdir(parents=True, exist_ok=True))

    def reset(
        self, *, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._episode_name = self._ranks.on_first(self._begin_episode)
        self._steps = 0
        self._ranks.on_first(lambda: self._write_frame(info["time"]))
        return observation, info

    def step(
        self, action: ArrayLike
    ) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        if self._steps % self._every == 0 and not info["solver_failed"]:
            self._ranks.on_first(lambda: self._write_frame(info["time"]))
        return observation, reward, terminated, truncated, info

    def _begin_episode(self) -> str:
        """Create an empty series and a folder for its frames, and return their name."""
        frames_folder = new_numbered_folder(self._folder, "episode")
        frames_folder.with_suffix(".pvd").write_bytes(_SERIES_HEAD + _SERIES_TAIL)
        return frames_folder.name

    def _write_frame(self, time: float) -> None:
        """Write the present fields to a file, and add that file to the episode's series."""
        frame = Path(self._episode_name, f"{self._steps:06}.vtu")
        point_data = {
            name: in_three_dimensions(self._sim.field(name)).astype(np.float32)
            for name in self._fields
        }
        mesh = meshio.Mesh(self._points, self._cells, point_data=point_data)
        meshio.vtu.write(self._folder / frame, mesh)
        # The series names a frame only once the frame is whole, and grows by one small write.
        entry = f'<DataSet timestep="{time!r}" file="{frame}"/>\n'
        with (self._folder / f"{self._episode_name}.pvd").open("r+b") as series:
            series.seek(-len(_SERIES_TAIL), os.SEEK_END)
            series.write(entry.encode() + _SERIES_TAIL)


def frame_bytes(env: gym.Env) -> float:
    """Return the approximate size of one compressed frame with every field."""
    layout = batch_of(env).physics.layout
    points, cells, _ = unwrap_flow(env).mesh
    components = sum(len(components_of(name, layout)) for name in fields_of(layout))
    cell_count = 3 * len(cells) if layout.span else len(cells)
    return len(points) * (_POINT_BYTES + _VALUE_BYTES * components) + _CELL_BYTES * cell_count


def _split_wedges(wedges: np.ndarray) -> np.ndarray:
    """Return three tetrahedra for each wedge, as [tetrahedron, 4] nodes.

    VTK's releases disagree on the orientation of a wedge. In some releases, every integral over
    wedges would have the wrong sign.

    Args:
        wedges: [wedge, 6] the nodes of a counter-clockwise triangle, and then the same nodes in the
            next plane, whose numbers are all higher.
    """
    # With the nodes sorted by number, two neighbours cut the face between them in the same way.
    tetrahedra = np.sort(wedges)[:, [[0, 1, 2, 3], [1, 2, 3, 4], [2, 3, 4, 5]]]
    # Sorting mirrors a triangle whose numbers rise along only one edge. Two nodes are swapped back.
    is_mirrored = (wedges[:, :3] < wedges[:, [1, 2, 0]]).sum(axis=1) == 1
    tetrahedra[is_mirrored] = tetrahedra[is_mirrored][..., [1, 0, 2, 3]]
    return tetrahedra.reshape(-1, 4)
