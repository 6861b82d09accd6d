"""Cancel the noise that a step amplifies, by feed-forward from probes ahead of the jet.

Feedback from behind the step comes too late. But a disturbance passes the probes first, so LQG on
the linear model, which knows the flow's noise, is a feed-forward filter.
"""

import argparse

import gymnasium as gym
import numpy as np

import hydroenv

AHEAD = {"observation": "velocity", "probes": [(-0.6, 0.25), (-0.6, 0.1)]}


def main(actions: int, **keywords: object) -> np.ndarray:
    """The mean energy without control and with it, under the same noise."""
    model = hydroenv.linear_model("BackwardStep-v1", **AHEAD, **keywords)
    # The jet hardly acts back on these probes, so a strong controller cannot become unstable.
    controller = model.lqg(action_weight=1e-4)

    settings = {"spin_up": False, "precision": "single", "max_episode_steps": -1}
    envs = gym.make_vec(controller.env_id, 2, **controller.keywords | settings)
    observations, _ = envs.reset(seed=[1, 1])
    energies = []
    for _ in range(actions):
        observations, *_, info = envs.step([[0], controller(observations[1])])
        energies.append(info["mean"]["energy"])
    means = np.mean(energies[actions // 2 :], axis=0)
    print(f"The mean energy falls from {means[0]:.3g} to {means[1]:.3g}.")
    return means


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--actions", type=int, default=500, help="in the run")
    main(**vars(parser.parse_args()))
