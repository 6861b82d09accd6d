"""The runs whose results are pinned for release 0d99707.

`record.py` made them on that release, and the tests make them again.
"""

import shutil
import signal
import threading
from pathlib import Path

import h5py
import numpy as np

from .driving import DATA, RELEASE, command, fixed_actions, make_vec, play
from .own_flows import BLOCK, PLAIN

PROBED = ["velocity", "pressure", "vorticity", "control"]
STARTS = {
    "developed": {"seed": 1},
    "steady": {"seed": 2, "start": "steady"},
    "rest": {"seed": 3, "start": "rest"},
    "perturbed": {"seed": 4, "start": "steady", "perturbation": 0.1},
}
_ON_A_CYLINDER = {"observation": ["forces", "shear", *PROBED]}

# The name, the keywords and the starts. A user's flow has no developed start that ships.
TRAJECTORIES = {
    "CylinderRotary": ("CylinderRotary", _ON_A_CYLINDER, STARTS),
    "CylinderJets": ("CylinderJets", _ON_A_CYLINDER, STARTS),
    "same_sign": ("CylinderJets", {"same_sign": True}, ["developed"]),
    "ChannelCylinderJets": ("ChannelCylinderJets", _ON_A_CYLINDER, STARTS),
    "Cavity": ("Cavity", {"observation": ["shear", *PROBED]}, STARTS),
    "Pinball": ("Pinball", {"observation": ["forces", *PROBED]}, STARTS),
    "BackwardStep": ("BackwardStep", {"observation": ["shear", *PROBED]}, STARTS),
    "block": (BLOCK, _ON_A_CYLINDER, ["steady", "rest", "perturbed"]),
    "plain": (PLAIN, {}, ["steady", "perturbed"]),
}

# The name, and the size of the batch.
CHECKPOINTS = {
    DATA / "checkpoint-format-1.h5": ("ChannelCylinderJets", 1),
    DATA / "training-format-1/training.h5": ("ChannelCylinderJets", 1),
    RELEASE / "two-winds-after-a-rollback.h5": ("ChannelCylinderJets", 2),
    RELEASE / "noisy-batch.h5": ("BackwardStep", 2),
    RELEASE / "rotary.h5": ("CylinderRotary", 1),
    RELEASE / "cavity.h5": ("Cavity", 1),
    RELEASE / "pinball.h5": ("Pinball", 1),
    RELEASE / "own-flow.h5": (BLOCK, 3),
}


def trajectory(env, start):
    size = 0.15 if "Pinball" in env.spec.id else 0.6  # Its walls are fast, and so its steps short.
    return play(env, fixed_actions(env, 4, size), **STARTS[start])


def from_checkpoint(path):
    name, num_envs = CHECKPOINTS[path]
    return make_vec(name, num_envs, start=path)


def going_on(envs):
    """Gently, so that a guard which had forgotten a rollback would coarsen the step."""
    return play(envs, fixed_actions(envs, 3, size=0.02))


def resumed_training():
    """The policy after the one update that is left. A Ctrl-C then spares the long judging."""
    folder = Path(shutil.copytree(DATA / "training-format-1", "resumed"))
    path, ended = folder / "policy.npz", threading.Event()
    stored = path.read_bytes()

    def interrupt_once_saved():
        while not ended.wait(0.1):
            if path.read_bytes() != stored:
                return signal.raise_signal(signal.SIGINT)

    # A job in the background inherits a SIGINT that is ignored.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt_once_saved).start()
    try:
        command("train --resume", folder, status=130)
    finally:
        ended.set()
        signal.signal(signal.SIGINT, inherited)
    with np.load(path) as policy:
        return dict(policy)


def repeated_run():
    """Some of the recording that a repeat of the stored run makes."""
    folder = shutil.copytree(RELEASE / "run-with-inputs", "stored")
    command("repeat", folder, "--output", "again")
    names = ["observation", "action", "info/time", "info/drag", "info/mean/lift"]
    with h5py.File("again/Block-1/recording.h5") as file:
        return {name: file["steps"][name][()] for name in names}
