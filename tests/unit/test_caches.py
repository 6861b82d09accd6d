"""The caches survive rivals, kills, damage, a full disk and a read-only folder."""

import ctypes
import os
import resource
import subprocess

import numpy as np
import pytest
from support import episode, make, mpiexec, names_in, python, script

import hydroenv
from benchmarks import kills
from hydroenv.runtime import cache

ONE_STEP = "from support import *; print(episode(make(), [0.5])['reward'][0])"


@pytest.fixture
def empty(tmp_path, monkeypatch):
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path / "my cache"))
    return tmp_path / "my cache"


def entry(name, size=1):
    """Whether it had to be built."""
    built = []
    cache.cached_solution(name, lambda: built.append(name) or {"values": np.zeros(size, "u1")})
    return bool(built)


@pytest.mark.slow
def test_every_cache_lives_in_one_folder_which_can_be_cleared(empty, tmp_path):
    (home := tmp_path / "home").mkdir()
    code = "from support import *; make(engine='firedrake').reset(); make().reset()"
    python(code, HOME=str(home))
    assert all(cache.sizes().values()) and not (home / ".cache").exists()
    assert {"pyop2", "tsfc"} <= {path.name for path in cache.folder("firedrake").iterdir()}

    (empty / "firedrake").mkdir()  # Someone's checkout.
    hydroenv.clear_cache()
    assert names_in(empty) == ["firedrake"]


@pytest.mark.slow
def test_four_processes_on_an_empty_cache_do_the_work_once(empty, tmp_path):
    compiler, log = tmp_path / "cc", tmp_path / "log"
    compiler.write_text(f'#!/bin/sh\necho "$@" >> "{log}"\nexec cc "$@"\n')
    compiler.chmod(0o755)
    variables = os.environ | {"CC": str(compiler)}
    rivals = [
        subprocess.Popen(script(ONE_STEP), env=variables, stdout=subprocess.PIPE) for _ in range(4)
    ]
    (reward,) = {float(rival.communicate(timeout=300)[0]) for rival in rivals}
    assert reward == pytest.approx(episode(make(), [0.5])["reward"][0], abs=1e-12)
    assert log.read_text().count("-shared") == 1


@pytest.mark.slow
def test_ranks_with_an_environment_each_fill_an_empty_cache(empty):
    code = """
from mpi4py import MPI
from support import *
env = make(reynolds=10)  # Nothing ships for it.
rewards = MPI.COMM_WORLD.gather(episode(env, [0.5 * MPI.COMM_WORLD.rank])["reward"][0])
if rewards:
    print(*rewards)
"""
    idle, spun = map(float, mpiexec(2, script(code)).split())
    assert abs(idle) < 0.01 < -spun


@pytest.mark.slow
@pytest.mark.parametrize("during", [kills.during_saves, kills.during_fills])
def test_a_kill_loses_nothing(during, tmp_path):
    during(tmp_path, 3, np.random.default_rng(0))  # It asserts that all is whole after each.
    assert any(tmp_path.iterdir())


def test_an_interrupted_build_leaves_nothing(empty):
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.cached_solution("a", interrupt)
    assert not any(cache.folder("records").iterdir())
    assert [entry("a"), entry("a")] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:999], lambda b: b[:999] + b[:998:-1]]
)
def test_damaged_entries_are_made_again(damage, empty):
    expected = python(ONE_STEP)
    whole = {path: path.read_bytes() for path in empty.glob("*/*")}
    assert {path.suffix for path in whole} == {".record", ".so"}
    for path, content in whole.items():
        path.write_bytes(damage(content))
    assert python(ONE_STEP) == expected
    assert all(path.stat().st_size == len(content) for path, content in whole.items())


@pytest.mark.slow
def test_a_damaged_kernel_of_firedrakes_is_not_loaded(empty):
    code = """
from hydroenv.runtime.firedrake import fd
print(fd.assemble(2 * fd.dx(fd.UnitIntervalMesh(1))))
"""
    assert python(code) == "2.0"
    libraries = list(empty.rglob("*.so"))
    for library in libraries:
        os.truncate(library, 1000)
    assert libraries and python(code) == "2.0"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pyop2/kernel.so", b"changed"),
        ("checksums.json", b""),
        ("checksums.json", b"\xff{"),
        ("checksums.json", b"[1]"),
    ],
)
def test_firedrakes_cache_is_emptied_with_a_message_only_if_damaged(name, content, empty):
    def claim():
        code = "from hydroenv.runtime.firedrake_cache import claim; claim()"
        return subprocess.run(script(code), capture_output=True, text=True, check=True).stderr

    folder = cache.writable_folder("firedrake")
    kernel = folder / "pyop2" / "kernel.so"
    kernel.parent.mkdir()
    kernel.write_bytes(b"whole")
    assert claim() == "" and kernel.exists()
    (folder / name).write_bytes(content)
    assert claim().count("is damaged, and is emptied") == 1
    assert not kernel.exists()


def test_a_full_disk_is_an_error_from_which_the_next_run_recovers(empty):
    entry("a")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            entry("b", 2 * 10**7)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert names_in(cache.folder("records")) == ["a.record"]
    assert [entry("a"), entry("b")] == [False, True]


@pytest.mark.slow
def test_a_read_only_cache_is_read_and_what_it_lacks_is_built_elsewhere(empty):
    def run(code):
        def obey_permissions():  # Even as root: PR_CAPBSET_DROP, CAP_DAC_OVERRIDE.
            ctypes.CDLL(None).prctl(24, 1)

        return subprocess.run(
            script(code), preexec_fn=obey_permissions, capture_output=True, text=True, check=True
        )

    expected, before = python(ONE_STEP), cache.sizes()
    subprocess.run(["chmod", "-R", "a-w", empty], check=True)
    warm, cold = run(ONE_STEP), run(ONE_STEP.replace("make()", "make(precision='single')"))
    assert (warm.stdout.strip(), warm.stderr) == (expected, "")
    assert float(cold.stdout) == pytest.approx(float(expected), abs=1e-4)
    assert "cannot be written" in cold.stderr and cache.sizes() == before


def test_the_least_recently_used_entries_make_room(empty, monkeypatch):
    monkeypatch.setenv("HYDROENV_CACHE_GB", "0.004")  # Room for three records of a megabyte.
    for age, name in enumerate("abc"):
        entry(name, 10**6)
        os.utime(cache.folder("records") / f"{name}.record", (age, age))
    assert not entry("a") and entry("d", 10**6)
    assert names_in(cache.folder("records")) == ["a.record", "c.record", "d.record"]


@pytest.mark.slow
def test_eviction_takes_nothing_from_a_running_environment(empty, monkeypatch):
    env = make()
    expected = episode(env, [1.0])["reward"]
    monkeypatch.setenv("HYDROENV_CACHE_GB", "0")
    before = set(empty.glob("*/*"))
    python("from support import *; make('Pinball', precision='single').reset()")
    assert before and not any(path.exists() for path in before if path.suffix == ".record")
    assert episode(env, [1.0])["reward"] == expected


def test_firedrakes_cache_is_emptied_only_by_its_last_user(empty):
    claim = "from hydroenv.runtime.firedrake_cache import claim; print(claim(), flush=True)"
    holder = subprocess.Popen(script(f"{claim}; input()"), stdin=-1, stdout=-1)
    holder.stdout.readline()
    (kernel := cache.folder("firedrake") / "pyop2" / "kernel.so").parent.mkdir()
    kernel.write_bytes(b"in use")
    python(claim, HYDROENV_CACHE_GB="0")
    assert kernel.exists()
    holder.communicate(b"\n")
    python(claim, HYDROENV_CACHE_GB="0")
    assert not kernel.exists()


def test_a_forked_child_that_ends_leaves_firedrakes_cache_to_its_parent(empty):
    code = """
import os
from hydroenv.runtime.firedrake_cache import claim
kernel = claim() / "pyop2" / "kernel.so"
kernel.parent.mkdir()
kernel.write_bytes(b"in use")
if os.fork() == 0:
    sys.exit()
os.wait()
print(kernel.exists())
"""
    assert python(code, HYDROENV_CACHE_GB="0") == "True"
    assert not list(empty.rglob("kernel.so"))  # The parent emptied the cache when it ended.


def test_a_limit_that_is_no_number_is_refused(empty, monkeypatch):
    monkeypatch.setenv("HYDROENV_CACHE_GB", "5 GB")
    with pytest.raises(hydroenv.InputError, match="HYDROENV_CACHE_GB"):
        entry("a")


def test_a_cached_solution_is_computed_on_one_thread(tmp_path):
    code = """
from threadpoolctl import threadpool_info, threadpool_limits
from hydroenv.runtime.cache import cached_solution
threadpool_limits(2)
count = lambda: {"threads": max(library["num_threads"] for library in threadpool_info())}
print(cached_solution("threads", count)["threads"])
"""
    assert python(code, HYDROENV_CACHE_DIR=str(tmp_path)).strip() == "1"
