"""The gallery's pictures of the examples that train a policy. Most of the runs are shortened."""

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

import hydroenv
from docs.pictures.canvas import (
    GREY,
    WAKE,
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
from hydroenv.runtime import cache


@contextlib.contextmanager
def private_ray() -> Iterator[None]:
    """Run a Ray cluster that stays on this machine."""
    with TemporaryDirectory() as home:
        # Without this file, a head asks the clouds' metadata services where it runs.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        variables = {"HOME": home, "RAY_TMPDIR": home, "RAY_worker_niceness": "0"}
        variables |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": ""}
        variables |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # It keeps to the loopback address.
        with patch.dict(os.environ, variables | {"HYDROENV_CACHE_DIR": str(cache.root())}):
            import ray  # It reads some of the variables when it is imported.

            with ray.init("local", num_cpus=2, include_dashboard=False):
                yield


def plot_learning(axes: Axes, values: np.ndarray, labels: str | list[str]) -> None:
    """Plot a reward or a return in each round, beside the zero that no control earns."""
    axes.axhline(0, color=GREY, label="no control")
    axes.plot(np.arange(1, len(values) + 1), values, "o-", markersize=4, label=labels)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(color="0.9")
    legend(axes)


def draw_sb3() -> None:
    fields = {}

    def keep_the_wake(run: Run) -> None:
        if len(run.infos) == 150:
            fields["late in the last episode"] = sample(run.sim, "vorticity", WAKE)[0]

    with watching(FlowVectorEnv, keep_the_wake):
        returns = example("train_with_sb3").main("ppo", steps=20_480)
    figure = new_figure()
    panel, axes = field_above_plot(figure, "round of 16 episodes", "return")
    show([panel], fields)
    plot_learning(axes, returns, "PPO")
    save(figure, "gallery/train_with_sb3")


def draw_mpi() -> None:
    program = [sys.executable, EXAMPLES / "train_with_mpi.py", "--updates", "10"]
    printed = subprocess.check_output(["mpiexec", "-n", "2", *program], text=True)
    rewards = np.loadtxt(re.findall(r"\[(.*)\]", printed))
    figure = new_figure()
    axes = figure.subplots(subplot_kw={"xlabel": "update", "ylabel": "mean reward"})
    plot_learning(axes, rewards, ["rank 0", "rank 1"])
    save(figure, "gallery/train_with_mpi")


def draw_rllib() -> None:
    with private_ray():
        log = example("train_with_rllib").train(iterations=12, runners=1, rollout=80)
    figure = new_figure()
    axes = figure.subplots(subplot_kw={"xlabel": "round of 16 episodes", "ylabel": "return"})
    plot_learning(axes, log[1::2, 0], "RLlib's PPO")  # An episode takes two iterations.
    save(figure, "gallery/train_with_rllib")


def draw_agents() -> None:
    window = (0, np.pi, 0, 1)
    episode_steps = 100
    fields = {}

    def keep_the_end(run: Run) -> None:
        if len(run.infos) == episode_steps:
            fields["at the end of the last episode"] = sample(run.sim, "temperature", window)

    with private_ray(), watching(FlowEnv, keep_the_end):
        rewards = example("agents_with_rllib").train(10, runners=0, episode_steps=episode_steps)
    figure = new_figure()
    panel, axes = field_above_plot(figure, "iteration", "mean reward")
    show([panel], fields, "temperature", window, (0, 1))
    plot_learning(axes, rewards, "12 agents, one policy")
    save(figure, "gallery/agents_with_rllib")


def draw_across_reynolds() -> None:
    across_reynolds = example("across_reynolds")
    reynolds = [80, 100, 120]
    folder = across_reynolds.train([80, 120], steps=40_000)
    with watching(FlowVectorEnv) as run:
        savings = across_reynolds.main(folder, reynolds, duration=100, mesh="coarse")
    window = (-2, 18, -2, 2.1)
    titles = [
        f"Re {number}: {saving:.1%} of the drag saved"
        for number, saving in zip(reynolds, savings, strict=True)
    ]
    fields = dict(zip(titles, sample(run.sim, "vorticity", window), strict=True))
    figure, panels = stacked_panels(3)
    show(panels, fields, window=window, limits=(-8, 8))
    save(figure, "gallery/across_reynolds")


def draw_own_method() -> None:
    method = example("own_method").cross_entropy
    study = hydroenv.study("CylinderRotary", [method], seeds=5, output="study")
    study.plot("figure.png")
    save("figure.png", "gallery/own_method")


DRAWINGS = {
    "gallery/across_reynolds": draw_across_reynolds,
    "gallery/agents_with_rllib": draw_agents,
    "gallery/own_method": draw_own_method,
    "gallery/train_with_mpi": draw_mpi,
    "gallery/train_with_rllib": draw_rllib,
    "gallery/train_with_sb3": draw_sb3,
}
