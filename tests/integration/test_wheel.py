"""The package as pip installs it, also where there is no Firedrake."""

import pickle
import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support import NAMES, ROOT, episode, make, output_of, python, random_actions

from hydroenv.envs.single import FlowEnv
from hydroenv.runtime.errors import EXTRAS, InstallationError, require

pytestmark = pytest.mark.usefixtures("installed")

WITHOUT_FIREDRAKE = """
sys.modules.update(dict.fromkeys(["firedrake", "ufl", "FIAT", "pyadjoint", "petsc4py", "mpi4py"]))
"""


def test_the_wheel_is_small_and_is_what_these_tests_import(wheel, site):
    assert wheel.stat().st_size < 25_000_000
    assert python("import hydroenv; print(hydroenv.__file__)").startswith(str(site))


@pytest.mark.slow
def test_every_id_runs_without_firedrake_on_an_empty_cache(tmp_path):
    code = """
from support import *
for name in NAMES:
    env = make(name)
    print(episode(env, random_actions(env, 1))["reward"][0])
"""
    printed = python(WITHOUT_FIREDRAKE + code, HYDROENV_CACHE_DIR=str(tmp_path / "cache"))
    expected = [episode(env, random_actions(env, 1))["reward"][0] for env in map(make, NAMES)]
    assert list(map(float, printed.split())) == expected


@pytest.mark.slow
def test_a_new_flow_needs_no_firedrake_and_gives_the_firedrake_engines_results(
    small_flow, tmp_path
):
    Path("flow.pickle").write_bytes(pickle.dumps(small_flow))
    code = """
import pickle
from support import *
hydroenv.register("Own-v0", pickle.loads(Path("flow.pickle").read_bytes()))
env = gym.make("Own-v0", reynolds=15)
print(*episode(env, [0.5, -1])["drag"], env.unwrapped.linearize()[1].sum())
"""
    printed = python(WITHOUT_FIREDRAKE + code, HYDROENV_CACHE_DIR=str(tmp_path / "cache"))
    sim = FlowEnv(small_flow, reynolds=15, engine="firedrake")
    expected = [*episode(sim, [0.5, -1])["drag"], sim.linearize()[1].sum()]
    assert list(map(float, printed.split())) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("missing", "command", "remedy"),
    [
        ("firedrake", "run CylinderRotary --engine firedrake", "./run"),
        ("imageio_ffmpeg", "run CylinderRotary --video", "'plot' extra"),
        ("stable_baselines3", "train CylinderRotary --method ppo", "'train' extra"),
    ],
)
def test_one_line_says_how_to_get_what_is_missing(missing, command, remedy):
    code = f"""
sys.modules[{missing!r}], sys.stderr = None, sys.stdout
from hydroenv.cli import main
print(main(sys.argv[1:]))
"""
    *_, message, status = python(WITHOUT_FIREDRAKE + code, *command.split()).splitlines()
    assert status == "1" and f"needs {missing}" in message and remedy in message


@pytest.mark.parametrize("extra", EXTRAS)
def test_the_advice_installs_the_extra_as_typed(extra):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    def packages(extra):
        for need in map(Requirement, project["optional-dependencies"][extra]):
            yield from packages(*need.extras) if need.name == "hydroenv" else [need.name]

    with pytest.raises(InstallationError) as error:
        require("not_installed", extra)
    command = shlex.split(re.search("`(.*)`", str(error.value))[1])
    assert command == [sys.executable, "-m", "pip", "install", *sorted(packages(extra))]
    assert "already satisfied" in output_of([*command, "--dry-run", "--no-index", "--no-deps"])
