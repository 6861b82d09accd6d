"""The programs that wrote the stored recordings.

The package has no reader for recordings: users open them with h5py. So the promise is that the
same program still writes all that the stored file holds.
"""

from contextlib import closing

import numpy as np

from hydroenv.wrappers import Recorder, VectorRecorder

from ..driving import DATA, fixed_actions, make, make_vec, play
from .cases import FILES
from .flows import HEATED, HEATED_SPAN, LITTLE_CHANNEL

ALL_FIELDS = ["velocity", "pressure", "vorticity", "temperature"]


def record_batch(path):
    """Write format 1, past the end of an episode."""
    envs = make_vec(HEATED, 2, spin_up=False, perturbation=0.1, max_episode_steps=2)
    with closing(VectorRecorder(envs, path, fields=ALL_FIELDS, fields_every=2)) as recorder:
        play(recorder, fixed_actions(envs, 4))


def record_span(path):
    """Write format 2."""
    env = make(HEATED_SPAN, spin_up=False, perturbation=0.1)
    with Recorder(env, path, fields=ALL_FIELDS, fields_every=2) as recorder:
        play(recorder, fixed_actions(env, 2))


def record_little_channel(path):
    """Write format 2, with the flow and the options of the older stored file.

    That file predates the release, whose step gives other values. Its layout is the release's.
    """
    env = make(LITTLE_CHANNEL, spin_up=False, perturbation=0.3)
    actions = np.random.default_rng(0).uniform(-1, 1, (1, *env.action_space.shape))
    with Recorder(env, path, fields=["velocity", "pressure"]) as recorder:
        play(recorder, actions)


# The stored file, and the program that writes its like.
RECORDINGS = {
    "batch": (FILES / "recording-batch.h5", record_batch),
    "span": (FILES / "recording-span.h5", record_span),
    "older-format-2": (DATA / "recording-format-2.h5", record_little_channel),
}
