"""Draw the manual's pictures: ./run python docs/pictures.py [PAGE ...]

With the names of some pages in docs/flows/, it draws only their pictures.
"""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

import hydroenv
from hydroenv.flows.record import TaskRecord
from hydroenv.flows.registry import RECORDS
from hydroenv.wrappers import Plotter

DOCS = Path(__file__).parent


def save(frame: np.ndarray, path: Path) -> None:
    Image.fromarray(frame).quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=10).save(
        path, optimize=True
    )


def draw_flow(record: TaskRecord) -> None:
    """Draw the picture of a flow's page. Probes show only in two dimensions."""
    if record.make_flow().span:
        # A map of idle actuators would be one colour.
        keywords = {"render_options": {"gauges": False}}
    else:
        keywords = {"observation": "velocity"}
    env = gym.make(f"hydroenv/{record.id}", render_mode="rgb_array", **keywords)
    env.reset(seed=0)
    save(env.render(), DOCS / "flows" / f"{record.page}.png")


def draw_control() -> None:
    """The wake before and after 60 time units of the shipped policy, and that run's figure."""
    policy = hydroenv.load_policy("CylinderRotary")
    options = {"window": (-2, 15, -2.6, 2.6), "size": 850, "gauges": False}
    keywords = {"render_mode": "rgb_array", "render_options": options}
    sim = gym.make(policy.env_id, **policy.keywords | keywords).unwrapped
    env = Plotter(sim, size=1050)
    (observation, _), before = env.reset(seed=0), sim.render()
    for _ in range(240):
        observation, *_ = env.step(policy(observation))
    save(np.vstack([before, np.full_like(before[:6], 255), sim.render()]), DOCS / "control.png")
    env.figure().savefig(DOCS / "figure.png")


if __name__ == "__main__":
    last_record_by_page = {record.page: record for record in RECORDS}
    pages = sys.argv[1:]
    for page in pages or last_record_by_page:
        draw_flow(last_record_by_page[page])
    if not pages:
        draw_control()
