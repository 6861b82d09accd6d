"""An episode as a figure for a paper, or as an animation of that figure."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike

from hydroenv.envs.base import batch_of, unwrap_flow
from hydroenv.measures.sampler import MeshData
from hydroenv.runtime.checks import as_path, number
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import scales_of
from hydroenv.viz.cuts import contour_cuts, resolve_cuts
from hydroenv.viz.movies import movie
from hydroenv.viz.options import RenderOptions
from hydroenv.viz.shown import FLAT_SCALARS, Range, node_areas

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hydroenv.viz.figure import EpisodeFigure

MAX_SNAPSHOTS = 250
_SNAPSHOTS_FOR_RANGE = 10
_SHORTEST_SIDE = 200
_TRACED_KEYS = ("time", "drag", "lift", "energy", "shear", "nusselt", "friction", "control")


class Plotter(gym.Wrapper):
    """A wrapper that keeps one environment's episode, and draws it with Matplotlib.

    The figure shows a field with axes, a colour bar and the time. Below the field are the traces of
    the forces, or of the energy and the shear, and of the control. For a span, the view from above
    is drawn above the slice.

    A reset discards the previous episode. The traces have every step. The field is kept at up to
    250 evenly spaced steps, so that the memory is bounded.

    Args:
        field, window, size, range, view_y, slice_z: As in `render_options`, whose values these
            arguments replace. The default range fits the episode.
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
        self._sim = unwrap_flow(env)
        options = self._sim.render_options
        if field not in (None, options["field"]):
            options["range"] = None  # The environment's range is for another field.
        overrides: dict[str, object] = {
            "field": field,
            "window": window,
            "size": size,
            "range": range,
            "view_y": view_y,
            "slice_z": slice_z,
        }
        options |= {name: value for name, value in overrides.items() if value is not None}

        batch = batch_of(env)
        layout = batch.physics.layout.in_user_units
        self._flow = batch.setup.flow
        self._options = resolve_cuts(RenderOptions.of(options), self._flow, layout)
        if self._options.size and min(self._options.size) < _SHORTEST_SIDE:
            raise InputError(f"A figure's size must be at least {_SHORTEST_SIDE}, for its labels.")
        self._mesh = MeshData.of(layout.plane)
        self._cuts = contour_cuts(layout, self._options) if layout.span else None
        self._scalar = self._cuts.scalars[0] if self._cuts else FLAT_SCALARS[self._options.field]

        task = batch.setup.task
        lowered = [task.objective.quantity, *(() if callable(task.cost) else task.cost)]
        lowered_measures = [name for name in self._flow.measures if name in lowered]
        self._traced_keys = [*lowered_measures, *_TRACED_KEYS]
        self._trace_rows: list[dict[str, np.ndarray]] = []
        self._snapshots: dict[int, list[np.ndarray]] = {}  # The views of the field, by step.
        self._snapshot_stride = 1
        self._latest_views: list[np.ndarray] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, object] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._trace_rows = []
        self._snapshots = {}
        self._snapshot_stride = 1
        self._record_step(info)
        return observation, info

    def step(
        self, action: ArrayLike
    ) -> tuple[np.ndarray, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not info["solver_failed"]:
            self._record_step(info)
        return observation, reward, terminated, truncated, info

    def figure(self) -> "Figure":
        """Return a new figure of the latest step. The figure's `savefig` writes PNG, PDF or SVG."""
        drawing = self._new_drawing()
        drawing.show(self._latest_views, len(self._trace_rows) - 1)
        return drawing.figure

    def animate(self, path: str | os.PathLike[str], *, fps: float = 25) -> None:
        """Write the episode so far as a `.gif` or an `.mp4`, replacing any file of that name."""
        with movie(as_path("path", path), number("fps", fps, most=100)) as add_frame:
            for frame in self._new_drawing().frames(self._snapshots):
                add_frame(frame)

    def _record_step(self, info: Mapping[str, object]) -> None:
        """Keep the present field and a row of the traces. Halve the snapshots if too many."""
        field = self._sim.field
        views = self._cuts.sample(field) if self._cuts else [self._scalar.of(field)]
        self._latest_views = [values.astype(np.float32) for values in views]
        step = len(self._trace_rows)
        row = {key: np.array(info[key]) for key in self._traced_keys if key in info}
        self._trace_rows.append({key: values for key, values in row.items() if values.size})
        if step % self._snapshot_stride == 0:
            self._snapshots[step] = self._latest_views
        if len(self._snapshots) > MAX_SNAPSHOTS:
            self._snapshots = dict(list(self._snapshots.items())[::2])
            self._snapshot_stride *= 2

    def _new_drawing(self) -> "EpisodeFigure":
        """Return a figure with the episode's traces, and no field yet."""
        from hydroenv.viz.figure import EpisodeFigure  # Matplotlib is optional.

        rows = self._trace_rows
        if not rows:
            raise ResetNeeded("Call reset() first.")
        traces = {}
        for key in rows[0]:
            traces[key] = np.array([row[key] for row in rows])
        options = replace(self._options, range=self._options.range or self._episode_range())
        return EpisodeFigure(self._mesh, options, traces, self._cuts, scales_of(self._flow).time)

    def _episode_range(self) -> Range:
        """Return a colour range that fits some evenly spaced snapshots and the latest step."""
        stride = 1 + len(self._snapshots) // _SNAPSHOTS_FOR_RANGE
        samples = [*list(self._snapshots.values())[::stride], self._latest_views]
        values = np.array([views[0] for views in samples])
        areas = node_areas(self._mesh.points, self._mesh.cells, self._flow.window)
        return self._scalar.default_range(values, areas)
