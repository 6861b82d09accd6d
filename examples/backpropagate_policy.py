"""Train a policy by backpropagation through the flow, in short windows."""

import argparse
from pathlib import Path

import gymnasium as gym
import torch
from drag_plot import report
from tqdm import trange

from hydroenv.torch import DifferentiableFlow

ID, SENSORS = "hydroenv/CylinderRotary-v0", ["control", "velocity"]
WINDOWS_PER_EPISODE = 5


def main(updates: int, window: int, duration: float, plot: Path) -> float:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    envs = gym.make_vec(ID, num_envs=4, observation=SENSORS)
    observations, _ = envs.reset(seed=0)
    centre = torch.tensor(observations.mean(axis=0))
    layer = torch.nn.Linear(len(centre), 1, dtype=torch.float64)
    torch.nn.init.zeros_(layer.weight)
    torch.nn.init.zeros_(layer.bias)

    def policy(observation: torch.Tensor) -> torch.Tensor:
        return torch.tanh(layer(observation.double() - centre))

    optimiser = torch.optim.Adam(layer.parameters(), lr=0.03, betas=(0.7, 0.95))
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.1, updates)
    for update in (bar := trange(updates, desc="Training")):
        if update % WINDOWS_PER_EPISODE == 0:
            envs.reset()
            flow = DifferentiableFlow(envs)
        rewards = [flow.step(policy(flow.observation))[1] for _ in range(window)]
        mean_reward = torch.stack(rewards).mean()
        optimiser.zero_grad()
        (-mean_reward).backward()
        optimiser.step()
        schedule.step()
        flow.detach()
        bar.set_postfix(reward=mean_reward.item())

    sim = gym.make(ID, observation=SENSORS).unwrapped
    (observation, _), infos = sim.reset(seed=100), []
    for _ in range(round(duration / sim.action_interval)):
        observation, *_, info = sim.step(policy(torch.tensor(observation)).detach().numpy())
        infos.append(info)
    return report(infos, sim.baseline["drag"], plot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=30)
    parser.add_argument("--window", type=int, default=32, help="actions in each update")
    parser.add_argument("--duration", type=float, default=100, help="of the final run")
    parser.add_argument("--plot", type=Path, default=Path("backpropagate_policy.png"))
    main(**vars(parser.parse_args()))
