"""Other people's libraries, each on a short job."""

import gymnasium as gym
import minari
import numpy as np
import pytest
import supersuit
import torch
from numpy.testing import assert_allclose, assert_equal
from skrl.agents.torch.ppo import PPO, PPO_CFG
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.models.torch import DeterministicMixin, GaussianMixin, Model
from skrl.trainers.torch import SequentialTrainer
from torchrl.envs import FrameSkipTransform, GymEnv, GymWrapper, PettingZooWrapper, TransformedEnv

import hydroenv
from hydroenv.wrappers import AgentsAsEnvs

CYLINDER = "hydroenv/CylinderRotary-v0"
CONVECTION = "hydroenv/RayleighBenard-v0"


def ends(rollout):
    return rollout["next", "truncated"].squeeze(-1).int().tolist()


def test_torchrls_gym_env_takes_an_id_and_skips_frames():
    rollout = GymEnv(CYLINDER, frame_skip=2, max_episode_steps=6).rollout(10)
    assert ends(rollout) == [0, 0, 1] and rollout["observation"].shape == (3, 2)


def test_torchrls_gym_wrapper_takes_a_batch():
    envs = gym.make_vec(CYLINDER, 2, max_episode_steps=3, autoreset_mode="Disabled")
    rollout = GymWrapper(envs).rollout(7, break_when_any_done=False)
    assert ends(rollout) == [[0, 0, 1, 0, 0, 1, 0]] * 2 and rollout["next", "reward"].all()


def test_torchrls_pettingzoo_wrapper_takes_the_agents():
    agents = hydroenv.pettingzoo.parallel_env(CONVECTION, max_episode_steps=2)
    rollout = PettingZooWrapper(agents, categorical_actions=False).rollout(5)
    means = rollout["next", "actuator", "info", "mean_nusselt"]
    assert means.shape == (2, 12) and (means > 3).all()


def test_torchrls_frame_skip_stops_at_an_episodes_end():
    def rollout(env, steps):
        env.set_seed(0)
        action = torch.full((2, 1), 0.5)

        def policy(tensordict):
            return tensordict.set("action", action)

        return env.rollout(steps, policy, break_when_any_done=False)

    plain, skipping = (
        hydroenv.torchrl.make_env(CYLINDER, 2, max_episode_steps=3) for _ in range(2)
    )
    each = rollout(plain, 3)
    skipped = rollout(TransformedEnv(skipping, FrameSkipTransform(2)), 3)
    assert ends(skipped) == [[0, 1, 0]] * 2
    assert_allclose(skipped["next", "reward"][:, :2].sum(1), each["next", "reward"].sum(1), 1e-5)
    assert torch.equal(skipped["next", "observation"][:, 1], each["next", "observation"][:, 2])


def test_supersuit_skips_the_agents_frames():
    agents = hydroenv.pettingzoo.parallel_env(CONVECTION, max_episode_steps=3)
    env = supersuit.frame_skip_v0(agents, 2)
    env.reset(seed=0)
    times = []
    while env.agents:
        *_, infos = env.step(dict.fromkeys(env.agents, np.zeros(1, np.float32)))
        times.append(infos["actuator_0"]["time"])
    assert times == [2, 3]


class Actor(GaussianMixin, Model):
    def __init__(self, env):
        Model.__init__(self, observation_space=env.observation_space, action_space=env.action_space)
        GaussianMixin.__init__(self)
        self.layer = torch.nn.Linear(self.num_observations, 1)
        self.log_std = torch.nn.Parameter(torch.tensor([-1.0]))

    def compute(self, inputs, role):
        return self.layer(inputs["observations"]), {"log_std": self.log_std}


class Critic(DeterministicMixin, Model):
    def __init__(self, env):
        Model.__init__(self, observation_space=env.observation_space, action_space=env.action_space)
        DeterministicMixin.__init__(self)
        self.layer = torch.nn.Linear(self.num_observations, 1)

    def compute(self, inputs, role):
        return self.layer(inputs["observations"]), {}


def test_skrl_trains_one_policy_for_all_agents(in_empty_folder):
    env = wrap_env(AgentsAsEnvs(gym.make_vec(CONVECTION, 2, max_episode_steps=3)))
    models = {"policy": Actor(env), "value": Critic(env)}
    before = models["policy"].layer.weight.detach().clone()
    settings = PPO_CFG(rollouts=4, learning_epochs=1, mini_batches=1)
    settings.experiment.write_interval = settings.experiment.checkpoint_interval = 0
    agent = PPO(
        models=models,
        memory=RandomMemory(memory_size=4, num_envs=env.num_envs),
        cfg=settings,
        observation_space=env.observation_space,
        action_space=env.action_space,
    )
    SequentialTrainer(env=env, agents=agent, cfg={"timesteps": 8, "headless": True}).train()
    assert env.num_envs == 24 and not torch.equal(models["policy"].layer.weight, before)


@pytest.mark.filterwarnings("ignore::UserWarning:minari")
def test_minari_collects_an_episode_and_recovers_its_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    keywords = {
        "observation": "velocity",
        "probes": np.array([[2, 0.0]]),
        "reynolds": np.int64(100),
    }
    collector = minari.DataCollector(gym.make(CYLINDER, max_episode_steps=3, **keywords))
    collector.reset(seed=4)
    for action in np.array([[0.5], [-0.5], [0.1]], np.float32):
        collector.step(action)
    dataset = collector.create_dataset("hydroenv/test-v0")
    env = dataset.recover_environment()
    env.reset(seed=4)
    assert_equal([env.step(action)[1] for action in dataset[0].actions], dataset[0].rewards)


@pytest.mark.parametrize(("given", "limit"), [(None, 160), (-1, None), (5, 5)])
def test_an_episodes_limit_means_the_same_in_a_batch(given, limit):
    env = gym.make(CYLINDER, max_episode_steps=given)
    envs = gym.make_vec(CYLINDER, 2, max_episode_steps=given)
    assert env.spec.max_episode_steps == limit == envs.spec.max_episode_steps
    assert gym.make_vec(envs.spec).spec.max_episode_steps == limit


def test_a_reward_wrapper_goes_around_the_agents_and_is_refused_under_them():
    def rewards(envs):
        envs.reset(seed=0)
        return envs.step(np.zeros((24, 1)))[1]

    def scaled(envs):
        return gym.wrappers.vector.TransformReward(envs, lambda reward: 100 * reward)

    plain = rewards(AgentsAsEnvs(gym.make_vec(CONVECTION, 2)))
    assert_allclose(rewards(scaled(AgentsAsEnvs(gym.make_vec(CONVECTION, 2)))), 100 * plain)
    with pytest.raises(hydroenv.InputError, match="around AgentsAsEnvs"):
        rewards(AgentsAsEnvs(scaled(gym.make_vec(CONVECTION, 2))))


def test_the_torch_engine_keeps_its_digits_and_the_callers_setting(small):
    """Only some processors have the short products, so the setting is also read within a step."""
    within = []

    def cost(quantities):
        within.append(torch.backends.cuda.matmul.fp32_precision)
        return quantities["drag"]

    env = small(engine="torch", precision="single", cost=cost)
    env.reset(seed=0)
    exact = env.step([0.5])[1]
    env.reset(seed=0)
    torch.set_float32_matmul_precision("medium")
    try:
        assert env.step([0.5])[1] == exact and within[-1] == "ieee"
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")
