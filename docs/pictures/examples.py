"""The gallery's pictures of the examples that train nothing by reinforcement learning.

Each function runs its example's `main`. Where its arguments are not the example's defaults, the
caption in docs/gallery.md says so.
"""

import runpy
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

from docs.pictures.canvas import (
    GREY,
    WAKE,
    compare,
    field_above_plot,
    legend,
    new_figure,
    sample,
    save,
    show,
    stacked_panels,
)
from docs.pictures.watching import EXAMPLES, Run, example, watching
from hydroenv.envs.single import FlowEnv
from hydroenv.envs.vector import FlowVectorEnv

PLOT = Path("plot.png")


def draw_own_plot(name: str, /, **arguments: object) -> None:
    """Keep the plot that an example draws itself."""
    example(name).main(**arguments, plot=PLOT)
    save(PLOT, f"gallery/{name}")


def draw_drag(name: str, /, **arguments: object) -> None:
    """Draw the last wake and the drag of an example that controls one cylinder."""
    with watching(FlowEnv) as run:
        example(name).main(**arguments, plot=PLOT)
    figure = new_figure()
    panel, axes = field_above_plot(figure, "$t$", "$C_D$")
    show([panel], {f"$t$ = {run.times[-1]:g}": sample(run.sim, "vorticity", WAKE)})
    axes.axhline(run.sim.baseline["drag"], color=GREY, label="mean without control")
    axes.plot(run.times, run.trace("drag"), label="controlled")
    legend(axes)
    save(figure, f"gallery/{name}")


def draw_wake_feedback() -> None:
    gains = np.linspace(0, 1.4, 8)
    with watching(FlowVectorEnv) as run:
        drags = example("wake_feedback").main(gains, duration=100)
    best = drags.argmin()
    figure = new_figure()
    panel, axes = field_above_plot(figure, "gain", "mean $C_D$")
    show([panel], {f"gain {gains[best]:g}": sample(run.sim, "vorticity", WAKE)[best]})
    panel.plot(2, 0, "k.")
    axes.plot(gains, drags, "o-")
    save(figure, "gallery/wake_feedback")


def draw_convection_pd() -> None:
    gains = [0, 2, 8]
    with watching(FlowVectorEnv) as run:
        example("convection_pd").main("v", kp=gains, kd=[0], starts=1)
    window = (0, np.pi, 0, 1)
    nusselt = run.trace("nusselt")
    best = nusselt[len(nusselt) // 2 :].mean(axis=0).argmin()
    figure = new_figure()
    panel, axes = field_above_plot(figure, "$t$", "Nu")
    temperature = sample(run.sim, "temperature", window)[best]
    show([panel], {f"$k_p$ = {gains[best]}": temperature}, "temperature", window, (0, 1))
    compare(axes, run.times, nusselt, [f"$k_p$ = {gain}" for gain in gains])
    save(figure, "gallery/convection_pd")


def draw_dye_mixer() -> None:
    frequencies = (0.5, 1, 2)
    with watching(FlowVectorEnv) as run:
        variances = example("dye_mixer").main(frequencies)
    best = variances[2:].argmin()
    window = (0, 4, 0, 1)
    dye = sample(run.sim, "temperature", window)
    fields = {"no control": dye[0], f"stirred at a frequency of {frequencies[best]}": dye[2 + best]}
    figure, panels = stacked_panels(2)
    show(panels, fields, "temperature", window, (0, 1), label="dye")
    save(figure, "gallery/dye_mixer")


def draw_feed_forward() -> None:
    with watching(FlowVectorEnv) as run:
        example("feed_forward").main(actions=500)
    window = (-1, 11, -0.5, 0.5)
    v = sample(run.sim, "v", window)
    figure = new_figure()
    *panels, axes = figure.subplots(3, height_ratios=(1, 1, 2))
    show(panels, {"no control": v[0], "feed-forward": v[1]}, "v", window, (-0.2, 0.2))
    compare(axes, run.times, run.trace("energy"), ["no control", "feed-forward"])
    axes.set(xlabel="$t$", ylabel="energy", xmargin=0.01)
    save(figure, "gallery/feed_forward")


def draw_kolmogorov() -> None:
    window = (0, 2 * np.pi, 0, 2 * np.pi)
    duration = 40
    fields = {}

    def keep_last_of_each_half(run: Run) -> None:
        if len(run.infos) % round(duration / run.sim.action_interval) == 0:
            fields[f"$t$ = {run.times[-1]:g}"] = sample(run.sim, "vorticity", window)

    with watching(FlowEnv, keep_last_of_each_half) as run:
        example("kolmogorov").main(n=4, cells=32, reynolds=40, duration=duration)
    figure = new_figure()
    panels = figure.subplot_mosaic("ab;cc", height_ratios=(2, 1))
    show([panels["a"], panels["b"]], fields, window=window, limits=(-10, 10))
    panels["c"].semilogy(run.times, run.trace("energy"))
    panels["c"].axvline(duration, color=GREY)
    panels["c"].set(xlabel="$t$", ylabel="energy", xmargin=0.01)
    save(figure, "gallery/kolmogorov")


def draw_reject_gust() -> None:
    gains = np.array([0, 2, 4, 8])
    window = (-5, 11, -2.6, 2.6)
    fields = {}

    def keep_the_gust(run: Run) -> None:
        if len(run.infos) == 70:
            fields[f"no control, $t$ = {run.times[-1]:g}"] = sample(run.sim, "vorticity", window)[0]

    with watching(FlowVectorEnv, keep_the_gust) as run:
        example("reject_gust").main(gains, duration=20, seed=0)
    figure = new_figure()
    panel, axes = field_above_plot(figure, "$t$", "$C_L$")
    show([panel], fields, window=window)
    compare(axes, run.times, run.trace("lift"), [f"gain {gain}" for gain in gains])
    save(figure, "gallery/reject_gust")


def draw_track_lift() -> None:
    track_lift = example("track_lift")
    with watching(FlowEnv) as run:
        track_lift.main(duration=25, horizon=12, iterations=8)
    figure = new_figure()
    panel, axes = field_above_plot(figure, "$t$", "$C_L$")
    show([panel], {f"$t$ = {run.times[-1]:g}": sample(run.sim, "vorticity", WAKE)})
    for label, episode, colour in [("no control", run.previous, GREY), ("controlled", run, "C0")]:
        lifts = [info["lift"] for info in episode.infos]
        axes.plot(episode.times, lifts, color=colour, label=label)
    axes.plot(run.times, track_lift.wanted(run.times), "k--", linewidth=1, label="wanted")
    legend(axes)
    save(figure, "gallery/track_lift")


def draw_square_cylinder() -> None:
    with watching(FlowVectorEnv) as run:
        runpy.run_path(str(EXAMPLES / "square_cylinder.py"), run_name="__main__")
    _, blowing, sucking, _ = sample(run.sim, "vorticity", WAKE)
    figure, panels = stacked_panels(2)
    show(panels, {"both jets blow": blowing, "both jets suck": sucking})
    save(figure, "gallery/square_cylinder")


def draw_wing() -> None:
    wing = example("wing")
    sim = gym.make("mylab/Wing-v0").unwrapped
    sim.reset(seed=0)
    window = wing.CHORD * np.array([-0.6, 4.4, -0.95, 0.65])
    figure, (upper, lower) = stacked_panels(2)
    fields = {"the wake": sample(sim, "vorticity", window)}
    show([lower], fields, window=window, limits=(-25, 25), label="vorticity (1/s)")
    upper.triplot(*sim.mesh.points.T, sim.mesh.cells[:, :3], color="0.2", linewidth=0.3)
    upper.set(xlim=window[:2], ylim=window[2:], aspect=1, xticks=[], yticks=[])
    upper.set_title("the mesh", loc="left", fontsize="medium")
    save(figure, "gallery/wing")


DRAWINGS = {
    "gallery/backpropagate_policy": partial(
        draw_drag, "backpropagate_policy", updates=30, window=32, duration=100
    ),
    "gallery/convection_pd": draw_convection_pd,
    "gallery/dye_mixer": draw_dye_mixer,
    "gallery/feed_forward": draw_feed_forward,
    "gallery/kolmogorov": draw_kolmogorov,
    "gallery/lqg": partial(draw_own_plot, "lqg", name="CylinderRotary"),
    "gallery/open_loop_pyadjoint": partial(
        draw_own_plot, "open_loop_pyadjoint", actions=4, interval=0.25, iterations=2
    ),
    "gallery/optimal_perturbation": partial(
        draw_own_plot, "optimal_perturbation", energy=1, duration=15, iterations=15
    ),
    "gallery/pd_sweep": partial(draw_own_plot, "pd_sweep", duration=80),
    "gallery/receding_horizon": partial(
        draw_drag, "receding_horizon", duration=60, horizon=48, iterations=5
    ),
    "gallery/reject_gust": draw_reject_gust,
    "gallery/sampling_mpc": partial(draw_drag, "sampling_mpc", duration=40, horizon=40, samples=16),
    "gallery/square_cylinder": draw_square_cylinder,
    "gallery/track_lift": draw_track_lift,
    "gallery/wake_feedback": draw_wake_feedback,
    "gallery/wing": draw_wing,
}
