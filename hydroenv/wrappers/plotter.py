"""An episode as a figure for a paper, or as an animation of that figure."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from hydroenv.envs.base import batch_of, flow_under
from hydroenv.envs.picture.options import RenderOptions
from hydroenv.envs.picture.shown import SHOWN, node_areas
from hydroenv.runtime.checks import as_path, number
from hydroenv.runtime.errors import InputError, require
from hydroenv.wrappers.movies import movie

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hydroenv.wrappers.figure import EpisodeFigure

MAX_SNAPSHOTS = 250
_SNAPSHOTS_FOR_RANGE = 10
_SHORTEST_SIDE = 200
_TRACED = ("drag", "lift", "energy", "shear", "nusselt", "control")


class Plotter(gym.Wrapper):
    """Keeps one environment's episode, and draws it with Matplotlib: a field with axes, a colour
    bar and the time, above the traces of the forces, or the energy and the shear, and the control.

    A reset forgets the episode before it. The traces have every step. The field is kept at up to
    250 evenly spaced ones, so that its memory is bounded.

    Args:
        field, window, size, range: As in `render_options`, whose values they replace. The default
            range fits the episode.
    """

    def __init__(
        self,
        env: gym.Env,
        *,
        field: str | None = None,
        window: Sequence[float] | None = None,
        size: int | Sequence[int] | None = None,
        range: Sequence[float] | None = None,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise InputError("Plotter takes one environment, not a batch.")
        super().__init__(env)
        require("matplotlib", extra="plot")
        self._sim = flow_under(env)
        options = self._sim.render_options
        if field not in (None, options["field"]):
            options["range"] = None  # It is another field's.
        given = {"field": field, "window": window, "size": size, "range": range}
        options |= {name: value for name, value in given.items() if value is not None}
        self._options, self._mesh = RenderOptions.of(options), self._sim.mesh
        self._options.bounds(self._mesh.points)  # A bad window is refused before the episode.
        if min(self._options.size or [_SHORTEST_SIDE]) < _SHORTEST_SIDE:
            raise InputError(f"A figure's size must be at least {_SHORTEST_SIDE}, for its labels.")
        self._shown = SHOWN[self._options.field]
        self._rows: list[dict[str, np.ndarray]] = []
        self._snapshots: dict[int, np.ndarray] = {}
        self._stride, self._latest = 1, np.empty(0)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._rows, self._snapshots, self._stride = [], {}, 1
        self._keep(info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        *_, info = result = self.env.step(action)
        if not info["solver_failed"]:
            self._keep(info)
        return result

    def figure(self) -> "Figure":
        """A new figure of the latest step. Its `savefig` writes PNG, PDF or SVG."""
        drawing = self._drawing()
        drawing.show(self._latest, len(self._rows) - 1)
        return drawing.figure

    def animate(self, path: str | os.PathLike[str], *, fps: float = 25) -> None:
        """Write the episode so far as a `.gif` or an `.mp4`, in the place of any such file."""
        with movie(as_path("path", path), number("fps", fps, most=100)) as add:
            for frame in self._drawing().frames(self._snapshots):
                add(frame)

    def _keep(self, info: dict[str, Any]) -> None:
        step, self._latest = len(self._rows), self._shown.of(self._sim.field).astype(np.float32)
        self._rows.append({key: np.array(info[key]) for key in ("time", *_TRACED) if key in info})
        if step % self._stride == 0:
            self._snapshots[step] = self._latest
        if len(self._snapshots) > MAX_SNAPSHOTS:
            self._snapshots = dict(list(self._snapshots.items())[::2])
            self._stride *= 2

    def _drawing(self) -> "EpisodeFigure":
        from hydroenv.wrappers.figure import EpisodeFigure  # Matplotlib is optional.

        if not self._rows:
            raise ResetNeeded("Call reset() first.")
        traces = {key: np.array([row[key] for row in self._rows]) for key in self._rows[0]}
        some = list(self._snapshots.values())[:: 1 + len(self._snapshots) // _SNAPSHOTS_FOR_RANGE]
        window = batch_of(self._sim).settings.flow.window
        ends = self._options.range or self._shown.default_range(
            np.array([*some, self._latest]), node_areas(self._mesh.points, self._mesh.cells, window)
        )
        return EpisodeFigure(self._mesh, replace(self._options, range=ends), traces)
