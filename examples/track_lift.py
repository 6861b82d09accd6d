"""A cost of your own: spin a cylinder so that its lift follows a signal, planned by the adjoint."""

import argparse

import gymnasium as gym
import numpy as np
from scipy.optimize import minimize

import hydroenv  # noqa: F401

SMOOTHING = 0.01  # The weight of the squared changes of the action, which keeps plans gentle.


def wanted(time: np.ndarray) -> np.ndarray:
    return 0.5 * np.sin(0.5 * time)


def main(duration: float, horizon: int, iterations: int) -> tuple[float, float]:
    """The RMS error of the lift without control, and with it."""
    env = gym.make(
        "hydroenv/CylinderRotary-v0", cost=lambda q: (q["lift"] - wanted(q["time"])) ** 2
    )
    sim, followed = env.unwrapped, horizon // 2

    def loss(plan: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = sim.gradient(plan)
        changes = np.diff(plan, prepend=plan[0], append=plan[-1])
        return SMOOTHING * changes @ changes - total, -2 * SMOOTHING * np.diff(changes) - gradient

    def error(is_controlled: bool) -> float:
        sim.reset(seed=0)
        plan, costs, options = np.zeros(horizon), [], {"maxiter": iterations}
        while len(costs) * sim.action_interval < duration:
            if is_controlled:
                plan = minimize(loss, plan, jac=True, bounds=[(-1, 1)] * horizon, options=options).x
            # The reward is the uncontrolled flow's mean cost, less the cost.
            costs += [sim.baseline["cost"] - sim.step(action)[1] for action in plan[:followed]]
            plan = np.pad(plan[followed:], (0, followed), mode="edge")
        return np.sqrt(np.mean(costs))

    errors = error(is_controlled=False), error(is_controlled=True)
    print("RMS error of the lift: {:.3f} without control, {:.3f} with it".format(*errors))
    return errors


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=25)
    parser.add_argument("--horizon", type=int, default=12, help="in actions of 0.25")
    parser.add_argument("--iterations", type=int, default=8, help="for each plan")
    main(**vars(parser.parse_args()))
