"""Hold an unstable steady flow with LQG: from its modes, through a reduced model, to the loop."""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

import hydroenv

SEED_SIZE = 1e-7  # The peak speed of the eddies from which the instability grows.
SWITCH_ON_SIZE = 1e-4  # The controller starts when the perturbation's L2 norm has reached this.


def main(name: str, plot: Path, duration: float | None = None) -> float:
    """The size of the perturbation at the end, as a share of that when control began."""
    model = hydroenv.linear_model(name)
    modes = model.unstable_modes()
    if not modes:
        raise SystemExit(f"{name} is stable.")
    print("unstable modes:", ", ".join(f"{mode.eigenvalue:.3f}" for mode in modes))
    reduced = model.reduce()
    print(f"{reduced.nstates} states of {model.A.shape[0]} leave an error of {reduced.error:.1e}.")
    controller = model.lqg()

    sim = gym.make(model.env_id, spin_up=False, quantities="energy").unwrapped
    observation, info = sim.reset(seed=0, options={"perturbation": SEED_SIZE})
    sizes = [np.sqrt(2 * info["energy"])]
    while sizes[-1] < SWITCH_ON_SIZE:
        observation, *_, info = sim.step(np.zeros(sim.action_space.shape))
        sizes.append(np.sqrt(2 * info["energy"]))
    waiting = len(sizes) - 1

    steps = round((duration or 30 / modes[0].eigenvalue.real) / sim.action_interval)
    actions = []
    for _ in range(steps):
        actions.append(controller(observation))
        observation, *_, info = sim.step(actions[-1])
        sizes.append(np.sqrt(2 * abs(info["energy"])))

    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": "time", "ylabel": "distance from the steady flow"})
    axes.semilogy(sim.action_interval * np.arange(len(sizes)), sizes)
    axes.axvline(sim.action_interval * waiting, color="0.6")
    figure.savefig(plot)
    first = sizes[waiting]
    last = max(sizes[-steps // 20 :])
    print(f"The perturbation falls from {first:.2g} to {last:.2g}, by {first / last:,.0f} times.")
    print(f"The largest action is {np.abs(actions).max():.2g} of the limit.")
    return last / first


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="CylinderRotary", help="such as Cavity")
    parser.add_argument("--duration", type=float, help="of control; default: 30 growth times")
    parser.add_argument("--plot", type=Path, default=Path("lqg.png"))
    main(**vars(parser.parse_args()))
