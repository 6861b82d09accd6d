"""Find the taps of the step's classical controller: feed-forward from probes ahead of the jet.

Feedback from behind the step comes too late. But a disturbance passes the probes first, and the jet
does not act back on them, so the best linear filter follows from two runs by least squares.
"""

import argparse
from dataclasses import replace

import gymnasium as gym
import numpy as np
from scipy.signal import fftconvolve

import hydroenv

ID = "hydroenv/BackwardStep-v1"
AHEAD = [(-0.6, 0.25), (-0.6, 0.1)]
BEHIND = [(x, y) for x in range(2, 9) for y in (-0.25, 0, 0.25)]
SENSORS, TAPS, RESPONSE, KICK = 2 * len(AHEAD), 5, 60, 0.002


def pair(id: str, probes: list) -> gym.vector.VectorEnv:
    keywords = {"observation": "velocity", "probes": probes, "precision": "single"}
    return gym.make_vec(id, 2, spin_up=False, max_episode_steps=-1, **keywords)


def design(actions: int) -> np.ndarray:
    """[age, sensor] the taps, newest first. They come from a faint noise, as that acts linearly."""
    flow = hydroenv.get_flow(ID)
    faint = replace(flow.noise, deviation=flow.noise.deviation / 100)
    hydroenv.register("examples/QuietStep-v0", replace(flow, noise=faint))
    envs = pair("examples/QuietStep-v0", AHEAD + BEHIND)
    steady, _ = envs.reset(seed=[0, 0])
    # Both meet the same noise, so their difference is the answer to one's single kick.
    seen = np.array([envs.step([0, KICK * (t == 0)])[0] - steady for t in range(actions)])
    response = (seen[:RESPONSE, 1] - seen[:RESPONSE, 0])[:, SENSORS:] / KICK
    ahead, behind = np.split(seen[:, 0], [SENSORS], axis=1)
    # An action follows the observation that it is made of.
    effects = fftconvolve(ahead[:, None], response[..., None], axes=0)[:actions]
    columns = np.stack([np.roll(effects, age + 1, axis=0) for age in range(TAPS)], axis=2)
    columns = columns[RESPONSE:].reshape(-1, TAPS * SENSORS)
    ridge = 1e-3 * np.diag(np.square(columns).sum(axis=0))
    taps = np.linalg.solve(columns.T @ columns + ridge, -columns.T @ behind[RESPONSE:].ravel())
    return taps.reshape(TAPS, SENSORS)


def main(actions: int) -> np.ndarray:
    """The mean energy without control and with it, under the same new noise."""
    print("taps:", (taps := design(actions)).astype(float).round(2).tolist())
    envs = pair(ID, AHEAD)
    steady, _ = envs.reset(seed=[1, 1])
    past, energies = np.zeros(taps.shape), []
    for _ in range(actions):
        observations, *_, info = envs.step([0, np.sum(past * taps)])
        past = np.vstack([observations[1] - steady[1], past[:-1]])
        energies.append(info["mean"]["energy"])
    without, controlled = means = np.mean(energies[actions // 2 :], axis=0)
    print(f"The mean energy falls from {without:.3g} to {controlled:.3g}.")
    return means


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=500, help="in each run")
    main(**vars(parser.parse_args()))
