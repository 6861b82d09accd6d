"""The turbulent channel, with and without control."""

from functools import cache

import gymnasium as gym
import numpy as np

from hydroenv.evaluation.candidate import classical_for
from verification.check import Check

CHANNEL = "hydroenv/TurbulentChannel-v1"
RUN_IN, JUDGED = 100, 1000  # In time units.
MOSER = {10.41: 8.774, 30.02: 13.870}  # U+ at y+, for Re_tau 178.


def turbulent_channel(mesh: str) -> list[Check]:
    """`TurbulentChannel` over 1,000 time units (Moser, Kim and Mansour 1999)"""
    frictions, heights, profile = _channel(mesh, controlled=False)
    speed = np.sqrt(frictions.mean() / 2)
    quietest = np.sqrt(frictions.reshape(10, -1).mean(axis=1).min() / 2)
    return [
        Check("Re_τ", 2800 * speed, 180, 0.05),
        # The laminar flow's is half of it.
        Check("Re_τ in the quietest tenth", 2800 * quietest, 180, 0.25),
        *(
            Check(f"U⁺ at y⁺ {y}", np.interp(y, 2800 * speed * heights, profile / speed), u, 0.05)
            for y, u in MOSER.items()
        ),
    ]


def opposition_control(mesh: str) -> list[Check]:
    """The same under opposition control; in large boxes it saves 23 to 25 %"""
    before, after = (_channel(mesh, controlled)[0].mean() for controlled in (False, True))
    return [Check("share of the friction saved", 1 - after / before, 0.26, 0.06, absolute=True)]


@cache
def _channel(mesh: str, controlled: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The friction in each action, and the mean u at some heights."""
    # The friction alone is checked, and measuring the power would take five times as many steps.
    envs = gym.make_vec(
        CHANNEL, 1, mesh=mesh, precision="single", power_weight=0, max_episode_steps=-1
    )
    controller = classical_for(CHANNEL, None).make(envs)
    per_unit = round(1 / envs.action_interval)
    heights = np.linspace(0, 0.2, 81)
    grid = np.meshgrid(np.arange(32) * 2.67 / 32, heights, (np.arange(32) + 0.5) / 20)
    points = np.stack(grid, axis=-1).reshape(-1, 3)  # Height by height.
    (observations, _), frictions, total = envs.reset(seed=0), [], 0
    for step in range(-RUN_IN * per_unit, JUDGED * per_unit):
        observations, *_, info = envs.step(controlled * controller(observations))
        if info["solver_failed"].any():
            raise SystemExit("A step failed.")
        frictions += [info["mean"]["friction"][0]] * (step >= 0)
        if step >= 0 and step % per_unit == 0:
            total += envs.field("velocity", points)[0, :, 0]
    return np.array(frictions), heights, np.reshape(total, (len(heights), -1)).mean(axis=1) / JUDGED
