"""A short use of each dependency, with nothing else installed. It writes in the working folder."""

from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

import hydroenv
from hydroenv.cli import main
from hydroenv.runtime.threads import single_threaded_blas
from hydroenv.wrappers import Recorder

# NumPy's and SciPy's wheels each bring a BLAS, and both must be found.
with threadpool_limits(2), single_threaded_blas():
    assert [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"] == [
        1,
        1,
    ]

env = Recorder(gym.make("hydroenv/CylinderRotary-v0"), "recording.h5", fields=["vorticity"])
sim, actions = env.unwrapped, np.array([[0.1], [-0.1]])
env.reset(seed=0)
sim.save("checkpoint.h5")
total, slopes = sim.gradient(actions)


def rewards(actions: np.ndarray) -> list[float]:
    env.reset(options={"start": "checkpoint.h5"})
    return [env.step(action)[1] for action in actions]


above, below, plain = (rewards(actions + shift) for shift in (1e-4, -1e-4, 0))
assert_allclose(total, sum(plain), atol=1e-10)
assert_allclose(slopes.sum(), (sum(above) - sum(below)) / 2e-4, rtol=1e-4)
env.close()
with h5py.File("recording.h5") as recording:
    assert_allclose(recording["steps/reward"][-2:], plain)

# Nothing ships for this one.
viscous = gym.make("hydroenv/ChannelCylinderJets-v0", reynolds=20, spin_up=False)
assert_allclose(viscous.reset()[1]["drag"], 5.5795, rtol=0.005)
assert viscous.unwrapped.linearize()[2].shape[1] == 1

assert main(["run", "CylinderRotary", "--time", "1", "--plot", "--animate", "--video"]) == 0
assert {".png", ".gif", ".mp4"} <= {path.suffix for path in Path("runs").glob("*/*")}
assert main(["doctor"]) == 0
assert main(["train", "CylinderRotary", "--method", "auto", "--steps", "8000"]) == 0


def steady(make_envs, steps, seed, report):
    return lambda observation: [0.1]


study = hydroenv.study("CylinderRotary", steady, seeds=2, workers=1, episodes=1, evaluation_steps=2)
assert [row["error"] for row in study.rows] == ["", ""] and "steady" in str(study)
study.plot("curves.pdf")
print("The plain install works.")
