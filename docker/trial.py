"""trial.py TARGET: what check.py runs inside the image "full" or "slim", in an empty folder."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym
import numpy as np
from numpy.testing import assert_allclose, assert_equal

import hydroenv
from hydroenv import shapes
from hydroenv.envs.registry import registered
from hydroenv.geometry.reading import load
from hydroenv.runtime import cache

TASK = "CylinderRotary"


def run_hydroenv(*arguments: str, **variables: str) -> None:
    print("+ hydroenv", *arguments, flush=True)
    subprocess.run(["hydroenv", *arguments], env=os.environ | variables, check=True)


def check_conditions() -> None:
    """Check that this is the trial that was meant: not as root, and with no network."""
    assert os.getuid() != 0, "The trial runs as root."
    # Linux may put idle tunnel devices into every container, so this looks at the routes.
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "The trial has a network."


def check_contents(target: str) -> None:
    """Check that the image has Firedrake only if it should, no litter and no developers' tools."""
    assert bool(find_spec("firedrake")) == (target == "full")
    litter = [*Path("/tmp").iterdir(), *Path("/var/tmp").iterdir()]
    assert not litter, f"The build left {litter}."
    tools = [name for name in ("mypy", "pytest", "ruff", "sphinx") if find_spec(name)]
    assert not tools, f"The image has {tools}."
    subprocess.run(["pip", "check", "--no-cache-dir"], check=True)


def cache_entries() -> set[Path]:
    """Return the kernels of both engines, and the cached solutions."""
    return {*cache.root().rglob("*.so"), *cache.root().rglob("*.record")}


@contextmanager
def warm_cache() -> Iterator[None]:
    """Check that a block finds all that it needs in the image's cache."""
    before = cache_entries()
    yield
    assert cache_entries() == before, f"The cache lacked {cache_entries() - before}."


def check_every_id_is_warm() -> None:
    with warm_cache():
        run_hydroenv("cache", "fill", *(spec.id for spec in registered()))


def check_compiler() -> None:
    """Compile a kernel, as the image must on any other processor than the one that built it."""
    flags = ["--time", "1", "--plot", "--video", "--output", "short"]
    run_hydroenv("run", TASK, *flags, HYDROENV_CACHE_DIR="empty")
    assert list(Path("empty").rglob("*.so")), "No kernel was compiled."


def check_training_repeats() -> None:
    """Train by the default method, and get the same policy to the bit from `repeat`."""
    trained = f"runs/{TASK}-1"
    repeated = f"runs/{TASK}-2"
    with warm_cache():
        run_hydroenv("train", TASK, "--steps", "12000")
    run_hydroenv("repeat", trained)
    layers = hydroenv.load_policy(trained).layers
    assert any(weights.any() for weights, _ in layers), "The policy does nothing."
    assert_equal(hydroenv.load_policy(repeated).layers, layers)


def check_other_methods() -> None:
    for method in ("gradient", "ppo", "sac"):
        training = hydroenv.train(TASK, method, steps=800, output=method)
        assert np.isfinite(training.policy.layers[0][0]).all()


def rewards_of(engine: str) -> list[float]:
    env = gym.make(f"hydroenv/{TASK}-v0", engine=engine)
    env.reset(seed=0)
    return [float(env.step(np.array([action]))[1]) for action in (0.3, -0.3)]


def check_firedrake() -> None:
    """Check the Firedrake engine against the compiled one, and that Firedrake can compile."""
    with warm_cache():
        assert_allclose(rewards_of("firedrake"), rewards_of("compiled"), rtol=1e-8)

    from hydroenv.runtime.firedrake import fd

    square = fd.UnitSquareMesh(2, 2)
    assert_allclose(fd.assemble(fd.SpatialCoordinate(square)[0] * fd.dx), 0.5)


def check_gmsh() -> None:
    """Mesh a body, since the image leaves out some packages that Gmsh's own package asks for."""
    mesh = hydroenv.mesh_around({"rod": shapes.circle(1.0)}, reynolds=40)
    _, triangulation = load(mesh)
    assert len(triangulation.cells) > 100


def main(target: str) -> None:
    check_conditions()
    check_contents(target)
    check_every_id_is_warm()
    check_compiler()
    check_training_repeats()
    check_other_methods()
    if target == "full":
        check_firedrake()
        check_gmsh()


if __name__ == "__main__":
    main(sys.argv[1])
