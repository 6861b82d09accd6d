"""Model-predictive control of a cylinder's drag, with the compiled engine's adjoint."""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
from drag_plot import report
from scipy.optimize import minimize
from tqdm import trange

import hydroenv  # noqa: F401

SMOOTHING = 0.02  # The weight of the squared changes of the action, which keeps plans gentle.


def main(duration: float, horizon: int, iterations: int, plot: Path) -> float:
    """Plan `horizon` actions ahead, follow the first half of the plan, and plan again."""
    sim = gym.make("hydroenv/CylinderRotary-v0", lift_weight=0, control_weight=0.01).unwrapped
    sim.reset(seed=0)

    def loss(plan: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient = sim.gradient(plan)
        changes = np.diff(plan, prepend=plan[0], append=plan[-1])
        return SMOOTHING * changes @ changes - total, -2 * SMOOTHING * np.diff(changes) - gradient

    plan, followed, infos = np.zeros(horizon), horizon // 2, []
    options = {"maxiter": iterations, "maxfun": iterations}
    for _ in trange(round(duration / (followed * sim.action_interval)), desc="Planning"):
        plan = minimize(loss, plan, jac=True, bounds=[(-1, 1)] * horizon, options=options).x
        infos += [sim.step(action)[4] for action in plan[:followed]]
        plan = np.append(plan[followed:], np.zeros(followed))
    return report(infos, sim.baseline["drag"], plot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=60)
    parser.add_argument("--horizon", type=int, default=48, help="in actions of 0.25")
    parser.add_argument("--iterations", type=int, default=5, help="for each plan")
    parser.add_argument("--plot", type=Path, default=Path("receding_horizon.png"))
    main(**vars(parser.parse_args()))
