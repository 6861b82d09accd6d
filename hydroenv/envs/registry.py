"""The flows' ids in Gymnasium's registry."""

import importlib
from collections.abc import Iterable
from inspect import signature
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.config.config import Config
from hydroenv.config.setup import flow_for
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.flows.registry import NAMESPACE, RECORDS
from hydroenv.runtime.errors import InputError, KeywordError, unknown
from hydroenv.spec.flow import Flow
from hydroenv.spec.source import FlowSource, flow_maker

_ENTRY_POINT = "hydroenv.envs.single:FlowEnv"


def register(id: str, flow: FlowSource) -> None:
    """Make a flow an environment, for `gymnasium.make` and `gymnasium.make_vec`.

    Args:
        id: Such as "mylab/SquareJets-v0".
        flow: A `Flow`; or a function that returns one, whose keywords become keywords of the
            environment; or that function's "module:name".
    """
    if not isinstance(default := flow_maker(flow)(), Flow):
        raise InputError(f"The function for {id} must return a Flow, not {default!r}.")
    gym.register(
        id,
        entry_point=_ENTRY_POINT,
        vector_entry_point="hydroenv.envs.vector:FlowVectorEnv",
        max_episode_steps=default.episode_steps,
        kwargs={"flow": flow},
    )


def register_built_in_flows() -> None:
    for record in RECORDS:
        register(f"{NAMESPACE}/{record.id}", record.source)


def registered() -> list[EnvSpec]:
    return [spec for spec in gym.registry.values() if spec.entry_point == _ENTRY_POINT]


def two_dimensional() -> list[EnvSpec]:
    return [spec for spec in registered() if not flow_maker(spec.kwargs["flow"])().span]


def find_spec(id: str) -> EnvSpec:
    """Return the environment with an id, whose namespace and version may be left out.

    As in `gymnasium.make`, a name without a version means the newest, and "module:" in front
    imports the module that registers it. Of two namespaces with the name, the later one counts.
    """
    module, _, id = id.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except (ModuleNotFoundError, TypeError) as error:  # The latter for a relative name.
            raise InputError(f"Cannot import {module!r} ({error}): is it on PYTHONPATH?") from None
    matches = [spec for spec in registered() if id in _names_of(spec)]
    if not matches:
        raise InputError(unknown("environment", id, map(short_name, registered())))
    return _newest(spec for spec in matches if spec.namespace == matches[-1].namespace)


def short_name(spec: EnvSpec) -> str:
    """Return an id without its namespace, and without its version if that is the newest."""
    family = spec.namespace, spec.name
    versions = [other for other in registered() if (other.namespace, other.name) == family]
    is_newest = _newest([spec, *versions]).id == spec.id
    return spec.name if is_newest else spec.id.rpartition("/")[2]


def _names_of(spec: EnvSpec) -> set[str]:
    without_version = spec.id.removesuffix(f"-v{spec.version}")
    return {spec.id, spec.id.rpartition("/")[2], without_version, spec.name}


def _newest(specs: Iterable[EnvSpec]) -> EnvSpec:
    return max(specs, key=lambda spec: spec.version or 0)


def get_flow(id: str, **keywords: Any) -> Flow:
    """The flow behind an environment, to vary with `dataclasses.replace` and to `register` anew.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        keywords: The flow's own, such as `same_sign`.
    """
    make_flow = flow_maker(find_spec(id).kwargs["flow"])
    for keyword in keywords:
        if keyword not in (known := signature(make_flow).parameters):
            raise KeywordError(unknown("keyword of the flow", keyword, known or ["none"]))
    return make_flow(**keywords)


def flow_of(spec: EnvSpec, config: Config) -> Flow:
    """Return the flow that an environment has under a configuration."""
    return flow_for(spec.kwargs["flow"], config)


def native_batch(id: str, num_envs: int, config: Config) -> FlowVectorEnv:
    """Make a batch whose episodes have no limit."""
    envs = gym.make_vec(find_spec(id), num_envs, max_episode_steps=-1, **config.to_keywords())
    return cast(FlowVectorEnv, envs)


def prepare(id: str, num_envs: int = 1, **keywords: Any) -> None:
    """Fill the cache with all that these environments need, so that later processes start at once.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        num_envs: The size of the batch, on which the compiled kernels depend.
        keywords: Those of the environment.
    """
    envs = gym.make_vec(find_spec(id), num_envs=num_envs, **keywords)
    envs.reset(seed=0)
    envs.step(np.zeros(envs.action_space.shape or ()))
