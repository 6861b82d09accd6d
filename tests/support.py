"""Short ways to make and drive environments."""

import gc
import os
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
from numpy.testing import assert_allclose, assert_equal
from scipy.sparse.linalg import splu

import hydroenv
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, registered, short_name
from hydroenv.spec.flow import spring_of

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"  # A file of each stored format stays here for good.
_BUILT_IN = [short_name(spec) for spec in registered() if spec.namespace == "hydroenv"]
SPANS = [name for name in _BUILT_IN if hydroenv.get_flow(name).span]
NAMES = [name for name in _BUILT_IN if name not in SPANS]
CYLINDERS = ["CylinderRotary", "CylinderJets"]
# Ray lowers its workers' priority, and the other tests would starve them.


def make(name="CylinderRotary", **keywords):
    return gym.make(find_spec(name).id, **keywords)


def make_vec(num_envs, name="CylinderRotary", **keywords):
    return gym.make_vec(find_spec(name).id, num_envs=num_envs, **keywords)


def flow_of(name):
    return hydroenv.get_flow(name)


def brisk(name):
    """Keywords that make the steps of a test cheap: a fifth of the default interval."""
    return {"action_interval": flow_of(name).action_interval / 5}


def stirring(name):
    """A perturbation strong enough to make the guard change the step."""
    return 1.0 if name == "BackwardStep" else 0.3


def every_sensor(name):
    flow = flow_of(name)
    on_walls = ["forces"] * bool(flow.bodies) + ["shear"] * bool(flow.shear)
    heat = ["temperature"] * bool(flow.heat)
    motion = ["displacement", "body_velocity"] * bool(spring_of(flow))
    return [*on_walls, "velocity", "pressure", "vorticity", "control", *heat, *motion]


def random_actions(env, steps, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (steps, *env.action_space.shape))


def play(env, actions):
    """Each step's observation, reward and entries of `info`, stacked over time."""
    rows = []
    for action in actions:
        observation, reward, _, truncated, info = env.step(action)
        means = {f"mean_{key}": value for key, value in info.pop("mean").items()}
        rows.append({"obs": observation, "reward": reward, "truncated": truncated} | info | means)
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def episode(env, actions, seed=0, **options):
    env.reset(seed=seed, options=options)
    return play(env, actions)


def total_of(sim, actions):
    state = sim.get_state()
    total = play(sim, actions)["reward"].sum()
    sim.set_state(state)
    return total


def differences(function, x, h=1e-3):
    """Central differences of fourth order."""
    weights, result = {-2: 1, -1: -8, 1: 8, 2: -1}, np.zeros(x.size)
    for i, unit in enumerate(np.eye(x.size).reshape(-1, *x.shape)):
        result[i] = sum(w * function(x + k * h * unit) for k, w in weights.items()) / (12 * h)
    return result.reshape(x.shape)


def assert_near(ours, theirs, share):
    assert np.abs(ours - theirs).max() < share * np.abs(theirs).max()


def velocity(env):
    """[node, 2] the present velocity of a single environment."""
    return env.unwrapped.get_state().fields[0]["velocity"]


def order(results):
    """Of convergence, from three results whose steps halve."""
    coarser, finer = (np.linalg.norm(change) for change in np.diff(results, axis=0))
    return np.log2(coarser / finer)


def assert_engines_agree(ours, plain, actions, **options):
    """And give the first one's run."""
    runs = [episode(env, actions, **options) for env in (ours, plain)]
    assert_equal(runs[0]["substeps"], runs[1]["substeps"])
    for key in ("reward", "cfl"):
        assert_allclose(runs[0][key], runs[1][key], rtol=0, atol=1e-8)
    histories = (env.unwrapped.get_state().fields[0].history for env in (ours, plain))
    assert_allclose(*histories, rtol=0, atol=1e-8)
    return runs[0]


def physics_of(env):
    return batch_of(env).physics


def script(code, *arguments):
    """The command that runs some code, which can import this module."""
    prelude = f"import sys; sys.path.insert(0, {str(ROOT / 'tests')!r})\n"
    return [sys.executable, "-c", prelude + code, *map(str, arguments)]


def output_of(command, cwd=None, **variables):
    process = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=600
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout.strip()


def python(code, *arguments, **variables):
    """What a new process prints."""
    return output_of(script(code, *arguments), **variables)


def mpiexec(ranks, command, **settings):
    """What a command prints on so many ranks, also as root and with fewer cores."""
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    launcher = ["mpiexec", "-n", str(ranks), "--oversubscribe", "--bind-to", "none"]
    # A launcher that finds the variables of this process's own MPI takes itself for a rank.
    stale = [word for name in os.environ if "PMIX_" in name for word in ("-u", name)]
    return output_of(["env", *stale, *launcher, *command], **as_root, **settings)


def kept_bytes(work, repeats):
    """The memory that some work leaves allocated, after a first time."""
    tracemalloc.start()
    try:
        work()
        gc.collect()
        before, _ = tracemalloc.get_traced_memory()
        for _ in range(repeats):
            work()
        gc.collect()
        return tracemalloc.get_traced_memory()[0] - before
    finally:
        tracemalloc.stop()


def figure(name, printed):
    """The number after a label in a command's output."""
    return float(re.search(rf"^{name}: (\S+)", printed, re.MULTILINE)[1])


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def linear_response(env, actions, interval):
    """The observations that the linear model predicts, by implicit Euler steps."""
    E, A, B, C, D = env.linearize()
    dt = interval / 200
    solve = splu((E - dt * A).tocsc()).solve
    x = np.zeros(A.shape[0])
    predicted = []
    for action in actions:
        for _ in range(200):
            x = solve(E @ x + dt * (B @ action))
        predicted.append(C @ x + D @ action)
    return predicted
