"""Work is not lost, and a job that could not end is refused before it begins."""

import resource
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import flow_of, make, make_vec, play, python
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import hydroenv
from hydroenv import InputError
from hydroenv.runtime import progress
from hydroenv.runtime.files import exclusive_use
from hydroenv.training.defaults import defaults_for, replayed_steps
from hydroenv.wrappers import Recorder

TRAIN = "train Own --no-spin-up --steps 32 --num-envs 2 --rollout-steps 4 --episode-steps 3"


@pytest.fixture
def trained(cli, small):
    small({"action_interval": 0.005, "observation": ["lift", "control"]})
    cli(TRAIN, "--minibatch", 4)
    return Path("runs/Own-1")


def test_an_own_flow_is_trained_on_the_sensors_that_it_declares(trained):
    policy = hydroenv.load_policy(trained)
    names = make(policy.env_id, **policy.keywords).unwrapped.observation_names
    assert names == ["lift", "control"]


def test_a_training_cannot_be_resumed_while_another_is_in_its_folder(cli, trained):
    with exclusive_use(trained):
        assert "Another process" in cli("train --resume", trained, status=2)
    cli("train --resume", trained)


def test_the_log_is_whole_after_a_kill_that_lost_its_points(cli, trained):
    (events,) = trained.glob("events.*")
    events.write_bytes(events.read_bytes()[:100])
    cli("train --resume", trained)
    points = EventAccumulator(str(trained)).Reload().Scalars("episode/return")
    assert [point.step for point in points] == [6, 12, 18, 24, 30]


def test_a_full_disk_under_a_recorder_is_an_error_that_leaves_the_rows_so_far(small, tmp_path):
    path = tmp_path / "run.h5"
    env = Recorder(small().unwrapped, path, fields=["velocity"], flush_every=2)
    env.reset(seed=0)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_200_000, limits[1]))
    try:
        with pytest.raises(OSError, match="Cannot write more of the recording"):
            play(env, np.zeros(200))
        with pytest.raises(OSError, match="Cannot write more"):
            env.close()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with h5py.File(path) as file:
        rows = file["steps/length"][()]
        assert rows > 10 and np.allclose(file["steps/info/time"][:rows], 0.1 * np.arange(rows))
        assert file["fields/velocity"][rows - 1].any()


@pytest.mark.parametrize(
    "job",
    [
        lambda: make_vec(10**7),
        lambda: make_vec(10**7, "TurbulentChannel"),
        lambda: hydroenv.evaluate("CylinderRotary", "none", episodes=10**9, mesh="coarse"),
        lambda: hydroenv.evaluate("CylinderRotary", "none", 1, steps=10**10, mesh="coarse"),
        lambda: make("RayleighBenard", prandtl=1e9),
        lambda: make("RayleighBenard", prandtl=1e3, rayleigh=1e8),
    ],
)
def test_a_job_past_the_limits_is_refused_with_its_size(job):
    with pytest.raises(InputError, match=r"would need about [\d.e+]+ (GB|cells), and .* \d"):
        job()


@pytest.mark.parametrize(
    "line",
    [
        "run CylinderRotary --time 1e12",
        "train CylinderRotary --num-envs 10000000",
        "train CylinderRotary --rollout-steps 1000000000",
        "train RayleighBenard --method sac --steps 1000000000 --episode-steps 1000000",
    ],
)
def test_a_command_past_the_limits_is_refused_before_it_makes_a_folder(cli, line):
    assert "would need about" in cli(line, status=2) and not Path("runs").exists()


def test_sacs_buffer_holds_whole_episodes_of_convection():
    tuning = defaults_for(flow_of("RayleighBenard"), "sac")
    assert replayed_steps(tuning, observed=12 * 1056) >= 2 * tuning.episode_steps
    assert replayed_steps(replace(tuning, steps=160), observed=12 * 1056) == 10


def test_the_time_left_leaves_out_the_set_up(monkeypatch):
    clock = iter(np.cumsum([0, 600, *[1] * 20]))
    now = next(clock)
    monkeypatch.setattr(time, "monotonic", lambda: now)
    with progress.progress("Work", "items", total=100) as bar:
        now = next(clock)
        bar.update()
        assert "<?" in str(bar)
        for _ in range(9):
            now = next(clock)
            bar.update()
        assert "<01:30" in str(bar)


@pytest.mark.slow
def test_after_cache_fill_a_training_compiles_nothing(tmp_path):
    code = """
import os, pathlib
from hydroenv.cli import main
os.chdir(sys.argv[1])
cache = pathlib.Path("cache")
main("cache fill CylinderRotary".split())
before = set(cache.rglob("*"))
main("train CylinderRotary --steps 32 --rollout-steps 2 --minibatch 8 --action-interval 2".split())
print(sorted(map(str, set(cache.rglob("*")) - before)))
"""
    assert python(code, tmp_path, HYDROENV_CACHE_DIR=str(tmp_path / "cache")).endswith("[]")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["CylinderRotary", "TurbulentChannel"])
def test_the_size_of_a_series_for_paraview_is_told_first(name, capsys, in_empty_folder):
    assert hydroenv.cli.main(["run", name, "--time", "2", "--paraview"]) == 0
    errors = capsys.readouterr().err
    told = float(errors.partition("will take about ")[2].split()[0]) * 1e6
    written = sum(path.stat().st_size for path in Path().rglob("*.vtu"))
    assert errors.startswith("The series") and 0.5 < told / written < 2


def test_the_package_has_its_version():
    assert hydroenv.__version__ == version("hydroenv")
