"""The job that each platform runs, in a folder that all of them share.

    python platform_job.py play NAME      20 actions from the starts, which the first job saves
    python platform_job.py exchange NAME  go on from the last checkpoint of every platform

Each job compares its rewards with those of the first platform, and fails if they differ.
"""

import json
import sys
from itertools import islice
from pathlib import Path

import gymnasium as gym
import numpy as np

from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec
from hydroenv.flows.registry import RECORDS
from hydroenv.runtime import machine
from hydroenv.runtime.cache import digest
from hydroenv.runtime.solutions import shipped_file
from hydroenv.starts.ship import recipes_on

CASES = ("CylinderRotary", "RayleighBenard", "TurbulentChannel")  # The last has a span.
NUM_ACTIONS = 20
NUM_FURTHER_ACTIONS = 2
TOLERANCE = 1e-9
REFERENCE = Path("reference.json")


def play(name: str) -> dict[str, object]:
    """Return each case's rewards and order of elimination, and save its last checkpoint."""
    check_shipped_starts()
    results: dict[str, object] = {}
    for case in CASES:
        env = gym.make(find_spec(case).id, precision="double").unwrapped
        env.reset(seed=0)
        velocity = env.get_state().fields[0]["velocity"]
        results[f"{case} shipped start"] = float(np.linalg.norm(velocity) / velocity.size**0.5)
        start = Path(f"{case}-start.h5")
        if not start.exists():
            env.save(start)
        results[f"{case} rewards"] = rewards_from(start, env, NUM_ACTIONS)
        env.save(f"{case}-saved-on-{name}.h5")
        operators = batch_of(env).physics.operators
        results[f"{case} order"] = digest(operators.node_order, operators.vertex_order)
    return results


def exchange() -> None:
    """Go on from each platform's checkpoints, and compare with the first platform's rewards."""
    for case in CASES:
        env = gym.make(find_spec(case).id, precision="double").unwrapped
        for path in sorted(Path().glob(f"{case}-saved-on-*.h5")):
            rewards = rewards_from(path, env, NUM_FURTHER_ACTIONS)
            compare(f"{case} further rewards", rewards, title=path.name)


def check_shipped_starts() -> None:
    """Fail unless this platform finds the shipped starts of every id's default mesh."""
    for record in RECORDS:
        steady_flow_and_attractor = islice(recipes_on(record.make_flow(), "coarse"), 2)
        for name, _ in steady_flow_and_attractor:
            if not shipped_file(name).exists():
                sys.exit(f"No solution {name} is shipped.")
    print(f"  all {len(RECORDS)} ids find their shipped starts", flush=True)


def rewards_from(checkpoint: Path, env: gym.Env, count: int) -> list[float]:
    env.reset(seed=0, options={"start": checkpoint})
    actions = np.random.default_rng(0).uniform(-1, 1, (count, *env.action_space.shape))
    return [float(env.step(action)[1]) for action in actions]


def compare(key: str, result: object, title: str) -> None:
    """Fail unless a result equals the first one with its key. That one is stored."""
    reference = json.loads(REFERENCE.read_bytes()) if REFERENCE.exists() else {}
    if key not in reference:
        REFERENCE.write_bytes(json.dumps(reference | {key: result}).encode())
        print(f"  {title}: stored as the reference")
    elif isinstance(result, str):
        if result != reference[key]:
            sys.exit(f"{title}: differs")
        print(f"  {title}: the same")
    else:
        difference = np.abs(np.subtract(result, reference[key])).max()
        print(f"  {title}: within {difference:.1g}")
        if not difference <= TOLERANCE:
            sys.exit(f"That is more than {TOLERANCE:g}.")


def main(job: str, name: str) -> None:
    print(f"{job} on {name}: {machine.processor()}; {machine.versions()['compiler']}", flush=True)
    if job == "exchange":
        return exchange()
    for key, result in play(name).items():
        compare(key, result, title=key)


if __name__ == "__main__":
    main(*sys.argv[1:])
