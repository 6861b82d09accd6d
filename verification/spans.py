"""Exact solutions in three dimensions, declared as a user would."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import gymnasium as gym
import numpy as np

import hydroenv
from hydroenv.geometry.rectangle import rectangle
from verification.check import Check, Note

Solution = Callable[..., np.ndarray]
"""[component, ...] the velocity at t, x, y and z."""

DURATION, JET_REYNOLDS, ABC_REYNOLDS = 0.5, 400, 10
# On an odd multiple of 3 planes, each mode ends opposite to its alias: their error is the greatest.
DRIFT = np.pi / 3 / DURATION
DECAY = 1.1  # The nth mode along z of the jet and of the vortices has a size of exp(-DECAY n).


def jet(t: float, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """It diffuses as a stream carries it along z. It varies along z alone, so any mesh is exact."""
    n = np.arange(1, 40)
    modes = np.exp(-DECAY * n - n**2 * t / JET_REYNOLDS + 1j * n * (z[..., None] - DRIFT * t))
    return np.array([modes.real.sum(axis=-1), modes.imag.sum(axis=-1), DRIFT + 0 * z])


def stuart(t: float, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """A steady row of vortices without viscosity, with the stream function log(d), and a stream
    along each. Their pressure balances their convection, and there is no error in time."""
    d = np.cosh(y) + np.cos(z) / np.cosh(DECAY)
    return np.array([0.4 + 0 * d, np.sin(z) / np.cosh(DECAY), np.sinh(y)]) / d


def beltrami(t: float, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The flow of Arnold, Beltrami and Childress, which decays as a stream carries it along z."""
    z = z - DRIFT * t
    random_perturbation = np.array(
        [np.sin(z) + np.cos(y), np.sin(x) + np.cos(z), np.sin(y) + np.cos(x)]
    )
    u, v, w = 0.3 * np.exp(-t / ABC_REYNOLDS) * random_perturbation
    return np.array([u, v, w + DRIFT])


def box(cells: int, planes: int, reynolds: float) -> hydroenv.Flow:
    """Periodic in all three directions."""
    lines = np.linspace(0, 2 * np.pi, cells + 1)
    return hydroenv.Flow(
        meshes={"box": rectangle(lines, lines)},
        reynolds=reynolds,
        periodic=[("left", "right"), ("bottom", "top")],
        span=hydroenv.Span(length=2 * np.pi, planes=planes),
        actuators=[hydroenv.Actuator(boundary=None, profile=lambda x, y: (1, 0), limit=1)],
        observation="control",
        action_interval=DURATION,
    )


def _layer(rows: int, planes: int) -> hydroenv.Flow:
    """Its sides are where the vortices have died away, and its viscosity is too small to count."""
    mesh = rectangle(np.linspace(0, 4, 5), np.sinh(np.linspace(-3.6, 3.6, rows + 1)))
    sides = {"periodic": [("left", "right")], "slip": ["bottom", "top"]}
    return replace(box(4, planes, 1e10), meshes={"layer": mesh}, **sides)


def _error(flow: hydroenv.Flow, solution: Solution, steps: int) -> np.ndarray:
    """[point, component] at the end of so many time steps."""
    hydroenv.register(id := "verification/Span-v0", replace(flow, max_dt=DURATION / steps))
    env = gym.make(id, spin_up=False, start=partial(solution, 0))
    del gym.registry[id]
    env.reset(seed=0)
    assert env.step([0.0])[4]["substeps"] == steps, "The guard has shortened the steps."
    return env.unwrapped.field("velocity") - solution(DURATION, *env.unwrapped.mesh.points.T).T


def _size(field: np.ndarray) -> float:
    return np.sqrt(np.mean(field**2))


def _orders(name: str, steps: list[int], sizes: list[float]) -> list[Check]:
    return [
        Check(f"{name}: order, from {n} steps", np.log2(coarse / fine), 2, 0.1, absolute=True)
        for n, (coarse, fine) in zip(steps, pairwise(sizes), strict=False)
    ]


def _decays(planes: list[int], sizes: np.ndarray) -> list[Check]:
    """At a fixed order, these would fall as the planes grow."""
    rates = -2 * np.diff(np.log(sizes)) / np.diff(planes)
    return [
        Check(f"its decay with each mode, from {count} planes", rate, DECAY, 0.1)
        for count, rate in zip(planes, rates, strict=False)
    ]


def span_in_time(cells: str) -> list[Check]:
    """A span's order in time, on n cells a side (exact)"""
    steps = [40, 80, 160, 320]
    sizes = [_size(_error(box(4, 32, JET_REYNOLDS), jet, 4 * n)) for n in steps[:-1]]
    # The mesh's part of this error is the greater, and drops out of the differences.
    errors = [_error(box(int(cells), 4, ABC_REYNOLDS), beltrami, n) for n in steps]
    return [
        *_orders("jet", [4 * n for n in steps], sizes),
        *_orders("ABC flow", steps, list(map(_size, np.diff(errors, axis=0)))),
        Check("ABC flow: the error that is left", _size(errors[-1]), 0, 0.001, absolute=True),
    ]


def jet_along_z(cells: str) -> list[Check | Note]:
    """A jet with every mode along z, on n cells a side: convergence with the planes (exact)"""
    planes = [9, 15, 21, 27]
    flows = [box(int(cells), count, JET_REYNOLDS) for count in planes]
    sizes = np.array([_size(_error(flow, jet, 2000)) for flow in flows])
    stated = [Note(f"error, {n} planes", size) for n, size in zip(planes, sizes, strict=True)]
    return [*stated, *_decays(planes, sizes)]


def vortices_along_z(rows: str) -> list[Check | Note]:
    """The same for Stuart's vortices, on n rows of cells"""
    planes = [8, 12, 16, 24]
    sizes = np.array([_size(_error(_layer(int(rows), n), stuart, int(rows))) for n in planes])
    stated = [Note(f"error, {n} planes", size) for n, size in zip(planes, sizes, strict=True)]
    # The last is the mesh's. The others' excess is a slope's, which weighs a mode by its number.
    return [*stated, *_decays(planes[:-1], np.sqrt(sizes**2 - sizes[-1] ** 2)[:-1] / planes[:-1])]
