"""Model-predictive control with no gradient: a batch tries many plans from the present state."""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
from drag_plot import report
from scipy.ndimage import gaussian_filter1d
from tqdm import trange

import hydroenv  # noqa: F401

ID, COST = "hydroenv/CylinderRotary-v0", {"drag": 1.0, "power": 1.0}
SPREAD, SMOOTHNESS = 0.3, 3  # Of the changes that are tried; the latter in actions.
FOLLOWED = 4  # Actions, before the next plan.


def main(duration: float, horizon: int, samples: int, plot: Path) -> float:
    """Follow the best plan for a while, and look for a better one near what is left of it."""
    sim = gym.make(ID, cost=COST).unwrapped
    # With a limit on its episodes, the planner would reset itself in the middle of a plan.
    planner = gym.make_vec(ID, samples, cost=COST, precision="single", max_episode_steps=-1)
    sim.reset(seed=0)

    def totals(plans: np.ndarray) -> np.ndarray:
        planner.set_state(sim.get_state())  # One state serves for the whole batch.
        return sum(planner.step(actions)[1] for actions in plans)

    rng, plan, infos = np.random.default_rng(0), np.zeros(horizon), []
    for _ in trange(round(duration / (FOLLOWED * sim.action_interval)), desc="Planning"):
        noise = rng.normal(scale=SPREAD, size=(horizon, samples // 2))
        changes = gaussian_filter1d(noise, SMOOTHNESS, axis=0)
        # Opposite pairs give each change's slope. Then the batch tries steps down the slopes.
        ahead, behind = np.split(totals(plan[:, None] + np.hstack([changes, -changes])), 2)
        downhill = changes @ (ahead - behind)
        plans = plan[:, None] + np.outer(
            downhill / np.abs(downhill).max(), np.linspace(0, 0.4, samples)
        )
        plan = plans[:, totals(plans).argmax()].clip(-1, 1)
        infos += [sim.step(action)[4] for action in plan[:FOLLOWED]]
        plan = np.pad(plan[FOLLOWED:], (0, FOLLOWED))
    return report(infos, sim.baseline["drag"], plot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=40)
    parser.add_argument("--horizon", type=int, default=40, help="in actions of 0.25")
    parser.add_argument("--samples", type=int, default=16, help="an even number")
    parser.add_argument("--plot", type=Path, default=Path("sampling_mpc.png"))
    main(**vars(parser.parse_args()))
