"""The loading of a trained policy, from a path or from those that ship with the package."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from hydroenv.envs.registry import find_spec, short_name
from hydroenv.flows.levels import FORMER_COARSE, LEVELS
from hydroenv.flows.removed import find_removed
from hydroenv.io.policy_file import policy_file
from hydroenv.policies.policy import Policy
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError

FOLDER = Path(__file__).with_name("trained")


def load_policy(path: str | os.PathLike[str], level: str | None = None) -> Policy:
    """Load a policy that `hydroenv train` saved, with its normalisation. PyTorch is not needed.

    `policy(observation)` returns an action. A policy may have memory, so call `policy.reset()`
    before each episode. `policy.to_onnx(path)` exports the policy.

    `gym.make(policy.env_id, **policy.keywords)` makes the environment that the policy was trained
    on. For a shipped policy, `policy.command` is the command that trained it, and the keywords
    leave the mesh and the reward at today's defaults.
    Not every task has a shipped policy: the error then gives the command that trains one.

    Args:
        path: The training's folder, or the `policy.npz` in it; or an id, for its shipped policy.
        level: The level of a shipped policy; by default, "easy".
    """
    if isinstance(path, str) and not Path(path).exists() and _is_id(path):
        return shipped_policy(path, level)
    if level is not None:
        raise InputError(f"A level picks among an id's shipped policies, and '{path}' is no id.")
    return Policy.load(policy_file(path))


def shipped_policy(id: str, level: str | None) -> Policy:
    """Load the policy that ships for an id at a level, which is by default "easy"."""
    spec = find_spec(id)
    checked_level = choice("level", "easy" if level is None else level, LEVELS)
    path = shipped_path(spec.id, checked_level)
    is_built_in = spec.namespace == "hydroenv"
    if is_built_in and path.is_file():
        return _with_todays_defaults(Policy.load(path))

    words = ["hydroenv", "train", short_name(spec) if is_built_in else id]
    at_level = ""
    if level:
        words += ["--level", level]
        at_level = f" at the level {level!r}"
    command = shlex.join(words)
    raise InputError(f"No policy ships for {spec.id}{at_level}. Train one with `{command}`.")


def shipped_path(id: str, level: str) -> Path:
    """Return the path of the shipped policy for a full id and a level. It may not exist."""
    without_namespace = id.rpartition("/")[2]
    return FOLDER / f"{without_namespace}-{level}.npz"


def _with_todays_defaults(policy: Policy) -> Policy:
    """Return a shipped policy for today's mesh and reward, even if it was trained on former ones.

    The policy keeps its sensors, whether or not they are the task's.
    """
    config = policy.config.without("lift_weight", "reward_baseline")
    if config.mesh == FORMER_COARSE:
        config = config.without("mesh")
    return replace(policy, config=config)


def _is_id(text: str) -> bool:
    """Return whether the text is or was an id, without importing any module that it names."""
    if ":" in text:
        return False
    try:
        find_spec(text)
    except InputError:
        return find_removed(text) is not None
    return True
