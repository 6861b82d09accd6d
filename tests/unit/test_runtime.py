"""What the package does to its process."""

import multiprocessing
import os
import signal
import threading
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
import pyadjoint
import pytest
from support import episode, kept_bytes, make, python, random_actions

import hydroenv
from hydroenv.envs.base import batch_of
from hydroenv.runtime.checks import number
from hydroenv.runtime.controls import as_control
from hydroenv.runtime.interrupts import repeating_lost_interrupts
from hydroenv.runtime.threads import share


@pytest.fixture
def tape():
    """The caller's tape, while it records."""
    with pyadjoint.set_working_tape() as tape:
        pyadjoint.continue_annotation()
        yield tape
        pyadjoint.pause_annotation()


def libraries():
    return {m.path for m in psutil.Process().memory_maps() if ".so" in m.path}


@pytest.mark.slow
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
    kept = kept_bytes(lambda: episode(env, actions), repeats=2)
    assert kept < env.unwrapped.get_state().fields[0].values.nbytes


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


@pytest.mark.slow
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
episode(env, [1.0, -1.0] * {40 if engine == "compiled" else 1})
busy = [thread for thread, seconds in work().items() if seconds > started.get(thread, 0) + 0.02]
assert busy == [os.getpid()], busy
after = settings()
assert before[0].items() <= after[0].items() and before[1:] == after[1:], (before, after)
"""
    python(code)


def test_jobs_are_shared_by_the_caller_and_the_other_threads():
    together, done = threading.Barrier(3, timeout=60), []

    def work(job):
        together.wait()
        done.append((job, threading.current_thread()))

    share(work, range(9), num_threads=3)
    jobs, threads = zip(*done, strict=True)
    assert sorted(jobs) == list(range(9))
    assert [thread for thread in set(threads) if thread.is_alive()] == [threading.current_thread()]


@pytest.mark.parametrize("in_the_caller", [True, False])
def test_an_error_in_any_thread_is_raised_and_ends_the_sharing(in_the_caller):
    caller, together, begun = threading.current_thread(), threading.Barrier(2, timeout=60), []

    def work(job):
        begun.append(job)
        if job < 2:
            together.wait()
        if (threading.current_thread() is caller) == in_the_caller:
            raise ZeroDivisionError
        time.sleep(0.1)

    with pytest.raises(ZeroDivisionError):
        share(work, range(100), num_threads=2)
    assert len(begun) < 100


def test_the_callers_denormals_still_work_after_a_step():
    episode(make(), [0.0])
    assert np.float32(1e-38) / np.float32(100) > 0


def test_the_firedrake_engine_refuses_a_forked_child():
    episode(make(engine="firedrake", action_interval=0.01), [0.0])
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("fork")) as pool:
        error = pool.submit(make(engine="firedrake").reset).exception(timeout=120)
    assert isinstance(error, hydroenv.InstallationError) and "spawn" in str(error)


def test_ray_actors_roll_out_a_pickled_environment_as_garages_sampler_does(ray_variables):
    code = """
import ray
from support import *

@ray.remote
class Worker:
    def __init__(self, env):
        self.env = env

    def roll_out(self, actions, seed):
        self.env.reset(seed=seed)
        return [self.env.step(action)[1] for action in actions]

env = make()
actions = random_actions(env, 3)  # They reach a worker as a read-only array.
expected = [episode(env, actions, seed)["reward"].tolist() for seed in (0, 1)]
ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100_000_000)
workers = [Worker.remote(env) for _ in expected]
print(ray.get([w.roll_out.remote(actions, seed) for seed, w in enumerate(workers)]) == expected)
"""
    assert python(code, **ray_variables).endswith("True")


@pytest.fixture
def ctrl_c_works():
    """A shell's background job starts with Ctrl-C ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def test_a_command_stops_at_a_ctrl_c_that_strikes_a_finaliser(ctrl_c_works, cli, monkeypatch):
    class Garbage:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def long_command(arguments):
        Garbage()
        for _ in range(3000):
            time.sleep(0.01)

    monkeypatch.setattr("hydroenv.cli.parse", lambda words: Namespace(command=long_command))
    assert "interrupted" in cli("list", status=130)


@pytest.mark.parametrize("engine", ["compiled", "firedrake"])
def test_ctrl_c_leaves_an_environment_as_it_was(engine, ctrl_c_works):
    env = make(engine=engine, action_interval=0.1)
    expected = episode(env, [0.3])["reward"]
    endless = make(engine=engine, action_interval=500)
    ours, theirs = (batch_of(each).simulations.first.stepper() for each in (endless, env))
    ours._engines = theirs._engines
    endless.reset(seed=0)
    for delay in (0.05, 0.11, 0.13, 0.17, 0.19, 0.23):
        with pytest.raises(KeyboardInterrupt), repeating_lost_interrupts():
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
            endless.step(0.3)
    assert endless.unwrapped.get_state().time[0] == 0
    assert episode(env, [0.3])["reward"] == expected


def test_firedrake_leaves_the_programs_arguments_alone():
    code = """
import warnings
warnings.filterwarnings("error", ".*PETSc")
from hydroenv.runtime.firedrake import fd
print(sys.argv[1:], fd.PETSc.Options().getAll().keys() & {"c", "help", "ksp_type"})
"""
    assert python(code, "-help", "-ksp_type", "cg") == "['-help', '-ksp_type', 'cg'] set()"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64, np.longdouble])
def test_a_number_of_any_precision_is_the_one_that_was_written(kind):
    assert repr(number("max_dt", kind(0.01))) == "0.01"
    for bad in (0, -1, np.nan, np.inf):
        with pytest.raises(hydroenv.InputError, match="max_dt must be"):
            number("max_dt", kind(bad))


@pytest.mark.filterwarnings("error")
def test_single_precision_settings_give_the_same_run():
    plain = {"action_interval": 0.05, "max_dt": 0.01, "perturbation": 0.1, "reynolds": 100}
    single = {name: np.float32(value) for name, value in plain.items()}
    np.testing.assert_equal(*(episode(make(**each), [0.1]) for each in (single, plain)))


def test_every_step_counts_when_threads_share_an_environment():
    env = make(action_interval=0.025, max_episode_steps=-1)
    env.reset(seed=0)
    share(lambda _: env.step(0.0), range(100), num_threads=4)
    assert env.unwrapped.get_state().time[0] == pytest.approx(2.5)
