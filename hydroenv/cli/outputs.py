"""What `hydroenv run` keeps in its folder."""

import shutil
from argparse import Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec

from hydroenv.cli.folders import begin_folder
from hydroenv.cli.rollout import Trace, actions_in, roll_out
from hydroenv.config.config import Config
from hydroenv.control.laws import Controller
from hydroenv.envs.single import FlowEnv
from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.progress import announce

_STILL, _MOVING = ("png", "pdf", "svg"), ("gif", "mp4")
FIGURE_FORMATS = _STILL + _MOVING
_ANIMATIONS = {"animate": "animation.gif", "video": "animation.mp4"}
_PICTURES = (*_ANIMATIONS, "figure")
_PICTURE_OPTIONS = ("field", "window", "size", "range", "view_y", "slice_z")


def keeps_anything(arguments: Namespace) -> bool:
    given = _given(arguments, (*_PICTURES, "plot", "paraview", "checkpoint"))
    return bool(given) or arguments.record is not None


def picture_config(arguments: Namespace) -> Config:
    options = {k: v for k in _PICTURE_OPTIONS if (v := getattr(arguments, k)) is not None}
    if options and not _given(arguments, _PICTURES):
        flag = next(iter(options)).replace("_", "-")
        raise InputError(f"--{flag} needs --animate, --video or --figure.")
    return Config(render_mode="rgb_array", render_options=options)


def kept_run(spec: EnvSpec, sim: FlowEnv, controller: Controller, arguments: Namespace) -> Trace:
    from hydroenv.viz.animation import animations
    from hydroenv.wrappers import ParaViewWriter, Plotter, Recorder

    formats = arguments.figure or []
    if arguments.plot:
        require("matplotlib", extra="plot")
    if arguments.video or "mp4" in formats:
        require("imageio_ffmpeg", extra="plot")
    steps = actions_in(arguments.time, sim.action_interval)
    if arguments.paraview:
        _announce_series(sim, steps + 1, arguments.output)
    env: Any
    env = plotter = Plotter(sim) if formats else sim
    folder = begin_folder("run", spec, arguments)
    if arguments.record is not None:
        env = Recorder(env, folder / "recording.h5", fields=arguments.record)
    if arguments.paraview:
        env = ParaViewWriter(env, folder)
    paths = [folder / name for flag, name in _ANIMATIONS.items() if getattr(arguments, flag)]
    with closing(env), animations(sim.render, sim.metadata["render_fps"], paths) as on_step:
        trace = roll_out(env, controller, arguments.time, arguments.seed, "Running", on_step)
    if arguments.checkpoint:
        sim.save(folder / "checkpoint.h5")
    if arguments.plot:
        from hydroenv.viz.plots import plot_run

        plot_run(folder / "plot.png", trace.curves())
    for suffix in formats:
        _save_figure(plotter, folder / f"figure.{suffix}")
    return trace


def _announce_series(sim: FlowEnv, frames: int, parent: Path) -> None:
    """Tell the size of a series for ParaView, or refuse one that the disk cannot hold."""
    from hydroenv.wrappers.paraview import frame_bytes

    size = frames * frame_bytes(sim)
    free = shutil.disk_usage(
        next(p for p in [parent, *parent.absolute().parents] if p.exists())
    ).free
    about = f"The series for ParaView will take about {size / 1e6:,.0f} MB, in {frames:,} frames"
    if size > free:
        raise InputError(f"{about}, and the disk has {free / 1e6:,.0f} MB: lower --time.")
    announce(f"{about}.")


def _save_figure(plotter: Any, path: Path) -> None:
    if path.suffix[1:] in _MOVING:
        plotter.animate(path)
    else:
        plotter.figure().savefig(path)


def _given(arguments: Namespace, flags: tuple[str, ...]) -> dict[str, Any]:
    return {flag: value for flag in flags if (value := getattr(arguments, flag))}
