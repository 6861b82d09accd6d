"""`hydroenv.dataset`: a policy's episodes in Minari's format."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import count as numbers_from
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.config.config import Config
from hydroenv.envs.registry import find_spec, native_batch
from hydroenv.envs.single import FlowEnv
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.evaluation.candidate import Candidate, PolicyChoice, candidate_for, no_control
from hydroenv.evaluation.protocol import evaluation_config
from hydroenv.flows.registry import record_of
from hydroenv.io.keywords_file import keywords_as_text
from hydroenv.runtime.checks import as_path, count, number
from hydroenv.runtime.errors import InputError, PathError, require
from hydroenv.runtime.files import make_folder
from hydroenv.runtime.machine import require_memory
from hydroenv.runtime.progress import progress
from hydroenv.studies.episodes import Behaviour, Episode, play

if TYPE_CHECKING:
    from minari import MinariDataset

EPISODES = 100
MOST_EPISODES = 1_000_000
_BYTES_PER_INFO = 3000
_NAME = re.compile(r"([-\w]{3,}(/[-\w]+)*/)?[-\w]+-v\d+")  # Minari takes every such name.
_RANDOM = Candidate("random", no_control)


def dataset(
    id: str,
    policy: PolicyChoice = "shipped",
    episodes: int = EPISODES,
    *,
    action_noise: float = 0.0,
    steps: int | None = None,
    seed: int = 0,
    name: str | None = None,
    output: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> "MinariDataset":
    """Store a policy's episodes as a Minari dataset, and return it. This needs the extra `dataset`.

    The dataset's `recover_environment()` makes the environment again. See docs/datasets.md.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        policy: Anything that `evaluate` takes, or "random" for uniform actions.
        episodes: The number of episodes.
        action_noise: The standard deviation of Gaussian noise on each action. The sum is clipped
            to the action's range, and is stored as it was applied.
        steps: The number of actions in an episode. The default is the task's.
        seed: Episode i has the seed `seed + i`, which the dataset stores.
        name: Minari's id for the dataset. The default is "hydroenv/TASK/POLICY-v0", or the first
            later version that is free. No dataset is overwritten.
        output: The folder of all datasets. By default, the one that `minari.load_dataset` reads.
        keywords: The environment's keywords, which override those of a trained policy.
    """
    spec = find_spec(id)
    if count("episodes", episodes) > MOST_EPISODES:
        raise InputError(f"episodes must be at most {MOST_EPISODES:,}, not {episodes:,}.")
    if count("seed", seed, least=0) >= 2**31:
        raise InputError(f"seed must be less than 2^31, not {seed}.")
    noise = number("action_noise", action_noise, or_zero=True)
    require("minari", extra="dataset")

    # The default precision is that of `gymnasium.make`.
    overrides = Config(precision="double").overridden_by(Config.from_keywords(keywords))
    is_random = isinstance(policy, str) and policy == "random"
    level = keywords.get("level")
    candidate = _RANDOM if is_random else candidate_for(spec.id, policy, level, overrides)
    config = evaluation_config(spec.id, candidate, overrides)
    behaviour = Behaviour(None if is_random else candidate.make_controller, noise)
    episode_steps = count("steps", spec.max_episode_steps if steps is None else steps)
    stored_spec = _spec_to_store(spec, config, episode_steps)
    envs = native_batch(spec.id, 1, config)
    episode_bytes = episode_steps * (_BYTES_PER_INFO + 8 * len(envs.observation_names))
    require_memory(episode_bytes, f"An episode of {episode_steps:,} actions", "use fewer steps")

    root = _root(output)
    name = _free_name(root, spec, policy) if name is None else _checked_name(root, name)
    description = (
        f"{spec.id} under the policy {candidate.title}, with action noise of {noise:g}, "
        f"by hydroenv {version('hydroenv')}."
    )
    metadata = {"dataset_id": name, "algorithm_name": candidate.title, "description": description}
    played = (play(envs, behaviour, seed + i, episode_steps) for i in range(episodes))
    return _write(root / name, stored_spec, envs, metadata, played, episodes)


def make_registered(registered_id: str, **keywords: Any) -> FlowEnv:
    """Make the environment of a dataset on a user's flow, which must be registered again."""
    if ":" in registered_id:
        raise InputError(f"The dataset's id {registered_id!r} names a module to import.")
    return FlowEnv(find_spec(registered_id).kwargs["flow"], **keywords)


def _spec_to_store(spec: EnvSpec, config: Config, steps: int) -> EnvSpec:
    """Return a spec that JSON can hold. JSON cannot hold a user's flow, so it holds the id."""
    keywords = json.loads(keywords_as_text(config))
    spec = replace(spec, max_episode_steps=steps)
    if record_of(spec.id) and isinstance(spec.kwargs["flow"], str):
        return replace(spec, kwargs=spec.kwargs | keywords)
    return replace(
        spec,
        entry_point=f"{__name__}:{make_registered.__name__}",
        vector_entry_point=None,
        kwargs={"registered_id": spec.id} | keywords,
    )


def _root(output: object) -> Path:
    from minari.storage import get_dataset_path

    return get_dataset_path() if output is None else as_path("output", output)


def _free_name(root: Path, spec: EnvSpec, policy: PolicyChoice) -> str:
    is_word = isinstance(policy, str) and re.fullmatch(r"[a-z-]+", policy)
    task = re.sub(r"[^-\w]", "_", spec.name)
    stem = f"hydroenv/{task}/{policy if is_word else 'policy'}"
    names = (f"{stem}-v{dataset_version}" for dataset_version in numbers_from())
    return next(name for name in names if not (root / name).exists())


def _checked_name(root: Path, name: object) -> str:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f"A dataset's name must be like 'mylab/cylinder/noisy-v0', not {name!r}.")
    if (root / name).exists():
        raise PathError(f"'{root / name}' exists, and is not overwritten: choose another name.")
    return name


def _write(
    folder: Path,
    spec: EnvSpec,
    envs: FlowVectorEnv,
    metadata: dict[str, str],
    episodes: Iterable[Episode],
    episode_count: int,
) -> "MinariDataset":
    """Write the episodes as they come. The dataset gets its name only when it is whole."""
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    make_folder(folder.parent)
    bar = progress("Dataset", "episodes", episode_count)
    with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch, bar:
        draft = Path(scratch, "dataset")
        draft.mkdir()
        spaces = (envs.single_observation_space, envs.single_action_space)
        storage = MinariStorage.new(draft / "data", *spaces, env_spec=spec)
        storage.update_metadata(metadata | {"minari_version": minari.__version__})
        for episode in episodes:
            steps = len(episode.rewards)
            buffer = EpisodeBuffer(
                seed=episode.seed,
                observations=np.array(episode.observations),
                actions=np.array(episode.actions),
                rewards=episode.rewards,
                terminations=[False] * steps,  # A flow has no terminal state.
                truncations=[False] * (steps - 1) + [True],
                infos=_stacked(episode.infos),
            )
            storage.update_episodes([buffer])
            bar.update()
        draft.rename(folder)
    return minari.MinariDataset(folder / "data")


def _stacked(infos: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return one `info` whose entries have a first axis for the time."""
    stacked: dict[str, Any] = {}
    for key, first in infos[0].items():
        values = [info[key] for info in infos]
        if isinstance(first, dict):
            stacked[key] = _stacked(values)
        elif np.size(first):  # HDF5 cannot hold the controls of a flow without actuators.
            stacked[key] = np.array(values)
    return stacked
