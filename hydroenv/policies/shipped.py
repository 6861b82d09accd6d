"""The trained policies that ship."""

import os
import shlex
from pathlib import Path

from hydroenv.envs.registry import find_spec, short_name
from hydroenv.flows.levels import LEVELS
from hydroenv.io.policy_file import policy_file
from hydroenv.policies.policy import Policy
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError

FOLDER = Path(__file__).with_name("trained")


def load_policy(path: str | os.PathLike[str], level: str | None = None) -> Policy:
    """A policy that `hydroenv train` saved, with its normalisation. It needs no PyTorch.

    `gym.make(policy.env_id, **policy.keywords)` makes the environment that it was trained on, and
    `policy(observation)` is an action. A shipped one's `command` is the one that made it.

    Args:
        path: The training's folder, or the `policy.npz` in it; or an id, for its shipped policy.
        level: That of a shipped policy; by default, "easy".
    """
    if isinstance(path, str) and not Path(path).exists() and _is_id(path):
        return shipped_policy(path, level)
    if level is not None:
        raise InputError(f"A level picks among an id's shipped policies, and '{path}' is no id.")
    return Policy.load(policy_file(path))


def shipped_policy(id: str, level: str | None) -> Policy:
    spec = find_spec(id)
    path = shipped_path(spec.id, choice("level", "easy" if level is None else level, LEVELS))
    if spec.namespace != "hydroenv" or not path.is_file():
        name = short_name(spec) if spec.namespace == "hydroenv" else id
        command = shlex.join(["hydroenv", "train", name, *(["--level", level] if level else [])])
        where = f" at the level {level!r}" * bool(level)
        raise InputError(f"No policy ships for {spec.id}{where}. Train one with `{command}`.")
    return Policy.load(path)


def shipped_path(id: str, level: str) -> Path:
    return FOLDER / f"{id.rpartition('/')[2]}-{level}.npz"


def _is_id(text: str) -> bool:
    try:
        return ":" not in text and bool(find_spec(text))
    except InputError:
        return False
