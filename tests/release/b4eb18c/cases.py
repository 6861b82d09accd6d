"""The stored files, and how each goes on: `record_b4eb18c.py` and the tests both run these."""

import json
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

import hydroenv

from ..driving import DATA, command, fixed_actions, make, make_vec, play
from .flows import HEATED, HEATED_SPAN, LITTLE_CHANNEL, SWAYING

FILES = DATA / "release-b4eb18c"
RESULTS = FILES / "results"
RUN = FILES / "run"
TRAININGS = {method: FILES / f"training-{method}" for method in ("ppo", "sac", "gradient")}


class Checkpoint(NamedTuple):
    """A stored checkpoint, and the environment that saved it.

    Attributes:
        num_envs: The size of the batch, or None for a single environment.
        keywords: The environment's keywords, except for the precision.
    """

    path: Path
    env_id: str
    num_envs: int | None
    keywords: dict

    def make(self, **keywords):
        return make_env(self.env_id, self.num_envs, **self.keywords, **keywords)


CHECKPOINTS = {
    "jets": Checkpoint(
        FILES / "checkpoint-jets.h5",
        "hydroenv/CylinderJets-v0",
        num_envs=2,
        keywords={"observation": ["forces", "velocity", "control"], "lift_weight": 0.2},
    ),
    "convection": Checkpoint(
        FILES / "checkpoint-convection.h5",
        "hydroenv/RayleighBenard-v0",
        num_envs=None,
        keywords={"probes": [(0.4, 0.3), (1.7, 0.5), (2.9, 0.8)], "action_interval": 0.5},
    ),
    "airfoil": Checkpoint(
        FILES / "checkpoint-airfoil.h5", "hydroenv/Airfoil-v0", num_envs=None, keywords={}
    ),
    "spring": Checkpoint(
        FILES / "checkpoint-spring.h5",
        SWAYING,
        num_envs=2,
        keywords={"reynolds": [10, 15], "spin_up": False, "quantities": ["torque"]},
    ),
    "span": Checkpoint(
        FILES / "checkpoint-span.h5", HEATED_SPAN, num_envs=None, keywords={"spin_up": False}
    ),
    "rollback": Checkpoint(
        FILES / "checkpoint-rollback.h5",
        HEATED,
        num_envs=2,
        keywords={
            "spin_up": False,
            "top_temperature": 0.25,
            "actuator_limit": 8,
            "action_interval": 0.5,
        },
    ),
    "older-format-2": Checkpoint(
        DATA / "checkpoint-format-2.h5",
        "hydroenv/RayleighBenard-v0",
        num_envs=None,
        keywords={"observation": "control"},
    ),
    "older-format-3": Checkpoint(
        DATA / "checkpoint-format-3.h5", LITTLE_CHANNEL, num_envs=None, keywords={"spin_up": False}
    ),
}

POLICIES = {method: folder / "policy.npz" for method, folder in TRAININGS.items()}
POLICIES["older-format-2"] = DATA / "policy-format-2.npz"


def make_env(env_id, num_envs, **keywords):
    if num_envs is None:
        return make(env_id, **keywords)
    return make_vec(env_id, num_envs, **keywords)


def read_datasets(path):
    """Return every dataset of an HDF5 file, by its full name."""
    names = []
    with h5py.File(path) as file:
        file.visit(names.append)
        return {name: file[name][()] for name in names if isinstance(file[name], h5py.Dataset)}


def read_settings(path):
    """Return the `id` and the `keywords` that a checkpoint or a recording holds."""
    with h5py.File(path) as file:
        return json.loads(file["settings"][()])


def recorded_values(path):
    """Return the datasets of a recording, except for its settings, to which a release may add."""
    datasets = read_datasets(path)
    del datasets["settings"]
    return datasets


def read_arrays(path):
    with np.load(path) as archive:
        return dict(archive)


def released(name):
    """Return the arrays that `record_b4eb18c.py` recorded under a name."""
    return read_arrays(RESULTS / f"{name}.npz")


def go_on(env):
    """Reset an environment to its start, and return what four steps give.

    The actions are gentle, so that the guard's memory decides when the time step grows.
    """
    return play(env, fixed_actions(env, 4, size=0.1))


def policy_actions(path):
    """Return a policy's actions for three observations. The last passes the policy's clip."""
    stored = read_arrays(path)
    mean = stored["mean"]
    scale = stored["scale"]
    if "windows" in stored:  # The normalisation is that of an agent's inputs.
        size = stored["observation_size"]
        centre = np.zeros(size + 1)  # The extra entry is the one that -1 points at.
        spread = np.zeros(size + 1)
        centre[stored["windows"]] = mean
        spread[stored["windows"]] = scale
        mean = centre[:size]
        scale = spread[:size]
    deviations = np.outer([0.1, 1, 30], np.sin(1 + 2 * np.arange(len(mean))))
    return hydroenv.load_policy(path)(mean + scale * deviations)


def printed_means(printed):
    """Return the means that a command printed, by label, except for those of the power."""
    lines = re.findall(r"^(mean [^:]+): (\S+)$", printed, re.MULTILINE)
    return {label: float(value) for label, value in lines if "power" not in label}


def resume(method):
    """Finish a copy of a stored training. Return the copy's folder, and the printed means."""
    folder = Path(shutil.copytree(TRAININGS[method], f"resumed-{method}"))
    return folder, printed_means(command("train --resume", folder))


def repeat(stored_folder):
    """Repeat a stored run or training. Return the new folder, and the printed means."""
    printed = command("repeat", stored_folder, "--output", "repeated")
    folder = re.search(r"^folder: (.+)$", printed, re.MULTILINE)[1]
    return Path(folder), printed_means(printed)


def training_progress(folder):
    """Return the mean objective at each step of a training, and its episodes with their returns."""
    table = np.loadtxt(folder / "returns.csv", delimiter=",", skiprows=1)
    return {
        "history": read_datasets(folder / "training.h5")["training/history"],
        "episodes": table[:, :-1].astype(int),
        "returns": table[:, -1],
    }
