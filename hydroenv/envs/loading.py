"""Making the environment or the batch that a checkpoint was saved from."""

import os
from collections.abc import Mapping
from inspect import signature
from math import isclose
from pathlib import Path
from typing import Any, cast

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from hydroenv.config.config import SETTINGS, Config
from hydroenv.envs.registry import find_spec, flow_of, stored_flow
from hydroenv.envs.single import FlowEnv, continue_episode
from hydroenv.envs.vector import FlowVectorEnv, episodes_of
from hydroenv.flows.removed import current_id
from hydroenv.io.episodes_record import EpisodesRecord, SavedEnvironment, read_saved_environment
from hydroenv.io.migration import StoredSettings, migrated
from hydroenv.runtime.checks import as_path
from hydroenv.runtime.errors import InputError
from hydroenv.spec.flow import Flow, scales_of
from hydroenv.spec.source import flow_maker

# The keywords of `gymnasium.make` and `gymnasium.make_vec` that a `Config` does not hold.
_EPISODE_KEYWORDS = ("num_envs", "max_episode_steps", "autoreset_mode")
# A file may not choose where the environment runs.
_NOT_FROM_A_FILE = ("device", "comm", "num_threads")


def load_checkpoint(
    path: str | os.PathLike[str], *, id: str | None = None, **keywords: Any
) -> gym.Env | VectorEnv:
    """Return the environment or the batch that `save` wrote, ready to step without a reset.

    It goes on bit for bit, with its episodes' step counts and its generators for later resets.
    `env.unwrapped.observe()` gives the observation for the next action. Wrappers of your own are
    not restored. No code is run and no module is imported because the file names it.

    Args:
        path: The checkpoint, of any release.
        id: The id to make, if it is not the stored one. "module:Name" imports a flow of your own.
        keywords: Keywords of `gymnasium.make` that replace the stored ones. A cost function must be
            passed again, as must anything else that a file cannot hold. `num_envs` makes a batch of
            copies of a single environment.
    """
    path = as_path("A checkpoint", path)
    saved = read_saved_environment(path)
    spec = _find_spec(path, saved, id)
    episode_keywords = {name: keywords.pop(name) for name in _EPISODE_KEYWORDS if name in keywords}
    config = _stored_config(path, saved, spec, keywords).overridden_by(
        Config.from_keywords(keywords)
    )

    _check_scales(path, saved, flow_of(spec, config))

    record = saved.episodes
    if "max_episode_steps" in record.keywords:
        stored = {name: record.keywords.get(name) for name in _EPISODE_KEYWORDS[1:]}
        episode_keywords = stored | episode_keywords
    elif max(record.elapsed) > flow_of(spec, config).episode_steps:
        # The limit is not known, but it was not the default one.
        episode_keywords.setdefault("max_episode_steps", -1)

    all_keywords = config.to_keywords() | episode_keywords
    start = {"start": path, "perturbation": 0}
    if record.is_batch or "num_envs" in episode_keywords:
        return _load_batch(spec, all_keywords, start, record)
    return _load_single(spec, all_keywords, start, record)


def _find_spec(path: Path, saved: SavedEnvironment, typed_id: str | None) -> EnvSpec:
    if typed_id is not None:
        return find_spec(typed_id)
    if saved.env_id is None:
        raise InputError(
            f"The checkpoint '{path}' is of an environment without an id: register its flow with "
            "hydroenv.register, and pass that as `id`."
        )
    try:
        return find_spec(current_id(saved.env_id))
    except InputError:
        raise InputError(
            f"The checkpoint '{path}' is of {saved.env_id}, which is not registered, and a file "
            f'imports nothing: call hydroenv.register first, or pass id="module:{saved.env_id}".'
        ) from None


def _check_scales(path: Path, saved: SavedEnvironment, flow: Flow) -> None:
    """Refuse a flow with other scales, in which the stored state would mean another flow."""
    length, speed = saved.scales
    scales = scales_of(flow)
    if not (isclose(length, scales.length) and isclose(speed, scales.speed)):
        raise InputError(
            f"The checkpoint '{path}' was saved with a reference length of {length:g} and speed of "
            f"{speed:g}, but the flow now has {scales.length:g} and {scales.speed:g}. Restore its "
            "scales, or give the file as `start` to begin from the same flow in the new ones."
        )


def _stored_config(
    path: Path, saved: SavedEnvironment, spec: EnvSpec, overrides: Mapping[str, object]
) -> Config:
    """Return the file's keywords, migrated, and without those that `overrides` replaces.

    Raises:
        InputError: If a keyword is not the flow's, or if one that no file can hold is not passed.
    """
    keywords = dict(saved.keywords)
    if "start" in saved.episodes.keywords:
        keywords["start"] = saved.episodes.keywords["start"]

    unstorable = list(saved.episodes.unstorable)
    if isinstance(keywords.get("cost"), str):  # It is the name of a function.
        unstorable.append("cost")
    for name in unstorable:
        if overrides.get(name) is None:
            raise InputError(
                f"The checkpoint '{path}' cannot hold its keyword {name}, which was "
                f"{keywords.get(name)!s:.100}: pass it again, as load_checkpoint(path, {name}=...)."
            )
        keywords[name] = overrides[name]

    parameters = signature(flow_maker(spec.kwargs["flow"])).parameters
    for name in keywords:
        if name in _NOT_FROM_A_FILE or name not in (*SETTINGS, *parameters):
            raise InputError(f"The checkpoint '{path}' has a keyword that {spec.id} lacks: {name}.")

    is_stored_id = saved.env_id is not None and current_id(saved.env_id) == spec.id
    settings = StoredSettings(cast(str, saved.env_id) if is_stored_id else spec.id, keywords)
    settings = migrated(settings, "checkpoint", saved.file_format, stored_flow)
    return Config.from_json(settings.keywords)


def _load_single(
    spec: EnvSpec, keywords: dict[str, Any], start: dict[str, Any], record: EpisodesRecord
) -> gym.Env:
    env = gym.make(spec.id, **keywords)
    env.reset(options=start)  # Through the wrappers, which refuse a step before a reset.
    (elapsed,) = record.elapsed
    (generator,) = record.restored_generators()
    continue_episode(cast(FlowEnv, env.unwrapped), elapsed, generator)
    if env.has_wrapper_attr("_elapsed_steps"):  # `TimeLimit` has no public way to set its count.
        env.set_wrapper_attr("_elapsed_steps", elapsed)
    return env


def _load_batch(
    spec: EnvSpec, keywords: dict[str, Any], start: dict[str, Any], record: EpisodesRecord
) -> VectorEnv:
    num_envs = keywords.pop("num_envs", len(record.elapsed))
    envs = gym.make_vec(spec.id, num_envs, **keywords)
    envs.reset(options=start)
    episodes_of(cast(FlowVectorEnv, envs)).continue_from(record)
    return envs
