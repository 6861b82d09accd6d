"""Files, locks, caches, threads and workers behave alike on every platform.

.ci/platforms.py and the GitHub workflow also run this file on the other platforms. So it uses
nothing from conftest.py, and nothing that only Linux has.
"""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pytest
from numpy.testing import assert_equal

import hydroenv
from hydroenv.cli import main
from hydroenv.envs.single import FlowEnv
from hydroenv.runtime import cache
from hydroenv.runtime.files import exclusive_use, replacing
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.stepping.program import regions
from hydroenv.wrappers import Recorder

ID = "hydroenv/CylinderRotary-v0"
HOLD_A_DRAFT = """
import sys
from pathlib import Path
from hydroenv.runtime.files import exclusive_use, replacing
with exclusive_use(Path(sys.argv[1])), replacing(Path("shared")) as draft:
    draft.write(b"half of a long text")
    draft.flush()
    print(flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty working folder, with a space and a letter outside ASCII in its name."""
    folder = tmp_path / "Jürgen's runs"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def empty_cache(folder, monkeypatch):
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(folder / "cache"))


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def command(*words, **variables):
    code = "import sys; from hydroenv.cli import main; sys.exit(main())"
    return subprocess.run(
        [sys.executable, "-c", code, *words], env=os.environ | variables, capture_output=True
    )


def test_rival_writers_take_turns_and_leave_only_the_file(folder):
    path = folder / "count"
    path.write_bytes(b"0")

    def count():
        for _ in range(10):
            with replacing(path) as draft:
                draft.write(b"%d" % (int(path.read_bytes()) + 1))

    writers = [threading.Thread(target=count) for _ in range(4)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert path.read_bytes() == b"40" and names_in(folder) == ["count"]


def test_a_file_is_replaced_although_a_reader_has_it_open_for_a_moment(folder):
    path = folder / "shared"
    path.write_bytes(b"old")
    closing = threading.Timer(0.2, path.open("rb").close)
    closing.start()
    with replacing(path) as draft:
        draft.write(b"new")
    closing.join()
    assert path.read_bytes() == b"new"


def test_a_killed_writer_frees_its_locks_and_the_next_one_clears_up(folder, tmp_path):
    arguments = [sys.executable, "-c", HOLD_A_DRAFT, tmp_path]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(hydroenv.InputError, match="Another process"), exclusive_use(tmp_path):
            pass
        writer.kill()
    assert names_in(folder) and "shared" not in names_in(folder)
    with replacing(Path("shared")) as draft:
        draft.write(b"whole")
    with exclusive_use(tmp_path):
        assert Path("shared").read_bytes() == b"whole" and names_in(folder) == ["shared"]


@pytest.mark.slow
def test_the_cache_is_cleared_and_refilled_while_a_kernel_is_loaded(empty_cache):
    env = gym.make(ID)
    env.reset(seed=0)
    reward = env.step([0.5])[1]
    assert list(cache.root().glob("*/kernels-*"))
    hydroenv.clear_cache()
    assert not list(cache.root().glob("*/[!.]*"))
    env.reset(seed=0)
    assert env.step([0.5])[1] == reward
    assert cache.cached_solution("new", lambda: {"value": 1}) == {"value": 1}


def test_a_user_without_a_home_gets_a_temporary_cache(monkeypatch):
    def no_home(path):
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.setattr(Path, "expanduser", no_home)
    assert cache.cached_solution("homeless", lambda: {"value": 1}) == {"value": 1}
    assert (cache.scratch() / "hydroenv-records" / "homeless.record").exists()


def test_the_kernels_threads_change_no_bit(monkeypatch):
    monkeypatch.setattr(regions, "_MIN_CELLS", 0)  # Or only a large mesh would start threads.
    rewards = []
    for num_threads in (1, 3):
        env = gym.make(ID, num_threads=num_threads)
        env.reset(seed=0)
        rewards.append(env.step([0.5])[1])
    assert rewards[0] == rewards[1]


def test_a_checkpoint_is_replaced_and_a_recording_is_read_back():
    env = Recorder(gym.make(ID), "recording.h5", fields=["pressure"], flush_every=1)
    env.reset(seed=0)
    rewards = []
    for _ in range(2):
        env.unwrapped.save("checkpoint.h5")
        env.reset(options={"start": "checkpoint.h5"})
        rewards.append(env.step([0.5])[1])
    env.close()
    with h5py.File("recording.h5") as recording:
        assert_equal(recording["steps/reward"][2::2], rewards)  # Each reset has a row too.


def test_ctrl_c_waits_for_the_end_of_a_block(request):
    # A shell's background job starts with Ctrl-C ignored.
    former_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, former_handler))
    done = []
    with pytest.raises(KeyboardInterrupt), uninterrupted():
        signal.raise_signal(signal.SIGINT)
        done.append(True)
    assert done


@pytest.mark.slow
def test_a_studys_workers_give_their_results_and_survive_a_death():
    def constant(make_envs, steps, seed, report):
        if seed == 1:
            os._exit(1)
        return lambda observation: [0.1]

    settings = {"seeds": 2, "workers": 2, "episodes": 1, "evaluation_steps": 2, "output": "study"}
    study = hydroenv.study("CylinderRotary", constant, **settings)
    assert [bool(row["error"]) for row in study.rows] == [False, True]


@pytest.mark.slow
def test_a_run_is_repeated_from_its_folder():
    assert main(["run", "CylinderRotary", "--time", "1", "--record", "--checkpoint"]) == 0
    assert main(["repeat", str(Path("runs", "CylinderRotary-1"))]) == 0
    assert names_in(Path("runs")) == ["CylinderRotary-1", "CylinderRotary-2"]


def test_an_output_with_a_narrow_encoding_loses_no_result():
    arguments = ["evaluate", "CylinderRotary", "--policy", "none", "--episodes", "2"]
    result = command(*arguments, "--steps", "2", PYTHONIOENCODING="ascii")
    assert result.returncode == 0 and rb"\xb1" in result.stdout


@pytest.mark.slow
def test_the_doctor_describes_the_installation_and_passes(capsys):
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert f"numpy {np.__version__}" in printed and str(cache.root()) in printed
    assert printed.count("ok: ") == 5


@pytest.mark.slow
def test_the_doctor_goes_on_after_a_failure(empty_cache):
    result = command("doctor", CC="no-such-compiler", PYTHONIOENCODING="utf-8")
    lines = {line[:13].strip(): line[13:] for line in result.stdout.decode().splitlines()}
    assert result.returncode == 1 and b"time steps, gradient" in result.stderr
    assert lines["compiler"] == "none" and "writable" in lines["cache"]
    assert lines["checkpoint"].startswith("FAILED") and "no-such-compiler" in lines["checkpoint"]


@pytest.mark.slow
def test_the_doctor_finds_a_wrong_gradient(monkeypatch, capsys):
    true_gradient = FlowEnv.gradient

    def wrong_gradient(env, actions):
        total, slopes = true_gradient(env, actions)
        return total, 1.001 * slopes

    monkeypatch.setattr(FlowEnv, "gradient", wrong_gradient)
    assert main(["doctor"]) == 1
    assert "These failed: gradient." in capsys.readouterr().err
