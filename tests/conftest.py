import dataclasses
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import meshing
import pytest
from hypothesis import settings
from support import NAMES, ROOT, SPANS, flow_of, output_of

import hydroenv
from hydroenv.cli import main

OFFLINE = ["--no-index", "--no-deps", "--no-cache-dir"]
# Of a test's cases for several ids, the quick tier runs these: one flat flow, and one span.
QUICK_IDS = {"CylinderJets", "TurbulentChannel"}

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=15)
settings.load_profile("seeded")


def pytest_configure(config):
    """One cold cache for all the workers, unless HYDROENV_CACHE_DIR names one to keep."""
    if "HYDROENV_CACHE_DIR" not in os.environ:
        folder = TemporaryDirectory(prefix="hydroenv-tests-")
        config.add_cleanup(folder.cleanup)
        os.environ["HYDROENV_CACHE_DIR"] = folder.name


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Move a test's cases for all but the quick ids to the slow tier."""
    slow_ids = {*NAMES, *SPANS} - QUICK_IDS
    for item in items:
        name = item.callspec.params.get("name") if hasattr(item, "callspec") else None
        if isinstance(name, str) and {name, name.removesuffix("-v0")} & slow_ids:
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def register():
    """Gives a flow an id, for one test."""

    def registered(flow):
        gym.registry.pop("tests/Own-v0", None)
        hydroenv.register("tests/Own-v0", flow)
        return "tests/Own-v0"

    yield registered
    gym.registry.pop("tests/Own-v0", None)


@pytest.fixture(scope="session")
def small_flow(tmp_path_factory):
    """The rotary cylinder on 600 cells at Re 20, where it has no wake to spin up."""
    path = meshing.save(tmp_path_factory.mktemp("small") / "small.msh")
    changes = {"reynolds": 20, "action_interval": 0.1, "settling_time": 5}
    return dataclasses.replace(flow_of("CylinderRotary"), meshes={"small": path}, **changes)


@pytest.fixture
def small(small_flow, register):
    """Makes an environment, or a batch, of the small flow with some changes."""

    def made(changes=None, num_envs=None, **keywords):
        id = register(dataclasses.replace(small_flow, **changes or {}))
        return gym.make_vec(id, num_envs, **keywords) if num_envs else gym.make(id, **keywords)

    return made


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli(capsys, in_empty_folder):
    """Runs a command in an empty folder, and gives what it printed, or its one line of error."""

    def command(line, *more, status=0):
        capsys.readouterr()
        assert main([*line.split(), *map(str, more)]) == status
        printed, errors = capsys.readouterr()
        if status:
            assert not printed and len(errors.splitlines()) == 1
        return errors if status else printed

    return command


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built from the source archive, so that both must be whole."""
    folder = tmp_path_factory.mktemp("dist")
    output_of(["hatchling", "build", "--target", "sdist", "--directory", folder], cwd=ROOT)
    (sources,) = folder.glob("*.tar.gz")
    output_of(["pip", "wheel", *OFFLINE, "--no-build-isolation", "--wheel-dir", folder, sources])
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def site(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    output_of(["pip", "install", *OFFLINE, "--no-compile", "--target", folder, wheel])
    return folder


@pytest.fixture
def installed(site, in_empty_folder, monkeypatch):
    """New processes start in an empty folder, and import the package from its wheel."""
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)


@pytest.fixture
def ray_variables():
    """The environment variables that keep a Ray cluster to itself."""
    with TemporaryDirectory() as home:  # A socket's path must be short.
        # Even without usage statistics, a head asks the clouds' metadata services where it runs,
        # unless this file says so. It also reports that the statistics are off, if it has a URL.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        yield {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_worker_niceness": "0",
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_REPORT_URL": "",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then stays on the loopback address.
        }
