"""What the package does to its process, and to the disk."""

import multiprocessing
import os
import signal
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
import pyadjoint
import pytest
from support import episode, make, python, random_actions

import hydroenv
from hydroenv.runtime import cache
from hydroenv.runtime.controls import as_control
from hydroenv.runtime.worker import call_in_worker


@pytest.fixture
def tape():
    """The caller's tape, while it records."""
    with pyadjoint.set_working_tape() as tape:
        pyadjoint.continue_annotation()
        yield tape
        pyadjoint.pause_annotation()


def libraries():
    return {m.path for m in psutil.Process().memory_maps() if ".so" in m.path}


@pytest.mark.filterwarnings("ignore:No gradient flows")
@pytest.mark.parametrize("engine", ["compiled", "firedrake"])
def test_new_actions_steps_and_starts_load_no_code_and_tape_nothing(engine, tape):
    env = make("CylinderJets", engine=engine, action_interval=0.01)
    episode(env, [0.0])
    loaded, rng = libraries(), np.random.default_rng(0)
    kinds = [np.float32, np.float64, float, pyadjoint.AdjFloat] * 12
    env.reset(options={"start": "rest", "perturbation": 0.1})
    run = episode(env, [[kind(rng.uniform(0.9, 1))] for kind in kinds])
    assert len(set(run["substeps"])) > 1
    assert libraries() == loaded
    assert pyadjoint.annotate_tape() and not tape.get_blocks()


def test_steps_and_resets_keep_no_memory():
    env = make(action_interval=0.01)
    actions = 0.1 * random_actions(env, 200)
    episode(env, actions)
    tracemalloc.start()
    episode(env, actions[:1])
    before, _ = tracemalloc.get_traced_memory()
    for seed in range(3):
        episode(env, actions, seed)
    after, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert after - before < env.unwrapped.get_state().fields[0].values.nbytes


def test_a_control_is_a_float_unless_it_is_being_taped(tape):
    taped = pyadjoint.AdjFloat(0.5)
    assert as_control(taped) is taped
    for value in (np.float32(0.5), np.float64(0.5), np.array(0.5), 0.5):
        assert type(as_control(value)) is float and as_control(value) == 0.5
    with pyadjoint.stop_annotating():
        assert type(as_control(taped)) is float


def test_a_warm_process_imports_neither_firedrake_nor_mpi():
    hydroenv.prepare("CylinderRotary")
    code = """
import sys
from support import *
episode(make(), [0.5])
print([name for name in ("firedrake", "mpi4py", "petsc4py", "torch") if name in sys.modules])
"""
    assert python(code) == "[]"


@pytest.mark.parametrize("engine", ["compiled", "firedrake"])
@pytest.mark.parametrize("imports", ["numpy, torch, hydroenv", "hydroenv, numpy, torch"])
def test_one_thread_works_and_the_callers_settings_stay(imports, engine):
    code = f"""
import os, psutil, threadpoolctl
import {imports}, scipy.linalg
from support import *

def settings():
    pools = {{pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}}
    return pools, torch.get_num_threads(), dict(os.environ)

def work():
    return {{thread.id: thread.user_time for thread in psutil.Process().threads()}}

torch.set_num_threads(3)
before = settings()
env = make(engine={engine!r}, perturbation=0.1)
episode(env, [0.0])
started = work()
episode(env, [1.0, -1.0])
busy = [thread for thread, seconds in work().items() if seconds > started.get(thread, 0) + 0.02]
assert busy == [os.getpid()], busy
after = settings()
assert before[0].items() <= after[0].items() and before[1:] == after[1:], (before, after)
"""
    python(code)


def test_the_callers_denormals_still_work_after_a_step():
    episode(make(), [0.0])
    assert np.float32(1e-38) / np.float32(100) > 0


def test_the_firedrake_engine_refuses_a_forked_child():
    episode(make(engine="firedrake", action_interval=0.01), [0.0])
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("fork")) as pool:
        error = pool.submit(make(engine="firedrake").reset).exception(timeout=120)
    assert isinstance(error, hydroenv.InstallationError) and "spawn" in str(error)


def test_every_cache_lives_in_one_folder_which_can_be_cleared(tmp_path, monkeypatch):
    home, folder = tmp_path / "home", tmp_path / "my cache"
    home.mkdir()
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(folder))
    python("import hydroenv; hydroenv.prepare('hydroenv/CylinderJets-v0')", HOME=str(home))
    assert all(cache.sizes().values()) and not (home / ".cache").exists()
    assert {"pyop2", "tsfc"} <= {path.name for path in cache.folder("firedrake").iterdir()}
    # The defaults' start records ship with the package.
    made = {path.name.partition("-")[0] for path in cache.folder("records").glob("*.npz")}
    assert made == {"operators", "film"}

    (folder / "firedrake").mkdir()  # Someone's checkout.
    hydroenv.clear_cache()
    assert [path.name for path in folder.iterdir()] == ["firedrake"]


def test_a_failed_write_leaves_no_entry(tmp_path, monkeypatch):
    def write_half(path):
        path.write_text("half")
        raise KeyboardInterrupt

    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        cache.cached_file("records", "entry.npz", write_half)
    assert cache.cached_record("entry", lambda: {"value": 1}) == {"value": 1}
    assert cache.cached_record("entry", lambda: {"value": 2}) == {"value": 1}


@pytest.mark.parametrize("kept", [0, 100])
def test_a_damaged_record_is_made_again(kept, tmp_path, monkeypatch):
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path))
    cache.cached_record("entry", lambda: {"value": 1})
    os.truncate(cache.folder("records") / "entry.npz", kept)
    assert cache.cached_record("entry", lambda: {"value": 2}) == {"value": 2}


@pytest.mark.parametrize("engine", ["compiled", "firedrake"])
def test_ctrl_c_leaves_an_environment_as_it_was(engine):
    env = make(engine=engine, action_interval=0.1)
    expected = episode(env, [0.3])["reward"]
    endless = make(engine=engine, action_interval=1000)
    endless.unwrapped._driver._stepper._engines = env.unwrapped._driver._stepper._engines
    endless.reset(seed=0)
    for delay in (0.05, 0.11, 0.13, 0.17, 0.19, 0.23):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
            endless.step(0.3)
    assert endless.unwrapped.get_state().time[0] == 0
    assert episode(env, [0.3])["reward"] == expected


def test_without_firedrake_one_line_says_how_to_get_it(tmp_path):
    code = """
import sys
sys.modules.update(firedrake=None, ufl=None, FIAT=None)
from hydroenv.cli import main
sys.stderr = sys.stdout
print(main(["run", "CylinderRotary", "--engine", sys.argv[1]]))
"""
    for engine, variables in [
        ("firedrake", {}),
        ("compiled", {"HYDROENV_CACHE_DIR": str(tmp_path)}),
    ]:
        *_, message, status = python(code, engine, **variables).splitlines()
        assert status == "1" and "needs firedrake" in message and "./run" in message


def test_a_worker_has_no_launcher_variables_and_passes_errors_back(monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "2")
    assert call_in_worker("os:getenv", "OMPI_COMM_WORLD_SIZE") is None
    assert call_in_worker("os:getpid") != os.getpid()
    with pytest.raises(hydroenv.InputError, match="Did you mean 'CylinderJets'"):
        call_in_worker("hydroenv:prepare", "CylinderJet")


def test_a_missing_compiler_is_named():
    hydroenv.prepare("CylinderRotary")
    code = """
from support import *
try:
    make().reset()
except hydroenv.InstallationError as error:
    print(error)
"""
    assert "'no-such-cc' was not found" in python(code, CC="no-such-cc")
