"""The pictures of the pages in docs/flows/, and those of the README and of docs/output.md."""

from functools import partial

import gymnasium as gym
import numpy as np

import hydroenv
from docs.pictures.canvas import DOCS, save
from hydroenv.flows.record import TaskRecord
from hydroenv.flows.registry import RECORDS
from hydroenv.wrappers import Plotter


def draw_flow(record: TaskRecord) -> None:
    """Draw the picture of a flow's page. Probes show only in two dimensions."""
    if record.make_flow().span:
        # A map of idle actuators would be one colour.
        keywords = {"render_options": {"gauges": False}}
    else:
        keywords = {"observation": "velocity"}
    env = gym.make(f"hydroenv/{record.id}", render_mode="rgb_array", **keywords)
    env.reset(seed=0)
    save(env.render(), f"flows/{record.page}")


def draw_control() -> None:
    """Draw the wake before and after 60 time units of the shipped policy, and that run's figure."""
    policy = hydroenv.load_policy("CylinderRotary")
    options = {"window": (-2, 15, -2.6, 2.6), "size": 850, "gauges": False}
    keywords = {"render_mode": "rgb_array", "render_options": options}
    sim = gym.make(policy.env_id, **policy.keywords | keywords).unwrapped
    env = Plotter(sim, size=1050)
    observation, _ = env.reset(seed=0)
    before = sim.render()
    for _ in range(240):
        observation, *_ = env.step(policy(observation))
    save(np.vstack([before, np.full_like(before[:6], 255), sim.render()]), "control")
    env.figure().savefig(DOCS / "figure.png")


# Of the ids that share a page, the last is drawn.
DRAWINGS = {f"flows/{record.page}": partial(draw_flow, record) for record in RECORDS}
DRAWINGS["control"] = draw_control
