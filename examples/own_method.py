"""Compare a method of your own with the shipped baselines, and write a table and a figure.

The method is the cross-entropy method on a linear filter of the sensors. Stop the program whenever
you like: it goes on where it was.
"""

from pathlib import Path

import numpy as np

import hydroenv

RATES = np.array([[0.5], [0.2], [0.05]])  # Of three low-pass filters, for each action.


class LinearFilter:
    """Acts on the differences between the sensors and their running means."""

    def __init__(self, gains):
        self.gains = gains  # [..., actuator, filter, sensor]
        self.means = None

    def __call__(self, observation):
        sensors = observation[..., None, :]
        self.means = sensors if self.means is None else self.means
        self.means = self.means + RATES * (sensors - self.means)
        return np.einsum("...afs,...fs->...a", self.gains, sensors - self.means).clip(-1, 1)


def cross_entropy(make_envs, steps, seed, report):
    """Try 16 filters side by side from one start, and move towards the best four."""
    rng = np.random.default_rng(seed)
    envs = make_envs(16)
    episode_steps = envs.spec.max_episode_steps
    shape = (*envs.single_action_space.shape, len(RATES), *envs.single_observation_space.shape)
    mean = np.zeros(shape)
    spread = np.full(shape, 0.3)
    for generation in range(steps // (envs.num_envs * episode_steps)):
        candidates = LinearFilter(rng.normal(mean, spread, (envs.num_envs, *shape)))
        observations, _ = envs.reset(seed=[int(rng.integers(2**31))] * envs.num_envs)
        returns = np.zeros(envs.num_envs)
        for _ in range(episode_steps):
            observations, rewards, *_ = envs.step(candidates(observations))
            returns += rewards
        best = candidates.gains[np.argsort(returns)[-4:]]
        spread = 0.7 * spread + 0.3 * np.sqrt(np.mean((best - mean) ** 2, axis=0))
        mean = best.mean(axis=0)
        if generation % 4 == 0:
            report(LinearFilter(mean))
    return LinearFilter(mean)


def main(seeds: int = 5, steps: int | None = None, output: str = "studies/own-method") -> None:
    study = hydroenv.study("CylinderRotary", [cross_entropy], seeds, output, steps=steps)
    print(study)
    study.to_latex(Path(output, "table.tex"))
    study.plot(Path(output, "figure.pdf"))
    print(f"The table and the figure are in {output}.")


if __name__ == "__main__":
    main()
