"""Optimise an open-loop sequence of spins with pyadjoint, through the Firedrake engine."""

import argparse
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure
from pyadjoint import maximize
from pyadjoint.optimization.optimization import SciPyConvergenceError

import hydroenv  # noqa: F401


def main(actions: int, interval: float, iterations: int, plot: Path) -> float:
    """What the optimised actions add to the mean reward."""
    # A replay keeps the recorded time steps, so they must be short enough for the actions to come.
    keywords = {"engine": "firedrake", "action_interval": interval, "max_dt": 0.0125}
    sim = gym.make("hydroenv/CylinderRotary-v0", **keywords).unwrapped
    sim.reset(seed=0)
    total_reward = sim.reduced_functional(np.zeros(actions))
    bounds, iterates = [[-0.6] * actions, [0.6] * actions], []
    with suppress(SciPyConvergenceError):  # Which is how pyadjoint reports the limit.
        maximize(
            total_reward, bounds=bounds, options={"maxiter": iterations}, callback=iterates.append
        )
    best = iterates[-1]

    figure = Figure(figsize=(8, 5), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True)
    edges, means = interval * np.arange(actions + 1), []
    for label, sequence in {"no control": 0 * best, "optimised": best}.items():
        sim.reset(seed=0)
        rewards = [sim.step(action)[1] for action in sequence]
        upper.stairs(rewards, edges, baseline=None, label=label)
        lower.stairs(sequence, edges, baseline=None)
        means.append(np.mean(rewards))
    upper.set(ylabel="reward")
    upper.legend()
    lower.set(xlabel="time", ylabel="action")
    figure.savefig(plot)
    print(f"mean reward: {means[1]:.4f}, from {means[0]:.4f} without control")
    return means[1] - means[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=4)
    parser.add_argument("--interval", type=float, default=0.25)
    parser.add_argument("--iterations", type=int, default=2)
    parser.add_argument("--plot", type=Path, default=Path("open_loop_pyadjoint.png"))
    main(**vars(parser.parse_args()))
