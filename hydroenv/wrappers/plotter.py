"""An episode as a figure for a paper, or as an animation of that figure."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from hydroenv.envs.base import batch_of, flow_under
from hydroenv.fem.fields import Layout
from hydroenv.measures.sampler import MeshData
from hydroenv.runtime.checks import as_path, number
from hydroenv.runtime.errors import InputError, require
from hydroenv.viz.cuts import Cuts, placed
from hydroenv.viz.movies import movie
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.shown import SHOWN, node_areas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hydroenv.viz.figure import EpisodeFigure

MAX_SNAPSHOTS = 250
_SNAPSHOTS_FOR_RANGE = 10
_SHORTEST_SIDE = 200
_TRACED = ("drag", "lift", "energy", "shear", "nusselt", "friction", "control")
_COLUMNS_ABOVE, _ROWS_PER_PLANE, _FEWEST_ROWS = 400, 3, 96


class Plotter(gym.Wrapper):
    """Keeps one environment's episode, and draws it with Matplotlib: a field with axes, a colour
    bar and the time, above the traces of the forces, or the energy and the shear, and the control.
    A span has its view from above over its slice.

    A reset forgets the episode before it. The traces have every step. The field is kept at up to
    250 evenly spaced ones, so that its memory is bounded.

    Args:
        field, window, size, range, view_y, slice_z: As in `render_options`, whose values they
            replace. The default range fits the episode.
    """

    def __init__(
        self,
        env: gym.Env,
        *,
        field: str | None = None,
        window: Sequence[float] | None = None,
        size: int | Sequence[int] | None = None,
        range: Sequence[float] | None = None,
        view_y: float | None = None,
        slice_z: float | None = None,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise InputError("Plotter takes one environment, not a batch.")
        super().__init__(env)
        require("matplotlib", extra="plot")
        self._sim = flow_under(env)
        options = self._sim.render_options
        if field not in (None, options["field"]):
            options["range"] = None  # It is another field's.
        given: dict[str, Any] = {"field": field, "window": window, "size": size, "range": range}
        given |= {"view_y": view_y, "slice_z": slice_z}
        options |= {name: value for name, value in given.items() if value is not None}
        self._flow, layout = batch_of(env).setup.flow, batch_of(env).physics.layout
        self._options = placed(RenderOptions.of(options), self._flow, layout)
        if min(self._options.size or [_SHORTEST_SIDE]) < _SHORTEST_SIDE:
            raise InputError(f"A figure's size must be at least {_SHORTEST_SIDE}, for its labels.")
        self._mesh = MeshData.of(layout.plane)
        self._cuts = _cuts(layout, self._options) if layout.span else None
        self._shown = self._cuts.shown[0] if self._cuts else SHOWN[self._options.field]
        self._rows: list[dict[str, np.ndarray]] = []
        self._snapshots: dict[int, list[np.ndarray]] = {}
        self._stride, self._latest = 1, list[np.ndarray]()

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
        field = self._sim.field
        views = self._cuts.of(field) if self._cuts else [self._shown.of(field)]
        step, self._latest = len(self._rows), [values.astype(np.float32) for values in views]
        self._rows.append({key: np.array(info[key]) for key in ("time", *_TRACED) if key in info})
        if step % self._stride == 0:
            self._snapshots[step] = self._latest
        if len(self._snapshots) > MAX_SNAPSHOTS:
            self._snapshots = dict(list(self._snapshots.items())[::2])
            self._stride *= 2

    def _drawing(self) -> "EpisodeFigure":
        from hydroenv.viz.figure import EpisodeFigure  # Matplotlib is optional.

        if not self._rows:
            raise ResetNeeded("Call reset() first.")
        traces = {key: np.array([row[key] for row in self._rows]) for key in self._rows[0]}
        some = list(self._snapshots.values())[:: 1 + len(self._snapshots) // _SNAPSHOTS_FOR_RANGE]
        ends = self._options.range or self._shown.default_range(
            np.array([views[0] for views in (*some, self._latest)]),
            node_areas(self._mesh.points, self._mesh.cells, self._flow.window),
        )
        return EpisodeFigure(self._mesh, replace(self._options, range=ends), traces, self._cuts)


def _cuts(layout: Layout, options: RenderOptions) -> Cuts:
    """On a grid that is fine enough for smooth contours."""
    (left, right), _ = options.bounds(layout.mesh.cut.nodes)
    rows = max(_ROWS_PER_PLANE * layout.span.count, _FEWEST_ROWS)
    x, z = np.linspace(left, right, _COLUMNS_ABOVE), np.linspace(0, layout.span.length, rows)
    return Cuts(layout, options, x, z)
