"""Search for a task's classical controller: ./run python -m benchmarks.classical NAME[@LEVEL] ...

A batch tries 16 pairs of numbers from one seed, and then 16 around the best, each judged by its
mean reward over the last half of 160 actions. hydroenv/baselines/classical.py keeps the winners.
"""

import sys
from collections.abc import Callable

import numpy as np

from hydroenv.baselines.classical import Classical, merging, on_body, on_v, steady
from hydroenv.envs.registry import native_batch

TRIES, ACTIONS = 16, 160


def pd(on: Callable[..., Classical], kp: float, kd: float, shape=1, **fixed) -> Callable:
    """With gains of about these sizes, along one shape of the action."""
    return lambda a, b: on(
        kp=np.multiply.outer(kp * a, shape), kd=np.multiply.outer(kd * b, shape), **fixed
    )


def wake(x: float, kp: float, kd: float) -> Callable:
    return pd(lambda **gains: on_v(x, 0, **gains), kp, kd)


def forcing(first: list[float], second: list[float]) -> Callable:
    return lambda a, b: steady(np.multiply.outer(a, first) + np.multiply.outer(b, second))


def switching(a: np.ndarray, b: np.ndarray) -> Classical:
    """From two pairs of rolls, as one pair needs no merging."""
    found = merging(opposing=2 * np.exp(a)[..., None], feeding=8 * np.exp(2 * b)[..., None])
    return found._replace(keywords=found.keywords | {"rolls": 2})


FAMILIES = {
    "CylinderRotary": wake(2, 1.5, 1.5),
    "CylinderJets": wake(2, 1, 1),
    "ChannelCylinderJets": wake(1.5, 0.6, 0.3),
    "Cavity": wake(0.1, 40, 4),
    "Pinball": forcing([0, -1, 1], [0.2, 0, 0]),
    "Pinball-v1": forcing([0, -0.3, 0.3], [0.1, 0, 0]),
    "RayleighBenard": switching,
    "Airfoil": forcing([1, 0, -1], [0.5, -1, 0.5]),
    "AirfoilGust": pd(lambda **g: on_body("lift", **g), 2, 0.1, [-1, 0, 1], setpoint=0.419),
    "ElasticCylinder": pd(lambda **gains: on_body("displacement", **gains), 3, 3),
}


def search(name: str, level: str) -> None:
    family, tries = FAMILIES[name], np.outer([0.4, 1], np.exp(2j * np.pi * np.arange(8) / 8))
    envs = native_batch(name, TRIES, level=level, precision="single", **family(0, 0).keywords)
    for spread in (0.3, 0):
        controller = family(tries.real.ravel(), tries.imag.ravel()).make(envs)
        (observations, _), rewards = envs.reset(seed=[0] * TRIES), []
        for _ in range(ACTIONS):
            observations, reward, *_ = envs.step(controller(observations))
            rewards.append(reward)
        means = np.mean(rewards[ACTIONS // 2 :], axis=0)
        best = tries.flat[means.argmax()]
        tries = best * (1 + spread * tries * [[1], [1.5]] * (np.arange(TRIES).reshape(2, 8) > 0))
    found = {
        k: np.round(v, 3).tolist()
        for k, v in family(best.real, best.imag).make.keywords.items()
        if k != "sensor"
    }
    print(
        f"{name}, {level}: {found} saves {means.max() / abs(envs.baseline['cost']):.1%}", flush=True
    )


if __name__ == "__main__":
    for case in sys.argv[1:] or FAMILIES:
        search(*[*case.split("@"), "easy"][:2])
