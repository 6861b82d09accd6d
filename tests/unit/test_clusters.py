"""File systems with other locks or none, and nodes with no compiler."""

import os
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from support import ROOT, episode, make, names_in, output_of, python, script

from hydroenv.runtime import cache

LOCKS = {"NFS": [], "ENOSYS": ["-DNO_LOCKS=ENOSYS"], "ENOLCK": ["-DNO_LOCKS=ENOLCK"]}
STEP_OR_ERROR = """
from support import *
try:
    print(episode(make(start="steady"), [0.5])["reward"][0])
except hydroenv.InstallationError as error:
    print(isinstance(error, hydroenv.InputError), error)
"""


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch, in_empty_folder):
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def locks(request, tmp_path, monkeypatch):
    """New processes, and the libraries in them, meet such locks in the test's folder."""
    source, library = ROOT / "tests" / "filesystems.c", tmp_path / "locks.so"
    output_of(["cc", "-shared", "-fPIC", *LOCKS[request.param], source, "-o", library, "-ldl"])
    monkeypatch.setenv("LD_PRELOAD", str(library))
    monkeypatch.setenv("MOUNT_POINT", str(tmp_path.resolve()))
    refusal = """
import fcntl
try:
    fcntl.flock(open(sys.argv[1]), fcntl.LOCK_EX)
except OSError:
    print("refused")
"""
    assert python(refusal, library) == "refused"


@pytest.mark.slow
@pytest.mark.parametrize("locks", LOCKS, indirect=True)
def test_the_cache_a_checkpoint_a_recording_and_a_run_work(locks, tmp_path):
    code = """
from support import *
from hydroenv.cli import main
env = hydroenv.wrappers.Recorder(make(start="steady"), "recording.h5", flush_every=1)
env.reset(seed=0)
env.unwrapped.save("checkpoint.h5")
episode(env, [0.5], start="checkpoint.h5")
env.close()
sys.exit(main("run CylinderRotary --start steady --time 0.5 --checkpoint --record".split()))
"""
    python(code)
    with h5py.File("recording.h5") as recording:
        assert recording["steps/reward"][-1] == pytest.approx(
            episode(make(start="steady"), [0.5])["reward"][0]
        )
    assert list(tmp_path.glob("runs/*/run.json")) and not list(tmp_path.rglob(".*"))


@pytest.mark.parametrize("locks", ["ENOSYS"], indirect=True)
def test_rivals_without_locks_leave_one_whole_file(locks, tmp_path):
    code = """
from pathlib import Path
from hydroenv.runtime.files import replacing
with replacing(Path("shared")) as draft:
    draft.write(sys.argv[1].encode() * 100_000)
    print(flush=True)
    input()
"""
    rivals = [subprocess.Popen(script(code, own), stdin=-1, stdout=-1) for own in "ab"]
    assert all(rival.stdout.readline() for rival in rivals)
    for rival, own in zip(rivals, "ab", strict=True):
        rival.communicate(b"\n")
        assert (tmp_path / "shared").read_text() == own * 100_000


@pytest.mark.parametrize(
    ("locks", "left"), [("NFS", []), ("ENOLCK", [".recent.partial"])], indirect=["locks"]
)
def test_drafts_that_kills_left_are_removed(locks, left):
    records = cache.writable_folder("records")
    for name in (".old.partial", ".recent.partial"):
        (records / name).touch()
    os.utime(records / ".old.partial", (0, 0))
    python("from hydroenv.runtime import cache; cache.cached_solution('a', lambda: {'a': 1})")
    assert names_in(records) == [*left, "a.record"]


@pytest.mark.slow
@pytest.mark.parametrize("locks", ["NFS", "ENOSYS"], indirect=True)
def test_firedrake_builds_its_kernels(locks):
    code = """
from hydroenv.runtime.firedrake import fd
print(fd.assemble(2 * fd.dx(fd.UnitIntervalMesh(1))))
"""
    assert python(code) == "2.0"


@pytest.mark.slow
def test_a_filled_cache_needs_no_compiler_on_the_same_processor(tmp_path):
    bare = {"PATH": str(tmp_path), "CC": ""}
    no_zig = "sys.modules['ziglang'] = None\n"
    assert "False The C compiler of the package ziglang" in python(no_zig + STEP_OR_ERROR, **bare)
    expected = python(STEP_OR_ERROR, **bare)
    assert np.isfinite(float(expected))
    assert python(no_zig + STEP_OR_ERROR, **bare) == expected
    assert python(STEP_OR_ERROR, CC="no-such-cc") == expected
    run = no_zig + "from hydroenv.cli import main; sys.exit(main(sys.argv[1:]))"
    python(run, "run", "CylinderRotary", "--start", "steady", "--time", "0.5", "--record", **bare)

    another = "from hydroenv.runtime.processor import facts; facts()['flags'] += ' new'"
    assert "was not found" in python(no_zig + another + STEP_OR_ERROR, **bare)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "cause"),
    [
        ("no-such-cc", "was not found"),
        ("'cc", "No closing quotation"),
        ("/", "Permission denied"),
        ("./text", "Exec format error"),
        ("false", "failed (status 1)"),
        ("true", "does not act as one"),
        ("cc -fsyntax-only", "wrote no library"),
    ],
)
def test_a_bad_compiler_gets_one_error_that_names_it(compiler, cause, tmp_path):
    shutil.copy(ROOT / "LICENSE", "text")
    (tmp_path / "text").chmod(0o755)
    printed = python(STEP_OR_ERROR, CC=compiler)
    assert printed.startswith(f"True The C compiler {compiler!r}") and cause in printed
