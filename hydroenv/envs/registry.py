"""The flows' ids in Gymnasium's registry."""

import importlib
from collections.abc import Mapping
from inspect import signature
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from hydroenv.flows import FLOWS, FlowSource, flow_maker
from hydroenv.flows.flow import Flow
from hydroenv.runtime.errors import InputError, KeywordError, unknown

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
    for name, flow in FLOWS.items():
        register(f"hydroenv/{name}", flow)


def registered() -> list[EnvSpec]:
    return [spec for spec in gym.registry.values() if spec.entry_point == _ENTRY_POINT]


def two_dimensional() -> list[EnvSpec]:
    return [spec for spec in registered() if not flow_maker(spec.kwargs["flow"])().span]


def find_spec(id: str) -> EnvSpec:
    """The environment with an id, or with a bare name: the first version of a built-in one, and
    the latest of any other. As for `gymnasium.make`, "module:" in front imports the module that
    registers it."""
    module, _, id = id.rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except (ModuleNotFoundError, TypeError) as error:  # The latter for a relative name.
            raise InputError(f"Cannot import {module!r} ({error}): is it on PYTHONPATH?") from None
    for spec in reversed(registered()):
        bare = spec.id.removesuffix(f"-v{spec.version}") if short_name(spec) == spec.name else ""
        if id and id in (spec.id, bare, spec.id.rpartition("/")[2], short_name(spec)):
            return spec
    raise InputError(unknown("environment", id, map(short_name, registered())))


def short_name(spec: EnvSpec) -> str:
    """The least that `find_spec` needs."""
    is_later = spec.id.removeprefix("hydroenv/") in FLOWS and spec.version
    return f"{spec.name}-v{spec.version}" if is_later else spec.name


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


def flow_of(spec: EnvSpec, keywords: Mapping[str, Any]) -> Flow:
    """Return the flow that an environment has with some keywords, of which it takes its own."""
    make_flow = flow_maker(spec.kwargs["flow"])
    own = signature(make_flow).parameters
    return make_flow(**{name: value for name, value in keywords.items() if name in own})


def native_batch(id: str, num_envs: int, **keywords: Any) -> Any:
    """One whose episodes have no limit."""
    return gym.make_vec(find_spec(id), num_envs=num_envs, max_episode_steps=-1, **keywords)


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
