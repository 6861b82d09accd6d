"""Hold the default method against simple controllers: ./run python -m benchmarks.own_flows [NAME]

The flows are those of examples/, for which nothing was tuned. The simple controllers are the
open-loop baseline, which is the best of a search over constants and sinusoids, and the best of a
sweep of PD gains on each sensor. All are evaluated by the protocol. The exit status is 1 unless the
median of the trainings saves more than both.
"""

import argparse
import importlib
from itertools import product
from tempfile import TemporaryDirectory
from typing import NamedTuple

import gymnasium as gym
import numpy as np

import hydroenv
from benchmarks.tables import print_header, print_row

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


def compare(name: str, seeds: list[int]) -> bool:
    """Print a flow's rows, and return whether the default method wins."""
    importlib.import_module(f"examples.{name}")
    id = IDS[name]
    law = best_pd(id)
    simple = {"open-loop": "open-loop", f"PD on {law.sensor}": law.controller(gym.make(id))}
    simple_savings = []
    for title, controller in simple.items():
        saving = hydroenv.evaluate(id, controller).saving
        simple_savings.append(saving.mean)
        print_row(name, title, saving.in_percent(), "")

    trained_savings = []
    for seed in seeds:
        with TemporaryDirectory() as folder:
            training = hydroenv.train(id, seed=seed, output=folder)
        saving = hydroenv.evaluate(id, training.policy).saving
        trained_savings.append(saving.mean)
        print_row(name, f"auto, seed {seed}", saving.in_percent(), f"{training.seconds / 60:.1f}")
    return bool(np.median(trained_savings) > max(simple_savings))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(IDS)}")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], help="default: 0 1 2")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(IDS):
        parser.error(f"there is no flow {name!r}")
    print_header("Flow", "Controller", "Saving", "Minutes")
    wins = [compare(name, arguments.seeds) for name in arguments.names or IDS]
    return int(not all(wins))


if __name__ == "__main__":
    raise SystemExit(main())
