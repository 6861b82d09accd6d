"""PPO across MPI ranks, in the manner of Spinning Up: a batch for each rank, and shared gradients.

./run mpiexec -n 2 python examples/train_with_mpi.py

Every rank starts from the same weights and applies the same mean gradient, so no weights are sent.
"""

import argparse

import gymnasium as gym
import numpy as np
import torch
from mpi4py import MPI
from torch import nn
from torch.nn.utils import parameters_to_vector

import hydroenv  # noqa: F401

WORLD = MPI.COMM_WORLD
GAMMA, LAMBDA, CLIP, EPOCHS, MINIBATCHES = 0.97, 0.95, 0.2, 10, 8


def mean_over_ranks(values: torch.Tensor) -> torch.Tensor:
    """Summed in one order on every rank, which an MPI reduction does not promise."""
    return torch.tensor(np.mean(WORLD.allgather(values.detach().numpy()), axis=0))


class Agent(nn.Module):
    def __init__(self, centre: torch.Tensor) -> None:
        super().__init__()
        self.centre, self.log_std = centre, nn.Parameter(torch.tensor(-1.2))
        self.actor, self.critic = (
            nn.Sequential(
                nn.Linear(len(centre), 64),
                nn.Tanh(),
                nn.Linear(64, 64),
                nn.Tanh(),
                nn.Linear(64, 1),
            )
            for _ in range(2)
        )
        for parameter in self.actor[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, observations: torch.Tensor
    ) -> tuple[torch.distributions.Normal, torch.Tensor]:
        seen = 3 * (observations - self.centre)  # The wake's velocities swing by about a third.
        policy = torch.distributions.Normal(self.actor(seen)[..., 0], self.log_std.exp())
        return policy, self.critic(seen)[..., 0]


@torch.no_grad()
def play(envs: gym.vector.VectorEnv, agent: Agent, steps: int) -> tuple[list, torch.Tensor]:
    """One episode of each environment: what PPO learns from, flattened, and the rewards."""
    (observation, _), rows = envs.reset(), []
    for _ in range(steps):
        policy, value = agent(seen := torch.tensor(observation))
        action = policy.sample()
        observation, reward, *_ = envs.step(action.numpy())
        rows.append((seen, action, policy.log_prob(action), value, torch.tensor(reward).float()))
    seen, actions, log_probs, values, rewards = map(torch.stack, zip(*rows, strict=True))

    # An episode is cut short, not ended, so the last state has its value.
    following = torch.cat([values[1:], agent(torch.tensor(observation))[1][None]])
    advantages = rewards + GAMMA * following - values
    for step in reversed(range(steps - 1)):
        advantages[step] += GAMMA * LAMBDA * advantages[step + 1]
    returns, centred = advantages + values, advantages - mean_over_ranks(advantages.mean())
    advantages = centred / mean_over_ranks(centred.square().mean()).sqrt()
    return [part.flatten(0, 1) for part in (seen, actions, log_probs, advantages, returns)], rewards


def learn(agent: Agent, optimiser: torch.optim.Optimizer, experience: list) -> None:
    for _ in range(EPOCHS):
        for some in torch.randperm(len(experience[0])).tensor_split(MINIBATCHES):
            seen, actions, log_probs, advantages, returns = (part[some] for part in experience)
            policy, values = agent(seen)
            ratio = (policy.log_prob(actions) - log_probs).exp()
            gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
            optimiser.zero_grad()
            ((values - returns).square() - gain).mean().backward()
            gradients = [parameter.grad for parameter in agent.parameters()]
            nn.utils.vector_to_parameters(
                mean_over_ranks(parameters_to_vector(gradients)), gradients
            )
            optimiser.step()


def main(updates: int, num_envs: int, steps: int) -> None:
    torch.set_num_threads(1)
    envs = gym.make_vec(
        "hydroenv/CylinderRotary-v0",
        num_envs=num_envs,
        max_episode_steps=-1,
        observation=["control", "velocity"],
        precision="single",
    )
    observations, _ = envs.reset(seed=WORLD.rank * num_envs)
    torch.manual_seed(0)
    agent = Agent(centre=mean_over_ranks(torch.tensor(observations).mean(dim=0)))
    torch.manual_seed(1 + WORLD.rank)
    optimiser = torch.optim.Adam(agent.parameters(), lr=5e-4)

    for update in range(1, updates + 1):
        experience, rewards = play(envs, agent, steps)
        learn(agent, optimiser, experience)
        weights = WORLD.allgather(parameters_to_vector(agent.parameters()).detach().numpy())
        by_rank = np.round(WORLD.allgather(rewards.mean().item()), 4)
        if WORLD.rank == 0:
            gap = np.ptp(weights, axis=0).max()
            print(f"update {update}: mean rewards {by_rank}; weights differ by {gap:g}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=15)
    parser.add_argument("--num-envs", type=int, default=16, help="on each rank")
    parser.add_argument("--steps", type=int, default=120, help="in an episode")
    main(**vars(parser.parse_args()))
