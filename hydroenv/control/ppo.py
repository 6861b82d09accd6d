"""Training a policy with Stable-Baselines3's PPO on the native batch, in a way that resumes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import ceil, log
from pathlib import Path
from typing import Any

import numpy as np

from hydroenv.control.hyperparameters import Hyperparameters
from hydroenv.control.policy import Policy
from hydroenv.control.rollout import quantity_names
from hydroenv.envs.base import batch_of, save_with
from hydroenv.envs.vector import episodes_of
from hydroenv.runtime import hdf5
from hydroenv.runtime.pickling import name_of
from hydroenv.sb3 import make_vec_env
from hydroenv.wrappers import AgentsAsEnvs

import torch  # isort: skip
from stable_baselines3 import PPO  # isort: skip
from stable_baselines3.common.logger import Logger  # isort: skip
from stable_baselines3.common.utils import set_random_seed  # isort: skip
from stable_baselines3.common.vec_env import VecNormalize  # isort: skip

_MOMENTS = ("step", "exp_avg", "exp_avg_sq")  # Adam's state for each parameter.


class _ResumablePPO(PPO):
    """It shows what one rollout hands on to the next."""

    def begin(self, observations: Any) -> None:
        self._last_obs, self._last_episode_starts = observations, np.ones(len(observations), bool)

    def carried_over(self) -> dict[str, Any]:
        return {"last_observations": self._last_obs, "episode_starts": self._last_episode_starts}


class Training:
    """Each update depends only on the seed and on what `save` keeps. So a training that is
    resumed gives the bits of an unbroken one. A flow's agents share one policy.

    Attributes:
        history: The batch's mean objective at each of its steps so far.
        objective: That quantity's name.
    """

    def __init__(
        self, env_id: str, keywords: Mapping[str, Any], tuning: Hyperparameters, seed: int
    ) -> None:
        self._env_id, self._keywords, self._tuning, self._seed = env_id, keywords, tuning, seed
        self.history: tuple[float, ...] = ()
        batch = make_vec_env(
            env_id,
            tuning.num_envs,
            max_episode_steps=tuning.episode_steps,
            env_kwargs=keywords,
            wrappers=[lambda envs: AgentsAsEnvs(envs) if _has_agents(envs) else envs],
        )
        self._sim = batch.get_attr("unwrapped")[0]
        self._env = VecNormalize(batch, gamma=tuning.discount)
        with _one_thread():
            self._model = _ResumablePPO(
                "MlpPolicy",
                self._env,
                n_steps=tuning.rollout_steps,
                batch_size=tuning.minibatch,
                n_epochs=tuning.epochs,
                gamma=tuning.discount,
                learning_rate=lambda _: self._learning_rate,
                policy_kwargs={"log_std_init": log(tuning.exploration)},
                seed=seed,
                device="cpu",
            )
        self._model.set_logger(Logger(None, []))
        self._model.begin(self._env.reset())
        has_own_cost = batch_of(self._sim).settings.has_own_cost
        self.objective = "cost" if has_own_cost else quantity_names(self._sim.baseline)[0]

    @property
    def updates(self) -> range:
        """Those that are still to be made."""
        tuning = self._tuning
        total = ceil(tuning.steps / tuning.rollout_steps / tuning.num_envs)
        return range(len(self.history) // tuning.rollout_steps, total)

    def update(self, on_step: Callable[[], object]) -> None:
        """Gather one rollout, and learn from it."""
        means = []

        def record(variables: dict[str, Any], _: object) -> bool:
            if self.objective == "cost":
                values = self._sim.baseline["cost"] - self._env.get_original_reward()
            else:
                values = [np.sum(info["mean"][self.objective]) for info in variables["infos"]]
            means.append(np.mean(values))
            on_step()
            return True

        # Every generator starts afresh, and so need not be saved.
        rng = np.random.default_rng([self._seed, self.updates.start])
        episodes_of(self._sim).rngs = rng.spawn(self._tuning.num_envs)
        with _one_thread():
            set_random_seed(int(rng.integers(2**32)))
            self._model.learn(1, record, reset_num_timesteps=False)
        self.history += tuple(means)

    def policy(self) -> Policy:
        """The mean action of the model's policy."""
        network, statistics = self._model.policy, self._statistics["observations"]
        sensors = batch_of(self._sim).simulations.first.sensors
        return Policy(
            env_id=self._env_id,
            keywords={k: name_of(v) if callable(v) else v for k, v in self._keywords.items()},
            mean=statistics.mean,
            scale=np.sqrt(statistics.var + self._env.epsilon),
            clip=self._env.clip_obs,
            layers=[
                (module.weight.numpy(force=True), module.bias.numpy(force=True))
                for module in [*network.mlp_extractor.policy_net, network.action_net]
                if isinstance(module, torch.nn.Linear)
            ],
            windows=sensors.windows if _has_agents(self._sim) else None,
        )

    def save(self, path: Path) -> None:
        """A checkpoint of the batch, with the learner beside it."""
        arrays = self._arrays() | {"history": self.history}
        save_with(self._sim, path, {f"training/{name}": values for name, values in arrays.items()})

    def load(self, path: Path) -> None:
        self._sim.reset(options={"start": path})
        with hdf5.reading(path, "training") as file:
            for name, values in self._arrays().items():
                values[...] = hdf5.array(file, f"training/{name}", values.shape, values.dtype)
            most = self.updates.stop * self._tuning.rollout_steps
            length = min(len(hdf5.dataset(file, "training/history")), most)
            history = hdf5.array(file, "training/history", (length,), float)
            self.history = tuple(history)

    @property
    def _learning_rate(self) -> float:
        """It falls to a twentieth in the second half, which lets the policy settle."""
        return self._tuning.learning_rate * min(1, 0.05 + 2 * len(self.updates) / self.updates.stop)

    @property
    def _statistics(self) -> dict[str, Any]:
        return {"observations": self._env.obs_rms, "returns": self._env.ret_rms}

    def _arrays(self) -> dict[str, np.ndarray]:
        """All that the learner remembers, as views that `load` can write to."""
        model: Any = self._model
        arrays = {
            **model.carried_over(),
            "elapsed": episodes_of(self._sim).elapsed,
            "discounted_returns": self._env.returns,
        }
        for name, statistics in self._statistics.items():
            for part in ("mean", "var", "count"):
                setattr(statistics, part, np.asarray(getattr(statistics, part)))
                arrays[f"{name}/{part}"] = getattr(statistics, part)
        for name, parameter in model.policy.named_parameters():
            moments = model.policy.optimizer.state[parameter]
            for part in _MOMENTS:
                zero = torch.zeros(() if part == "step" else parameter.shape)
                arrays[f"{name}/{part}"] = moments.setdefault(part, zero).numpy()
            arrays[f"{name}/value"] = parameter.detach().numpy()
        return arrays


def _has_agents(env: Any) -> bool:
    return batch_of(env).settings.flow.agents is not None


@contextmanager
def _one_thread() -> Iterator[None]:
    """The network is too small to gain from more."""
    callers_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(callers_threads)
