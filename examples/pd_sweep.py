"""PD control of a cylinder's lift by spinning it, with a grid of gains tried in one batch."""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np
from matplotlib.figure import Figure

import hydroenv

KP, KD = np.linspace(0, 1, 5), np.linspace(-0.4, 0.4, 5)


def main(duration: float, plot: Path, kp: np.ndarray = KP, kd: np.ndarray = KD) -> float:
    """The least RMS of the lift over the last half of a run, as a share of the uncontrolled one."""
    gains = np.array([(0, 0)] + [(p, d) for p in kp for d in kd])
    envs = gym.make_vec(
        "hydroenv/CylinderRotary-v0",
        num_envs=len(gains),
        action_interval=0.1,
        max_episode_steps=-1,
        precision="single",
    )
    controller = hydroenv.PDController(envs, *gains.T, sensor="lift", filter_time=0.3)
    observations, _ = envs.reset(seed=[0] * len(gains))
    lifts = []
    for _ in range(round(duration / envs.action_interval)):
        observations, *_, info = envs.step(controller(observations))
        lifts.append(info["lift"])
    rms = np.sqrt(np.mean(np.square(lifts[len(lifts) // 2 :]), axis=0))
    best = rms.argmin()

    figure = Figure(figsize=(11, 4), layout="constrained")
    sweep, run = figure.subplots(1, 2, width_ratios=[1, 2])
    cells = sweep.pcolormesh(kd, kp, rms[1:].reshape(len(kp), -1), vmax=2 * rms[0])
    figure.colorbar(cells, label="RMS of the lift")
    sweep.set(xlabel="kd", ylabel="kp")
    times = envs.action_interval * np.arange(1, len(lifts) + 1)
    run.plot(times, np.array(lifts)[:, [0, best]], label=["no control", "best gains"])
    run.set(xlabel="time", ylabel="lift")
    run.legend()
    figure.savefig(plot)
    print(
        f"kp {gains[best, 0]:g}, kd {gains[best, 1]:g}: lift RMS {rms[best]:.3f}, from {rms[0]:.3f}"
    )
    return rms[best] / rms[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--duration", type=float, default=80)
    parser.add_argument("--plot", type=Path, default=Path("pd_sweep.png"))
    main(**vars(parser.parse_args()))
