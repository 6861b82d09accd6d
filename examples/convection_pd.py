"""The classical control of convection: each heater answers the flow at mid-height above it."""

import argparse
from itertools import product

import gymnasium as gym
import numpy as np

import hydroenv

HEATERS, WIDTH = 12, np.pi
ABOVE = [((i + 0.5) * WIDTH / HEATERS, 0.5) for i in range(HEATERS)]
OBSERVED = {"T": "temperature", "v": "velocity"}


def main(
    sensor: str, kp: list[float], kd: list[float], starts: int, mesh: str = "coarse"
) -> tuple[float, float]:
    """The Nusselt number without control, and the lowest of any gains, over an episode's last half.

    Each pair of gains meets the same starts.
    """
    gains = np.array(list(product(kp, kd)))
    keywords = {"observation": OBSERVED[sensor], "probes": ABOVE, "mesh": mesh}
    envs = gym.make_vec(
        "hydroenv/RayleighBenard-v0", len(gains) * starts, precision="single", **keywords
    )
    # The heaters are balanced, so the setpoint drops out; but it must not saturate them first.
    each = gains.repeat(starts, axis=0).T[..., None].repeat(HEATERS, axis=-1)
    pd = hydroenv.PDController(envs, *each, sensor=sensor, setpoint=0.5 * (sensor == "T"))
    observations, _ = envs.reset(seed=list(range(1000, 1000 + starts)) * len(gains))
    history = []
    for _ in range(envs.spec.max_episode_steps):
        observations, *_, info = envs.step(pd(observations))
        history.append(info["mean"]["nusselt"].reshape(-1, starts).mean(axis=1))

    nusselt = np.mean(history[len(history) // 2 :], axis=0)
    uncontrolled = envs.baseline["nusselt"].mean()  # Each start has that of its own rolls.
    print(f"without control: Nu {uncontrolled:.3f}")
    for (p, d), value in zip(gains, nusselt, strict=True):
        print(f"kp {p:g}, kd {d:g}: Nu {value:.3f}")
    return uncontrolled, nusselt.min()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sensor", choices=OBSERVED, default="v")
    parser.add_argument("--kp", type=float, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--kd", type=float, nargs="+", default=[0, 2])
    parser.add_argument("--starts", type=int, default=8)
    parser.add_argument("--mesh", default="coarse")
    main(**vars(parser.parse_args()))
