"""No control, PD, the adjoint and PPO on each flow, judged alike.

./run python -m benchmarks.controllers [NAME ...] [--runs FOLDER]

Each is run for 400 actions from two seeds that it has not met, and judged by the last 200. PPO's
policies are those that `hydroenv train NAME --seed SEED` has left in the folder.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import gymnasium as gym
import numpy as np
from scipy.optimize import minimize

from hydroenv import PDController
from hydroenv.control.policy import Policy
from hydroenv.control.rollout import quantity_names
from hydroenv.envs.registry import find_spec, registered

ACTIONS, SEEDS = 400, [100, 101]
# In actions: two periods, or the time in which a disturbance passes.
HORIZONS = {"Pinball": 16}
DEFAULT_HORIZON, ITERATIONS = 48, 3
SMOOTHING = 0.01  # The weight of a plan's squared changes, in units of the uncontrolled cost.
# Spinning the pinball is free, and would only be pushed to its limit, at ten times the cost.
REACH = {"Pinball": 0.3}


def make(name: str, num_envs: int, **keywords: object) -> gym.vector.VectorEnv:
    return gym.make_vec(find_spec(name), num_envs=num_envs, max_episode_steps=None, **keywords)


def run(
    envs: gym.vector.VectorEnv, act: Callable, seeds: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Each environment's mean objective over the last half, and that half's observations."""
    (observations, info), objectives, seen = envs.reset(seed=seeds), [], []
    objective, _ = quantity_names(info)
    for _ in range(ACTIONS):
        observations, *_, info = envs.step(act(observations))
        if info["solver_failed"].any():
            raise SystemExit("A step failed.")
        objectives.append(info["mean"][objective].reshape(len(seeds), -1).sum(axis=1))
        seen.append(observations)
    return np.mean(objectives[ACTIONS // 2 :], axis=0), np.array(seen[ACTIONS // 2 :])


def pd(name: str, sensor: str, signal: np.ndarray) -> np.ndarray:
    """The best of 16 pairs of gains on the last lift or the shear: two sizes, at eight phases."""

    def judge(gains: np.ndarray, seeds: list[int]) -> np.ndarray:
        envs = make(name, len(seeds), observation=sensor, precision="single")
        kp, kd = (np.broadcast_to(gain[:, None], envs.action_space.shape) for gain in gains.T)
        controller = PDController(envs, kp, kd, setpoint=signal.mean(), filter_time=0)
        return run(envs, controller, seeds)[0]

    sizes = np.array([0.06, 0.2]) * REACH.get(name, 1)
    phases = np.exp(2j * np.pi * np.arange(8) / 8)
    rate = np.diff(signal) / make(name, 1).action_interval
    pairs = np.outer(sizes, phases).ravel()
    gains = np.column_stack([pairs.real / signal.std(), pairs.imag / rate.std()])
    best = judge(gains, [0] * len(gains)).argmin()
    return judge(gains[[best] * len(SEEDS)], SEEDS)


def adjoint(name: str) -> np.ndarray:
    """Plan over a horizon with the exact gradient, follow half of the plan, and plan again."""
    envs, horizon = make(name, len(SEEDS)), HORIZONS.get(name, DEFAULT_HORIZON)
    plan, reach = np.zeros((horizon, *envs.action_space.shape)), REACH.get(name, 1)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        trial = flat.reshape(plan.shape)
        totals, gradient = envs.gradient(trial)
        changes = np.diff(trial, axis=0, prepend=trial[:1], append=trial[-1:])
        slopes = -2 * SMOOTHING * np.diff(changes, axis=0) - gradient / cost
        return SMOOTHING * np.square(changes).sum() - totals.sum() / cost, slopes.ravel()

    def actions():
        bounds = [(-reach, reach)] * plan.size
        options = {"maxiter": ITERATIONS, "maxfun": ITERATIONS}
        while True:
            plan.flat = minimize(loss, plan.ravel(), jac=True, bounds=bounds, options=options).x
            yield from plan[: horizon // 2].copy()
            plan[:] = np.roll(plan, horizon // 2, axis=0)
            plan[horizon // 2 :] = 0

    cost, planned = envs.baseline["cost"], actions()
    return run(envs, lambda _: next(planned), SEEDS)[0]


def ppo(name: str, path: Path) -> np.ndarray:
    policy = Policy.load(path)
    envs = make(name, len(SEEDS), **policy.keywords | {"precision": "double"})
    return run(envs, lambda observations: list(map(policy, observations)), SEEDS)[0]


def compare(name: str, runs: Path) -> None:
    sensor = "forces" if "drag" in make(name, 1).baseline else "shear"
    envs = make(name, len(SEEDS), observation=sensor)
    none, seen = run(envs, lambda _: np.zeros(envs.action_space.shape), SEEDS)
    policies = sorted(runs.glob(f"{name}-*/policy.npz"))
    trained = np.array([ppo(name, path) for path in policies])
    results = pd(name, sensor, seen[:, 0, -1]), adjoint(name), trained
    savings = [100 * (1 - result / none) if len(result) else np.nan for result in results]
    duration = ACTIONS * envs.action_interval
    cells = [f"{np.mean(saving):.1f} ± {np.ptp(saving) / 2:.1f}" for saving in savings]
    print(
        f"| {name} | {duration / 2:g} to {duration:g} | {none.mean():.4g} ± {np.ptp(none) / 2:.1g} "
        f"| {' | '.join(cells)} | {len(policies)} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[spec.name for spec in registered()])
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    arguments = parser.parse_args()
    print("| Flow | Window | No control | PD, % | Adjoint, % | PPO, % | Trainings |")
    print("|---" * 7 + "|")
    for name in arguments.names:
        compare(name, arguments.runs)
