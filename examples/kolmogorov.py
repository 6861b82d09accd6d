"""A doubly periodic box: make Kolmogorov's flow laminar again, by damping its largest waves.

A force sin(n y) drives it. Its instabilities all draw on waves longer than the force's, so with
a body force against each of those, the rest die away.
"""

import argparse
from functools import partial
from itertools import product

import gymnasium as gym
import meshio
import numpy as np

import hydroenv

SIDE, GAIN, LIMIT = 2 * np.pi, 14.0, 14.0


def box(cells: int) -> hydroenv.Mesh:
    number, line = (
        np.arange((cells + 1) ** 2).reshape(cells + 1, -1),
        np.linspace(0, SIDE, cells + 1),
    )
    quads = np.stack([number[:-1, :-1], number[1:, :-1], number[1:, 1:], number[:-1, 1:]], axis=-1)
    sides = {
        "left": lambda x, y: x < 1e-9,
        "right": lambda x, y: x > SIDE - 1e-9,
        "bottom": lambda x, y: y < 1e-9,
        "top": lambda x, y: y > SIDE - 1e-9,
    }
    points = list(product(line, line))
    return hydroenv.Mesh(meshio.Mesh(points, [("quad", quads.reshape(-1, 4))]), sides)


def wave(x: np.ndarray, y: np.ndarray, k: tuple[int, int], phase: float) -> np.ndarray:
    """It has no divergence, and a peak speed of 1."""
    return np.outer([-k[1], k[0]], np.cos(k[0] * x + k[1] * y - phase)) / np.hypot(*k)


def kolmogorov(n: int = 4, cells: int = 32) -> hydroenv.Flow:
    longer = [k for k in product(range(-n, n), repeat=2) if k > (0, 0) and np.hypot(*k) < n]
    waves = [partial(wave, k=k, phase=phase) for k in longer for phase in (0, np.pi / 2)]
    return hydroenv.Flow(
        meshes={"box": box(cells)},
        reynolds=40,
        periodic=[("left", "right"), ("bottom", "top")],
        force=lambda x, y: (np.sin(n * y), 0),
        actuators=[hydroenv.Actuator(boundary=None, profile=w, limit=LIMIT) for w in waves],
        probes=list(product(np.arange(4 * n) * SIDE / (4 * n), repeat=2)),
        observation="velocity",
        action_interval=0.1,
    )


hydroenv.register("example/Kolmogorov-v0", kolmogorov)


def main(n: int, cells: int, reynolds: float, duration: float) -> tuple[float, float]:
    """The energy of the departure from laminar flow: when it is left alone, and then controlled."""
    keywords = {"n": n, "cells": cells}
    flow = hydroenv.get_flow("example/Kolmogorov-v0", **keywords)
    waves = np.array(
        [each.profile(*np.transpose(flow.probes)).ravel("F") for each in flow.actuators]
    )
    amplitudes = np.linalg.pinv(waves.T)

    sim = gym.make("example/Kolmogorov-v0", reynolds=reynolds, spin_up=False, **keywords).unwrapped
    observation, _ = sim.reset(seed=0, options={"perturbation": 0.5})
    energies = []
    for gain in (0, GAIN):
        for _ in range(round(duration / sim.action_interval)):
            observation, *_, info = sim.step(-gain / LIMIT * amplitudes @ observation)
        energies.append(info["energy"])
        print(f"gain {gain:g}: energy {info['energy']:.3g} at time {info['time']:.0f}")
    return energies[0], energies[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=4, help="the force's wavenumber")
    parser.add_argument("--cells", type=int, default=32, help="on a side")
    parser.add_argument("--reynolds", type=float, default=40)
    parser.add_argument("--duration", type=float, default=40, help="of each half")
    main(**vars(parser.parse_args()))
