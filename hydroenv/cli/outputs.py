"""The files that the commands write, above all those in the folder of `hydroenv run`."""

import shutil
from argparse import Namespace
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from hydroenv.cli.folders import create_run_folder
from hydroenv.cli.keywords import flag_name
from hydroenv.cli.rollout import Trace, count_actions, roll_out
from hydroenv.config.config import Config
from hydroenv.control.laws import Controller
from hydroenv.envs.base import batch_of
from hydroenv.envs.single import FlowEnv
from hydroenv.measures.sampler import field_names
from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.progress import announce

if TYPE_CHECKING:
    from hydroenv.wrappers import Plotter

_STILL_FORMATS = ("png", "pdf", "svg")
_MOVIE_FORMATS = ("gif", "mp4")
FIGURE_FORMATS = _STILL_FORMATS + _MOVIE_FORMATS

_ANIMATION_FILE_OF_FLAG = {"animate": "animation.gif", "video": "animation.mp4"}
_PICTURE_FLAGS = (*_ANIMATION_FILE_OF_FLAG, "figure")
_RENDER_OPTIONS = ("field", "window", "size", "range", "view_y", "slice_z")


def check_new_png(path: Path) -> None:
    """Raise unless the value of --plot names a new PNG file in a folder that exists."""
    if path.exists() or path.suffix.lower() != ".png" or not path.parent.is_dir():
        raise InputError(f"--plot must name a new .png file in a folder that exists, not '{path}'.")


def requests_output(arguments: Namespace) -> bool:
    """Return whether the flags of `run` ask for any file."""
    if arguments.record is not None:  # Without fields, --record gives an empty list.
        return True
    return _is_any_set(arguments, (*_PICTURE_FLAGS, "plot", "paraview", "checkpoint"))


def render_config(arguments: Namespace) -> Config:
    """Return the settings for rendering that the flags of `run` give."""
    options = {}
    for name in _RENDER_OPTIONS:
        value = getattr(arguments, name)
        if value is None:
            continue
        if not _is_any_set(arguments, _PICTURE_FLAGS):
            raise InputError(f"{flag_name(name)} needs --animate, --video or --figure.")
        options[name] = value
    return Config(render_mode="rgb_array", render_options=options)


def run_with_outputs(
    spec: EnvSpec, sim: FlowEnv, controller: Controller, arguments: Namespace
) -> Trace:
    """Run one episode, and write the files that the flags ask for into a new folder."""
    from hydroenv.viz.animation import animations
    from hydroenv.wrappers import ParaViewWriter, Plotter, Recorder

    # Whatever may refuse the run comes before the folder is created.
    _check_run_is_possible(sim, arguments)
    plotter = Plotter(sim) if arguments.figure else None
    folder = create_run_folder("run", spec, arguments)

    env: gym.Env = sim if plotter is None else plotter
    if arguments.record is not None:
        env = Recorder(env, folder / "recording.h5", fields=arguments.record)
    if arguments.paraview:
        env = ParaViewWriter(env, folder)
    animation_paths = [
        folder / name for flag, name in _ANIMATION_FILE_OF_FLAG.items() if getattr(arguments, flag)
    ]
    fps = sim.metadata["render_fps"]
    with closing(env), animations(sim.render, fps, animation_paths) as on_step:
        trace = roll_out(env, controller, arguments.time, arguments.seed, "Running", on_step)

    if arguments.checkpoint:
        sim.save(folder / "checkpoint.h5")
    if arguments.plot:
        from hydroenv.viz.plots import plot_run  # Matplotlib is optional.

        plot_run(folder / "plot.png", trace.curves())
    if plotter is not None:
        _save_figures(plotter, folder, arguments.figure)
    return trace


def _check_run_is_possible(sim: FlowEnv, arguments: Namespace) -> None:
    """Raise if an output needs a missing field or package, or more memory or disk than there is."""
    if arguments.record:
        field_names(arguments.record, batch_of(sim).physics.layout)
    if arguments.video or "mp4" in (arguments.figure or []):
        require("imageio_ffmpeg", extra="plot")
    steps = count_actions(arguments.time, sim.action_interval)
    if arguments.paraview:
        _check_paraview_size(sim, steps + 1, arguments.output)


def _check_paraview_size(sim: FlowEnv, frames: int, parent: Path) -> None:
    """Announce the size of a series for ParaView, or raise if the disk cannot hold the series."""
    from hydroenv.wrappers.paraview import frame_bytes

    size = frames * frame_bytes(sim)
    nearest_folder = next(path for path in [parent, *parent.absolute().parents] if path.exists())
    free = shutil.disk_usage(nearest_folder).free
    message = f"The series for ParaView will take about {size / 1e6:,.0f} MB, in {frames:,} frames"
    if size > free:
        raise InputError(f"{message}, and the disk has {free / 1e6:,.0f} MB: lower --time.")
    announce(f"{message}.")


def _save_figures(plotter: "Plotter", folder: Path, formats: Iterable[str]) -> None:
    for suffix in formats:
        path = folder / f"figure.{suffix}"
        if suffix in _MOVIE_FORMATS:
            plotter.animate(path)
        else:
            plotter.figure().savefig(path)


def _is_any_set(arguments: Namespace, flags: Iterable[str]) -> bool:
    return any(getattr(arguments, flag) for flag in flags)
