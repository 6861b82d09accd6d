"""Hold the default method against simple controllers: ./run python -m benchmarks.own_flows [NAME]

The flows are those of examples/, for which nothing was tuned. The simple controllers are the
open-loop baseline, which is the best of a search over constants and sinusoids, and the best of a
sweep of PD gains on each sensor. All are evaluated by the protocol.

The figures are stored in benchmarks/trainings/ as each run ends, and a run is not made again while
its task stays the same. The table in docs/auto.md is generated from them. The exit status is 1
unless the median of the trainings saves more than both simple controllers.
"""

import argparse
import importlib
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import gymnasium as gym
import numpy as np

import hydroenv
from benchmarks.default_method import PAGE, SEEDS
from benchmarks.results import effort_of, summary
from benchmarks.stored_results import TRAININGS_FOLDER, Result, read, write
from benchmarks.tables import page_with_table
from hydroenv.config.config import Config
from hydroenv.open_loop.task_key import setup_of, task_key
from hydroenv.runtime.files import replacing

IDS = {
    "square_cylinder": "example/SquareJets-v0",
    "dye_mixer": "example/DyeMixer-v0",
    "wing": "mylab/Wing-v0",
}
BATCH_SIZE = 16
SWEEP_STEPS = 200
PHASES = np.linspace(0, 2 * np.pi, 8, endpoint=False)  # From pure P, through pure D, and round.
GAINS = (0.1, 0.5)  # The action for one standard deviation of the sensor.
MOST_SENSORS = 8  # Those that vary most, for their size.

_MARK = "<!-- benchmarks/own_flows.py writes this table. -->"
_HEADINGS = ("Flow", "Open loop", "PD", "`auto`, each seed", "`auto`", "Minutes", "Wins")


class PD(NamedTuple):
    """A PD law on one sensor, with a gain for each actuator."""

    sensor: str
    setpoint: float
    kp: np.ndarray
    kd: np.ndarray

    def controller(self, env: gym.Env | gym.vector.VectorEnv) -> hydroenv.PDController:
        return hydroenv.PDController(
            env, self.kp, self.kd, sensor=[self.sensor], setpoint=self.setpoint
        )


def run(envs: gym.vector.VectorEnv, controller) -> tuple[np.ndarray, np.ndarray]:
    """Return [step, environment, entry] the observations, and [environment] the settled costs."""
    observation, _ = envs.reset(seed=[0] * BATCH_SIZE)
    observations = []
    costs = []
    for _ in range(SWEEP_STEPS):
        observation, *_, info = envs.step(controller(observation))
        observations.append(observation)
        costs.append(np.where(info["solver_failed"], np.inf, info["cost"]))
    return np.array(observations), np.mean(costs[SWEEP_STEPS // 2 :], axis=0)


def best_pd(id: str) -> PD:
    """Sweep the sensors, the actuators' relative signs, the phases and the gains."""
    envs = gym.make_vec(id, BATCH_SIZE, precision="single", max_episode_steps=-1)
    shape = envs.action_space.shape
    rng = np.random.default_rng(0)
    stirred, _ = run(envs, lambda observation: 0.1 * rng.uniform(-1, 1, shape))
    means = stirred.mean(axis=(0, 1))
    spreads = stirred.std(axis=(0, 1))
    rate_spreads = np.diff(stirred, axis=0).std(axis=(0, 1)) / envs.action_interval
    sensors = np.argsort(-spreads / np.abs(stirred).max(axis=(0, 1)))[:MOST_SENSORS]
    gains, phases = np.array(list(product(GAINS, PHASES))).T

    costs_and_laws = []
    for sensor, signs in product(sensors, product([1, -1], repeat=shape[1] - 1)):
        pattern = np.array([1, *signs])
        kp = np.outer(gains * np.cos(phases), pattern) / spreads[sensor]
        kd = np.outer(gains * np.sin(phases), pattern) / rate_spreads[sensor]
        laws = PD(envs.observation_names[sensor], float(means[sensor]), kp, kd)
        _, costs = run(envs, laws.controller(envs))
        best = costs.argmin()
        costs_and_laws.append((costs[best], laws._replace(kp=kp[best], kd=kd[best])))
    return min(costs_and_laws, key=lambda pair: pair[0])[1]


def open_loop_result(id: str) -> Result:
    return summary(hydroenv.evaluate(id, "open-loop"))


def pd_result(id: str) -> Result:
    law = best_pd(id)
    evaluation = hydroenv.evaluate(id, law.controller(gym.make(id)))
    return summary(evaluation) | {"title": f"PD on {law.sensor}"}


def auto_result(id: str, seed: int) -> Result:
    with TemporaryDirectory() as folder:
        training = hydroenv.train(id, seed=seed, output=folder)
    evaluation = hydroenv.evaluate(id, training.policy)
    return effort_of(training) | summary(evaluation) | {"title": "auto"}


def measure(name: str, seeds: list[int], again: bool) -> None:
    """Evaluate a flow's controllers, and store the figures, unless the stored ones are current."""
    importlib.import_module(f"examples.{name}")
    id = IDS[name]
    key = task_key(setup_of(id, Config()))
    runs: dict[str, Callable[[str], Result]] = {"open-loop": open_loop_result, "pd": pd_result}
    runs |= {f"auto-{seed}": partial(auto_result, seed=seed) for seed in seeds}
    for controller, result_on in runs.items():
        path = _path_of(name, controller)
        stored = read(path)
        if stored is not None and stored["task"] == key and not again:
            print(f"{name}, {controller}: the stored result is current")
            continue
        result = result_on(id)
        write(path, {"task": key, **result})
        print(f"{name}, {controller}: saving {_saving(result):.2f} %", flush=True)


class Comparison(NamedTuple):
    """The stored results on one flow."""

    open_loop: Result
    pd: Result
    trainings: list[Result]

    @property
    def trained_saving(self) -> float:
        """The median of the trainings' savings, in per cent."""
        return median(map(_saving, self.trainings))

    @property
    def auto_wins(self) -> bool:
        return self.trained_saving > max(_saving(self.open_loop), _saving(self.pd))


def stored_comparison(name: str) -> Comparison | None:
    """Return a flow's stored results, or None if it has no training yet."""
    paths = sorted(TRAININGS_FOLDER.glob(_path_of(name, "auto-*").name))
    if not paths:
        return None
    trainings = [read(path) for path in paths]
    return Comparison(read(_path_of(name, "open-loop")), read(_path_of(name, "pd")), trainings)


def page() -> str:
    """Return the manual's page, with the table of the stored runs and a line on the missing."""
    comparisons = {name: stored_comparison(name) for name in IDS}
    rows = [_row(name, comparison) for name, comparison in comparisons.items() if comparison]
    missing = [f"`{name}.py`" for name, comparison in comparisons.items() if comparison is None]
    return page_with_table(PAGE, _MARK, _HEADINGS, rows, missing)


def _row(name: str, comparison: Comparison) -> list[str]:
    trainings = comparison.trainings
    return [
        f"`{name}.py`",
        f"{_saving(comparison.open_loop):.2f}",
        f"{_saving(comparison.pd):.2f}",
        ", ".join(f"{_saving(training):.2f}" for training in trainings),
        f"{comparison.trained_saving:.2f}",
        f"{median(training['seconds'] for training in trainings) / 60:.1f}",
        "yes" if comparison.auto_wins else "no",
    ]


def _path_of(name: str, controller: str) -> Path:
    return TRAININGS_FOLDER / f"example-{name}-{controller}.json"


def _saving(result: Result) -> float:
    """Return the settled saving in per cent."""
    mean, _ = result["saving"]
    return 100 * mean


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(IDS)}")
    parser.add_argument("--seeds", nargs="*", type=int, default=SEEDS, help="default: 0 1 2")
    parser.add_argument("--again", action="store_true", help="measure current results anew")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(IDS):
        parser.error(f"there is no flow {name!r}")
    names = arguments.names or IDS
    for name in names:
        measure(name, arguments.seeds, arguments.again)
    with replacing(PAGE) as file:
        file.write(page().encode())

    comparisons = map(stored_comparison, names)
    return int(any(comparison and not comparison.auto_wins for comparison in comparisons))


if __name__ == "__main__":
    raise SystemExit(main())
