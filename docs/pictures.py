"""Draw the manual's pictures: ./run python docs/pictures.py POLICY

POLICY is the file that `hydroenv train CylinderRotary` wrote.
"""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
from PIL import Image

from hydroenv.control.policy import Policy

DOCS = Path(__file__).parent
PAGES = {
    "cylinder": "CylinderJets",
    "channel": "ChannelCylinderJets",
    "cavity": "Cavity",
    "pinball": "Pinball",
    "step": "BackwardStep",
}


def save(frame: np.ndarray, path: Path) -> None:
    Image.fromarray(frame).quantize(method=Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def draw_flows() -> None:
    for page, name in PAGES.items():
        env = gym.make(f"hydroenv/{name}-v0", observation="velocity", render_mode="rgb_array")
        env.reset(seed=0)
        save(env.render(), DOCS / "flows" / f"{page}.png")


def draw_control(policy: Policy) -> None:
    """The wake before the policy acts, above the wake after 60 time units of it."""
    keywords = policy.keywords | {"mesh": "medium", "render_mode": "rgb_array"}
    sim = gym.make(policy.env_id, **keywords).unwrapped
    (observation, _), before = sim.reset(seed=0), sim.render()
    for _ in range(240):
        observation, *_ = sim.step(policy(observation))
    band = slice(len(before) * 3 // 10, len(before) * 7 // 10)
    gap = np.full_like(before[:6], 255)
    save(np.vstack([before[band], gap, sim.render()[band]]), DOCS / "control.png")


if __name__ == "__main__":
    draw_flows()
    draw_control(Policy.load(Path(sys.argv[1])))
