"""Driving environments and the command as a user does, for the tests of both releases.

`RELEASE` and `released` give the files and the pinned results of 0d99707.
"""

import io
import re
import sys
from contextlib import redirect_stdout
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

import gymnasium as gym
import numpy as np

import hydroenv

DATA = Path(__file__).parent.parent / "data"
RELEASE = DATA / "release-0.1.0"
RELEASED_COARSE = "coarse-0.1"  # Today's name for the mesh that both releases called "coarse".

# The changelog's upgrade step for each removed id: its successor, and the keywords to add.
UPGRADES = {
    "hydroenv/Pinball-v0": ("hydroenv/Pinball-v1", {"cost": {"drag": 1}}),
    "hydroenv/BackwardStep-v0": ("hydroenv/BackwardStep-v1", {"observation": "shear"}),
    "hydroenv/Airfoil-v0": ("hydroenv/Airfoil-v1", {"power_weight": 0}),
    "hydroenv/TurbulentChannel-v0": (
        "hydroenv/TurbulentChannel-v1",
        {"box": (2.67, 0.8), "power_weight": 0, "max_dt": 0.0125},
    ),
}


def make(name, **keywords):
    return gym.make(todays_id(name), **upgraded(name, keywords))


def make_vec(name, num_envs, **keywords):
    return gym.make_vec(todays_id(name), num_envs=num_envs, **upgraded(name, keywords))


def todays_id(name):
    successor, _ = UPGRADES.get(_id(name), (_id(name), {}))
    return successor


def upgraded(name, keywords):
    """Return a release's keywords after the changelog's upgrade steps, which keep their problem."""
    _, of_successor = UPGRADES.get(_id(name), (None, {}))
    keywords = of_successor | keywords
    flow = hydroenv.get_flow(todays_id(name))
    if keywords.get("mesh") in (None, "coarse") and RELEASED_COARSE in flow.meshes:
        keywords["mesh"] = RELEASED_COARSE
    if len(flow.patterns) > 1 or flow.disturbances:
        keywords["reward_baseline"] = "flow"
    return keywords


def fixed_actions(env, steps, size=0.6):
    """They differ between steps, environments and actuators, and need no generator."""
    shape = steps, *env.action_space.shape
    return size * np.sin(1 + 2 * np.arange(np.prod(shape))).reshape(shape)


def play(env, actions, seed=0, **options):
    """Each sensor, each entry of `info` and the cost, with a row for the reset and for each step.

    The cost stands for the reward, so that the baseline's own uncertainty stays out of it.
    """
    sim, (observation, info) = env.unwrapped, env.reset(seed=seed, options=options)
    rows = [_row(sim, observation, info, cost=np.zeros(np.shape(info["time"])))]
    for action in actions:
        observation, reward, _, _, info = env.step(action)
        rows.append(_row(sim, observation, info, cost=sim.baseline["cost"] - reward))
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def command(line, *more, status=0):
    """What the installed command prints. It runs in this process, which saves its imports."""
    (entry,) = entry_points(group="console_scripts", name="hydroenv")
    own, sys.argv = sys.argv, ["hydroenv", *line.split(), *map(str, more)]
    try:
        with redirect_stdout(io.StringIO()) as printed:
            assert (entry.load()() or 0) == status
    finally:
        sys.argv = own
    return printed.getvalue()


def figure(label, printed):
    return float(re.search(rf"^{label}: (\S+)", printed, re.MULTILINE)[1])


def released(prefix):
    """The release's values under a prefix, as `record.py` stored them."""
    start = f"{prefix}/"
    values = {key.removeprefix(start): v for key, v in _stored().items() if key.startswith(start)}
    assert values, prefix
    return values


@cache
def _stored():
    with np.load(RELEASE / "values.npz") as archive:
        return dict(archive)


def _id(name):
    return name if "/" in name else f"hydroenv/{name}-v0"


def _row(sim, observation, info, cost):
    symbols = np.array([name.partition("_")[0] for name in sim.observation_names])
    row = {f"observed {symbol}": observation[..., symbols == symbol] for symbol in set(symbols)}
    row |= {f"mean {key}": value for key, value in info["mean"].items() if key[0] != "_"}
    row |= {key: value for key, value in info.items() if key[0] != "_" and key != "mean"}
    return row | {"cost": cost}


def from_our_first_reading(expected, run):
    """The release's run, had its first interval begun from the energy and the shear that we read
    at the start. It read those after a trial step, or from a sum in single precision."""
    moved = {key: values.copy() for key, values in expected.items()}
    for key in {"energy", "shear"} & set(expected):
        change = (run[key][0] - expected[key][0]) / (2 * run["substeps"][1])  # The trapezoid rule.
        moved[f"mean {key}"][1] += change
        if key == "energy":
            moved["cost"][1] += change
    return moved
