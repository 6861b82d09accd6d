"""The flows' ids in Gymnasium's registry."""

import importlib
from collections.abc import Iterable
from inspect import signature
from typing import Any, NoReturn, cast

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.config.config import Config
from hydroenv.config.setup import flow_for
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.flows.registry import NAMESPACE, RECORDS
from hydroenv.flows.removed import REMOVED_IDS, find_removed
from hydroenv.io.migration import StoredSettings
from hydroenv.runtime.errors import InputError, KeywordError, unknown
from hydroenv.spec.flow import Flow
from hydroenv.spec.source import FlowSource, flow_maker

_ENTRY_POINT = "hydroenv.envs.single:FlowEnv"
_REFUSAL = "hydroenv.envs.registry:refuse_removed_id"


def register(id: str, flow: FlowSource) -> None:
    """Make a flow an environment, for `gymnasium.make` and `gymnasium.make_vec`.

    Args:
        id: The environment's id, such as "mylab/SquareJets-v0".
        flow: A `Flow`, a function that returns one, or that function's "module:name". The
            function's keywords become keywords of the environment.
    """
    default_flow = flow_maker(flow)()
    if not isinstance(default_flow, Flow):
        raise InputError(f"The function for {id} must return a Flow, not {default_flow!r}.")
    gym.register(
        id,
        entry_point=_ENTRY_POINT,
        vector_entry_point="hydroenv.envs.vector:FlowVectorEnv",
        max_episode_steps=default_flow.episode_steps,
        kwargs={"flow": flow},
    )


def register_built_in_flows() -> None:
    """Add the ids of the package's own flows to Gymnasium's registry."""
    for record in RECORDS:
        register(f"{NAMESPACE}/{record.id}", record.source)
    # Gymnasium's own error for an old version would not say how to pose the old problem.
    for removed in REMOVED_IDS:
        gym.register(
            f"{NAMESPACE}/{removed.id}",
            entry_point=_REFUSAL,
            vector_entry_point=_REFUSAL,
            kwargs={"message": removed.message},
        )


def refuse_removed_id(message: str, **keywords: object) -> NoReturn:
    """Raise an `InputError`. This is the entry point of every removed id."""
    raise InputError(message)


def registered() -> list[EnvSpec]:
    """Return the specs of all flows in Gymnasium's registry, built in or not."""
    return [spec for spec in gym.registry.values() if spec.entry_point == _ENTRY_POINT]


def two_dimensional() -> list[EnvSpec]:
    """Return the specs of the registered flows that have no span by default."""
    return [spec for spec in registered() if not _default_flow(spec).span]


def _default_flow(spec: EnvSpec) -> Flow:
    make_flow = flow_maker(spec.kwargs["flow"])
    return make_flow()


def find_spec(id: str) -> EnvSpec:
    """Return the spec for an id, whose namespace and version may be left out.

    As in `gymnasium.make`, a name without a version means the newest, and "module:" in front
    imports the module that registers the id. If two namespaces have the name, the one that was
    registered later counts.
    """
    module, _, id = id.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except (ModuleNotFoundError, TypeError) as error:  # A relative name gives a TypeError.
            raise InputError(f"Cannot import {module!r} ({error}): is it on PYTHONPATH?") from None
    matches = [spec for spec in registered() if id in _names_of(spec)]
    if not matches:
        removed = find_removed(id)
        if removed:
            raise InputError(removed.message)
        raise InputError(unknown("environment", id, map(short_name, registered())))
    namespace = matches[-1].namespace
    return _newest(spec for spec in matches if spec.namespace == namespace)


def short_name(spec: EnvSpec) -> str:
    """Return an id without its namespace, and without its version if that is the newest."""
    versions = [
        other
        for other in registered()
        if other.namespace == spec.namespace and other.name == spec.name
    ]
    is_newest = _newest([spec, *versions]).id == spec.id
    return spec.name if is_newest else _without_namespace(spec)


def _names_of(spec: EnvSpec) -> set[str]:
    """Return every way to write a spec's id: with or without its namespace and its version."""
    without_version = spec.id.removesuffix(f"-v{spec.version}")
    return {spec.id, _without_namespace(spec), without_version, spec.name}


def _without_namespace(spec: EnvSpec) -> str:
    return spec.id.rpartition("/")[2]


def _newest(specs: Iterable[EnvSpec]) -> EnvSpec:
    return max(specs, key=lambda spec: spec.version or 0)


def get_flow(id: str, **keywords: object) -> Flow:
    """Return an environment's flow, to vary with `dataclasses.replace` and to `register` anew.

    Args:
        id: The id, as for `gymnasium.make`. The namespace and the version may be left out.
        keywords: The flow's own keywords, such as `same_sign`.
    """
    make_flow = flow_maker(find_spec(id).kwargs["flow"])
    parameters = signature(make_flow).parameters
    for keyword in keywords:
        if keyword not in parameters:
            raise KeywordError(unknown("keyword of the flow", keyword, parameters or ["none"]))
    return make_flow(**keywords)


def flow_of(spec: EnvSpec, config: Config) -> Flow:
    """Return the flow that an environment has under a configuration."""
    return flow_for(spec.kwargs["flow"], config)


def stored_flow(settings: StoredSettings) -> Flow:
    """Return the flow for a file's id and keywords."""
    return flow_of(find_spec(settings.env_id), Config.from_json(settings.keywords))


def native_batch(id: str, num_envs: int, config: Config) -> FlowVectorEnv:
    """Make a batch whose episodes have no step limit."""
    envs = gym.make_vec(find_spec(id), num_envs, max_episode_steps=-1, **config.to_keywords())
    return cast(FlowVectorEnv, envs)


def prepare(id: str, num_envs: int = 1, **keywords: Any) -> None:
    """Fill the cache with all that these environments need, so that later processes start at once.

    Args:
        id: The id, as for `gymnasium.make`. The namespace and the version may be left out.
        num_envs: The size of the batch, on which the compiled kernels depend.
        keywords: The environment's keywords.
    """
    envs = gym.make_vec(find_spec(id), num_envs=num_envs, **keywords)
    envs.reset(seed=0)
    envs.step(np.zeros(envs.action_space.shape or ()))
