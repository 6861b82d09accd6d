"""Training a policy with Stable-Baselines3's PPO on the native batch, in a way that resumes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from math import ceil, log
from pathlib import Path
from typing import Any

import numpy as np

from hydroenv.control.policy import Policy
from hydroenv.control.recipes import Recipe
from hydroenv.control.rollout import quantity_names
from hydroenv.runtime import hdf5
from hydroenv.sb3 import make_vec_env

import torch  # isort: skip
from stable_baselines3 import PPO  # isort: skip
from stable_baselines3.common.logger import Logger  # isort: skip
from stable_baselines3.common.utils import set_random_seed  # isort: skip
from stable_baselines3.common.vec_env import VecNormalize  # isort: skip

_MOMENTS = ("step", "exp_avg", "exp_avg_sq")  # Adam's state for each parameter.


class Training:
    """Each update depends only on the seed and on what `save` keeps. So a training that is
    resumed gives the bits of an unbroken one.

    Attributes:
        history: The batch's mean objective at each of its steps so far.
        objective: That quantity's name.
    """

    def __init__(self, env_id: str, keywords: Mapping[str, Any], recipe: Recipe, seed: int) -> None:
        self._env_id, self._keywords, self._recipe, self._seed = env_id, keywords, recipe, seed
        self.history: tuple[float, ...] = ()
        batch = make_vec_env(
            env_id, recipe.num_envs, max_episode_steps=recipe.episode_steps, env_kwargs=keywords
        )
        self._sim = batch.get_attr("unwrapped")[0]
        self._env = VecNormalize(batch, gamma=recipe.discount)
        with _one_thread():
            self._model = PPO(
                "MlpPolicy",
                self._env,
                n_steps=recipe.rollout_steps,
                batch_size=recipe.minibatch,
                gamma=recipe.discount,
                learning_rate=lambda _: self._learning_rate,
                policy_kwargs={"log_std_init": log(recipe.exploration)},
                seed=seed,
                device="cpu",
            )
        self._model.set_logger(Logger(None, []))
        self._model._last_obs = self._env.reset()
        self._model._last_episode_starts = np.ones(recipe.num_envs, dtype=bool)
        self.objective, _ = quantity_names(self._sim.baseline)

    @property
    def updates(self) -> range:
        """Those that are still to be made."""
        recipe = self._recipe
        total = ceil(recipe.steps / recipe.rollout_steps / recipe.num_envs)
        return range(len(self.history) // recipe.rollout_steps, total)

    def update(self, on_step: Callable[[], object]) -> None:
        """Gather one rollout, and learn from it."""
        means = []

        def record(variables: dict[str, Any], _: object) -> bool:
            infos = variables["infos"]
            means.append(np.mean([np.sum(info["mean"][self.objective]) for info in infos]))
            on_step()
            return True

        # Every generator starts afresh, and so need not be saved.
        rng = np.random.default_rng([self._seed, self.updates.start])
        self._sim._rngs = rng.spawn(self._recipe.num_envs)
        with _one_thread():
            set_random_seed(int(rng.integers(2**32)))
            self._model.learn(1, record, reset_num_timesteps=False)
        self.history += tuple(means)

    def policy(self) -> Policy:
        """The mean action of the model's policy."""
        network, statistics = self._model.policy, self._statistics["observations"]
        return Policy(
            env_id=self._env_id,
            keywords=dict(self._keywords),
            mean=statistics.mean,
            scale=np.sqrt(statistics.var + self._env.epsilon),
            clip=self._env.clip_obs,
            layers=[
                (module.weight.numpy(force=True), module.bias.numpy(force=True))
                for module in [*network.mlp_extractor.policy_net, network.action_net]
                if isinstance(module, torch.nn.Linear)
            ],
        )

    def save(self, path: Path) -> None:
        """A checkpoint of the batch, with the learner beside it."""
        arrays = self._arrays() | {"history": self.history}
        self._sim._save(path, {f"training/{name}": values for name, values in arrays.items()})

    def load(self, path: Path) -> None:
        self._sim.reset(options={"start": path})
        with hdf5.reading(path, "training") as file:
            for name, values in self._arrays().items():
                values[...] = hdf5.array(file, f"training/{name}", values.shape, values.dtype)
            most = self.updates.stop * self._recipe.rollout_steps
            length = min(len(hdf5.dataset(file, "training/history")), most)
            history = hdf5.array(file, "training/history", (length,), float)
            self.history = tuple(history)

    @property
    def _learning_rate(self) -> float:
        """It falls to a twentieth in the second half, which lets the policy settle."""
        return self._recipe.learning_rate * min(1, 0.05 + 2 * len(self.updates) / self.updates.stop)

    @property
    def _statistics(self) -> dict[str, Any]:
        return {"observations": self._env.obs_rms, "returns": self._env.ret_rms}

    def _arrays(self) -> dict[str, np.ndarray]:
        """All that the learner remembers, as views that `load` can write to."""
        model: Any = self._model
        arrays = {
            "last_observations": model._last_obs,
            "episode_starts": model._last_episode_starts,
            "elapsed": self._sim._elapsed,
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


@contextmanager
def _one_thread() -> Iterator[None]:
    """The network is too small to gain from more."""
    callers_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(callers_threads)
