"""Search for a task's classical controller: ./run python -m benchmarks.classical NAME[@LEVEL] ...

A batch tries 16 members of the task's `classical_family` from one seed, and then 16 around the
best. Each is scored by its mean reward over the last half of 160 actions. The record keeps the
winner.
"""

import sys

import numpy as np

from hydroenv.config.config import Config
from hydroenv.envs.registry import find_spec, native_batch
from hydroenv.flows.registry import RECORDS, record_of

TRIES = 16
ACTIONS = 160


def search(name: str, level: str = "easy") -> None:
    family = record_of(find_spec(name).id).classical_family
    if family is None:
        raise SystemExit(f"{name} has no family of controllers to search.")
    keywords = {"level": level, "precision": "single", **family(0, 0).keywords}
    envs = native_batch(name, TRIES, Config.from_keywords(keywords))
    # A pair of parameters is a complex number. The first tries lie on two circles.
    tries = np.outer([0.4, 1], np.exp(2j * np.pi * np.arange(8) / 8))
    for spread in (0.3, 0):
        controller = family(tries.real.ravel(), tries.imag.ravel()).make(envs)
        observations, _ = envs.reset(seed=[0] * TRIES)
        rewards = []
        for _ in range(ACTIONS):
            observations, reward, *_ = envs.step(controller(observations))
            rewards.append(reward)
        means = np.mean(rewards[ACTIONS // 2 :], axis=0)
        best = tries.flat[means.argmax()]
        is_new = np.arange(TRIES).reshape(2, 8) > 0  # The first try stays the best so far.
        tries = best * (1 + spread * tries * [[1], [1.5]] * is_new)
    arguments = family(best.real, best.imag).make.keywords
    parameters = arguments.get("gains", arguments)
    rounded = {key: np.round(value, 3).tolist() for key, value in parameters.items()}
    saving = means.max() / abs(envs.baseline["cost"])
    print(f"{name}, {level}: {rounded} saves {saving:.1%}", flush=True)


if __name__ == "__main__":
    searchable = [record.id for record in RECORDS if record.classical_family]
    for case in sys.argv[1:] or searchable:
        search(*case.split("@"))
