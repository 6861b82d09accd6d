"""`hydroenv doctor`: the facts that a bug report needs, and a short self-test."""

import platform
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np

from hydroenv.runtime import cache, machine
from hydroenv.runtime.errors import InstallationError, SolverError
from hydroenv.runtime.progress import quietly

# The steady case of Schäfer and Turek's benchmark, and the drag coefficient that they bracket.
_ID = "hydroenv/ChannelCylinderJets-v0"
_KEYWORDS: dict[str, Any] = {"reynolds": 20, "start": "steady", "spin_up": False}
_BENCHMARK_DRAG = 5.58
_ACTIONS = np.array([[0.2], [-0.1]])


def doctor(arguments: Namespace) -> None:
    """Print the installation's facts and the result of each check.

    Raises:
        InstallationError: At the end, if anything failed.
    """
    lines: dict[str, Callable[[], str]] = {
        "system": platform.platform,
        "processor": machine.processor,
        "memory": lambda: f"{machine.memory_bytes() / 1e9:.1f} GB",
        "python": lambda: f"{platform.python_version()} at {sys.executable}",
        "packages": _packages,
        "compiler": lambda: machine.versions()["compiler"],
        "cache": _cache,
        "steady flow": _check_steady_flow,
        "time steps": _check_time_steps,
        "gradient": _check_gradient,
        "batch": _check_batch,
        "checkpoint": _check_checkpoint,
    }
    failed = []
    for title, describe in lines.items():
        print(f"{title:13}", end="", flush=True)  # After a crash, the title tells where it was.
        try:
            with quietly():
                print(describe(), flush=True)
        except Exception as error:  # A broken installation may raise anything.
            print(f"FAILED: {type(error).__name__}: {error}", flush=True)
            failed.append(title)
    if failed:
        raise InstallationError(f"These failed: {', '.join(failed)}. Put all this in a bug report.")
    print("The self-test passed.")


def _packages() -> str:
    versions = machine.versions() | machine.required_versions()
    del versions["python"], versions["compiler"]
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def _cache() -> str:
    megabytes = sum(cache.sizes().values()) / 1e6
    is_writable = cache.writable_folder("records") == cache.folder("records")
    return f"{cache.root()}, {megabytes:.1f} MB, {'writable' if is_writable else 'read-only'}"


def _check_steady_flow() -> str:
    _, info = _make().reset(seed=0)
    return _verdict("the drag against the benchmark's", info["drag"], _BENCHMARK_DRAG, 5e-3)


def _check_time_steps() -> str:
    """Check that the C kernels keep the steady flow, which Newton's method found without them."""
    env = _make(perturbation=0)
    _, first_info = env.reset(seed=0)
    *_, info = env.step(np.zeros(1))
    return _verdict("the drag against the steady flow's", info["drag"], first_info["drag"], 1e-6)


def _check_gradient() -> str:
    env = _make()
    env.reset(seed=0)
    _, slopes = env.gradient(_ACTIONS)
    shift = 1e-4
    difference = _total_reward(env, _ACTIONS + shift) - _total_reward(env, _ACTIONS - shift)
    return _verdict("the adjoint against differences", slopes.sum(), difference / (2 * shift), 1e-4)


def _check_batch() -> str:
    envs = gym.make_vec(_ID, num_envs=16, precision="single", num_threads=2, **_KEYWORDS)
    envs.reset(seed=0)
    *_, batch_info = envs.step(np.tile(_ACTIONS[0], (16, 1)))
    env = _make()
    env.reset(seed=0)
    *_, info = env.step(_ACTIONS[0])
    subject = "the drag in single precision against double"
    return _verdict(subject, batch_info["drag"][0], info["drag"], 1e-3)


def _check_checkpoint() -> str:
    env = _make()
    env.reset(seed=0)
    env.step(_ACTIONS[0])
    with TemporaryDirectory() as folder:
        path = Path(folder, "checkpoint.h5")
        env.save(path)
        *_, info = env.step(_ACTIONS[1])
        env.reset(options={"start": path})
    *_, restarted_info = env.step(_ACTIONS[1])
    return _verdict("the drag after a restart", restarted_info["drag"], info["drag"], 1e-12)


def _make(**keywords: Any) -> Any:
    return gym.make(_ID, **_KEYWORDS, **keywords).unwrapped


def _total_reward(env: Any, actions: np.ndarray) -> float:
    env.reset(seed=0)
    return sum(env.step(action)[1] for action in actions)


def _verdict(subject: str, value: float, expected: float, tolerance: float) -> str:
    """Return the text for a check that passes, or raise if the relative error is too large."""
    error = abs(value / expected - 1)
    text = f"{subject}: relative error {error:.1g}, limit {tolerance:g}"
    if not error <= tolerance:  # A NaN fails too.
        raise SolverError(text)
    return f"ok: {text}"
