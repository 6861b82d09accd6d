"""Kill a process at random moments while it saves, records and fills a cache: nothing may be lost.

./run python -m benchmarks.kills [KILLS]

Half of the kills fall in a loop of saves, and half in the filling of an empty cache. A save touches
the disk so briefly that every other kill there waits for one to begin.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np

from hydroenv.runtime.files import DRAFT_SUFFIX

PRELUDE = """
import sys, gymnasium as gym, hydroenv
from hydroenv.wrappers import Recorder
ID, folder, name = "hydroenv/CylinderRotary-v0", sys.argv[1], sys.argv[2]
"""
SAVE = """
env = gym.make(ID, action_interval=0.01, max_episode_steps=-1)
env = Recorder(env, f"{folder}/{name}.h5", fields=["pressure"], flush_every=1)
env.reset(seed=0, options={"start": f"{folder}/saved.h5" if name != "0" else None})
while True:
    env.unwrapped.save(f"{folder}/saved.h5")
    print(flush=True)
    env.step(0.1)
"""
FILL = """
print(flush=True)
env = gym.make(ID)
env.reset(seed=0)
print(env.step(0.1)[1], flush=True)
"""


def start(code: str, folder: Path, name: object, **variables: str) -> subprocess.Popen:
    """A process that has printed its first line."""
    process = subprocess.Popen(
        [sys.executable, "-c", PRELUDE + code, folder, str(name)],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    assert process.stdout.readline(), "It could not go on from what the last kill left."
    return process


def kill_after(process: subprocess.Popen, seconds: float, awaited: Path | None = None) -> str:
    time.sleep(seconds)
    deadline = time.monotonic() + 5
    while awaited and not awaited.exists() and time.monotonic() < deadline:
        time.sleep(1e-5)
    os.killpg(process.pid, signal.SIGKILL)
    return process.communicate()[0]


def during_saves(folder: Path, kills: int, rng: np.random.Generator) -> int:
    """The kills that left a draft, and so fell inside a write."""
    draft, drafts = folder / f".saved.h5{DRAFT_SUFFIX}", 0
    for kill in range(kills):
        awaited = draft if kill % 2 else None
        rows = 1 + len(kill_after(start(SAVE, folder, kill), rng.uniform(0, 0.1), awaited))
        drafts += draft.exists()
        with h5py.File(folder / f"{kill}.h5", swmr=True) as recording:
            length = recording["steps/length"][()]
            assert length >= rows and np.all(np.diff(recording["steps/info/time"][:length]) > 0)
            assert recording["fields/pressure"][: recording["fields/length"][()]].any(axis=1).all()
    kill_after(start(SAVE, folder, kills), 0)
    return drafts


def during_fills(folder: Path, kills: int, rng: np.random.Generator) -> int:
    cache = {"HYDROENV_CACHE_DIR": str(folder)}
    process, began = start(FILL, folder, "", **cache), time.perf_counter()
    expected, seconds, drafts = process.communicate()[0], time.perf_counter() - began, 0
    for _ in range(kills):
        for entry in folder.glob("*/[!.]*"):  # Drafts stay, as the last kill left them.
            entry.unlink()
        kill_after(start(FILL, folder, "", **cache), rng.uniform(0, 0.9 * seconds))
        drafts += any(folder.glob("*/.*"))
        left = {entry: entry.read_bytes() for entry in folder.glob("*/[!.]*")}
        assert start(FILL, folder, "", **cache).stdout.readline() == expected
        assert all(entry.read_bytes() == content for entry, content in left.items())
        assert not any(folder.glob("*/.*"))
    return drafts


def main(kills: int) -> None:
    for during in (during_saves, during_fills):
        with TemporaryDirectory() as folder:
            drafts = during(Path(folder), kills // 2, np.random.default_rng(0))
        print(f"{during.__name__}: {kills // 2} kills, {drafts} of them in mid-write; nothing lost")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
