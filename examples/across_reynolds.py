"""One policy for several Reynolds numbers, judged in one batch at those and between them."""

import argparse
import subprocess
from pathlib import Path

import gymnasium as gym
import numpy as np

import hydroenv

# Each episode draws its Reynolds number, and the policy observes it.
TRAINING = (
    "ChannelCylinderJets --observation control pressure reynolds"
    " --method ppo --num-envs 32 --rollout-steps 40"
)


def train(reynolds: list[float], steps: int) -> Path:
    """The folder of a new training."""
    flags = ["--steps", str(steps), "--reynolds", *map(str, reynolds)]
    command = ["hydroenv", "train", *TRAINING.split(), *flags]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return Path(printed.splitlines()[0].removeprefix("folder: "))


def main(folder: Path, reynolds: list[float], duration: float, mesh: str) -> np.ndarray:
    """The share of the drag that is saved at each, over the last half of the run."""
    policy = hydroenv.load_policy(folder)
    keywords = policy.keywords | {"reynolds": reynolds, "mesh": mesh, "max_episode_steps": -1}
    envs = gym.make_vec(policy.env_id, len(reynolds), **keywords)
    observations, _ = envs.reset(seed=1000, options={"reynolds": reynolds})
    drags = []
    for _ in range(round(duration / envs.action_interval)):
        observations, *_, info = envs.step(policy(observations))
        drags.append(info["mean"]["drag"])

    savings = 1 - np.mean(drags[len(drags) // 2 :], axis=0) / envs.baseline["drag"]
    for number, saving in zip(reynolds, savings, strict=True):
        unseen = " (not in its training)" * (number not in policy.keywords["reynolds"])
        print(f"Re {number:g}: {saving:.1%} saved{unseen}")
    return savings


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", type=Path, help="a training's folder; default: train one")
    parser.add_argument("--steps", type=int, default=256_000)
    parser.add_argument("--mesh", default="coarse", help="on which it is judged")
    arguments = parser.parse_args()
    folder = arguments.policy or train([100, 200, 300, 400], arguments.steps)
    main(folder, [100, 150, 200, 300, 350, 400], 100, arguments.mesh)
