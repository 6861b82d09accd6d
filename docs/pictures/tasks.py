"""The gallery's pictures of tasks: one start, without control and under the shipped policy.

The gallery shows the other tasks by the pictures of their pages.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from matplotlib.axes import Axes

import hydroenv
from docs.pictures.canvas import WAKE, compare, field_above_plot, new_figure, save, stacked_panels
from hydroenv.envs.vector import FlowVectorEnv


class View(NamedTuple):
    """What a task's picture shows.

    Attributes:
        window, field: As in `render_options`. None leaves the flow's default.
        actions: The length of the run. None stands for the task's episode.
    """

    window: tuple[float, float, float, float] | None = None
    field: str | None = None
    actions: int | None = None


VIEWS = {
    "CylinderRotary": View(WAKE),
    "CylinderJets": View(WAKE),
    "ChannelCylinderJets": View((-2, 13, -2, 2.1), actions=240),
    "Cavity": View((-0.3, 1.6, -0.35, 0.2)),
    "Pinball": View((-3, 17, -3, 3)),
    "BackwardStep": View((-1, 9, -0.5, 0.5), field="v"),
    "RayleighBenard": View(),
    "Airfoil": View((-0.4, 1.8, -0.38, 0.3)),
    "ElasticCylinder": View((-2.5, 17, -3.2, 3.2)),
}


def play(name: str, view: View) -> Iterator[tuple[FlowVectorEnv, dict[str, Any]]]:
    """Yield a batch and its `info` after each step. Only the second environment is controlled."""
    policy = hydroenv.load_policy(name)
    options = {"window": view.window, "field": view.field, "size": 760, "gauges": False}
    keywords = {"render_mode": "rgb_array", "render_options": options, "max_episode_steps": -1}
    envs = gym.make_vec(policy.env_id, 2, **policy.keywords | keywords)
    observations, _ = envs.reset(seed=[0, 0])
    for _ in range(view.actions or hydroenv.get_flow(name).episode_steps):
        action = policy(observations[1])
        observations, *_, info = envs.step([np.zeros_like(action), action])
        yield envs, info


def show_frame(axes: Axes, frame: np.ndarray, title: str) -> None:
    axes.imshow(frame)
    axes.set_title(title, loc="left", fontsize="medium")
    axes.set(xticks=[], yticks=[])


def draw_task(name: str, view: View) -> None:
    *_, (envs, info) = play(name, view)
    uncontrolled, controlled = envs.render()
    figure, (upper, lower) = stacked_panels(2)
    show_frame(upper, uncontrolled, f"no control, $t$ = {info['time'][0]:g}")
    show_frame(lower, controlled, "trained policy")
    save(figure, f"gallery/{name}")


def draw_gust() -> None:
    """Draw the lift through two gusts, and the flow when it costs most without control."""
    infos = []
    for envs, info in play("AirfoilGust", View((-1.2, 4, -0.9, 0.75), actions=200)):
        if all(info["cost"][0] > earlier["cost"][0] for earlier in infos):
            frame = envs.render()[0]
            title = f"no control, $t$ = {info['time'][0]:g}"
        infos.append(info)
    figure = new_figure()
    panel, axes = field_above_plot(figure, "$t$", "$C_L$")
    show_frame(panel, frame, title)
    times = np.array([info["time"][0] for info in infos])
    lifts = np.array([info["lift"] for info in infos])
    compare(axes, times, lifts, ["no control", "trained policy"])
    save(figure, "gallery/AirfoilGust")


DRAWINGS = {f"gallery/{name}": partial(draw_task, name, view) for name, view in VIEWS.items()}
DRAWINGS["gallery/AirfoilGust"] = draw_gust
