"""What can be evaluated: a controller that ships, a trained policy, a model or a function."""

import os
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gymnasium.vector import VectorEnv

from hydroenv.config.config import Config
from hydroenv.control.classical import Classical
from hydroenv.control.laws import Controller, Steady
from hydroenv.control.pd import PDController
from hydroenv.envs.base import batch_of
from hydroenv.evaluation.departures import level_of
from hydroenv.evaluation.functions import FunctionController, PolicyFunction
from hydroenv.evaluation.models import Model, ModelController, training_flow
from hydroenv.evaluation.runs import MakeController
from hydroenv.flows.registry import record_of
from hydroenv.io.policy_file import policy_file
from hydroenv.open_loop import open_loop_signal
from hydroenv.policies.policy import Policy
from hydroenv.policies.shipped import shipped_policy
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import name_of

PolicyChoice = str | os.PathLike[str] | Model | PolicyFunction
POLICY_NAMES = ("shipped", "classical", "open-loop", "none")
# These settings tell how a policy was trained, and not what its task is.
_TRAINING_SETTINGS = (
    "mesh",
    "refine",
    "start",
    "perturbation",
    "engine",
    "precision",
    "num_threads",
    "reward_baseline",
)

no_control: MakeController = partial(Steady, action=0)


class Candidate(NamedTuple):
    """A controller that is ready to be evaluated.

    Attributes:
        title: The controller's name in a result.
        make_controller: Makes the controller for a batch.
        config: The keywords that the controller brings, such as the sensors that it reads.
        level: The level that the controller was made for, if that is known.
        can_reset: Whether a user's function has a `reset`, which clears its memory.
    """

    title: str
    make_controller: MakeController
    config: Config = Config()
    level: str | None = None
    can_reset: bool = False


def candidate_for(
    id: str, policy: PolicyChoice, level: str | None, overrides: Config | None = None
) -> Candidate:
    """Resolve the argument `policy` of `evaluate`.

    Args:
        id: The id, with its namespace and version.
        overrides: The other keywords of `evaluate`. They may call for another open-loop signal.
    """
    name = policy if isinstance(policy, str) else None
    if name == "none":
        return Candidate("none", no_control)
    if name == "classical":
        classical = classical_for(id, level)
        config = Config.from_keywords(classical.keywords)
        return Candidate(f"classical ({classical.title})", classical.make, config)
    if name == "open-loop":
        config = Config.from_keywords({"level": level}).overridden_by(overrides or Config())
        signal = open_loop_signal(id, config)
        return Candidate(f"open-loop ({signal.title})", signal.controller)
    if name == "shipped":
        return _trained(id, shipped_policy(id, level), "shipped")
    if isinstance(policy, str | os.PathLike):
        return _trained(id, _load(policy), os.fspath(policy))
    if isinstance(policy, Policy):
        return _trained(id, policy, "a trained policy")
    if isinstance(policy, PDController):
        return Candidate("PDController", partial(_pd_controller, policy), can_reset=True)
    if isinstance(policy, Model):
        return _model(id, policy)
    if callable(policy):
        make_controller = partial(FunctionController, policy)
        return Candidate(name_of(policy), make_controller, can_reset=hasattr(policy, "reset"))
    names = ", ".join(map(repr, POLICY_NAMES))
    raise InputError(
        f"policy must be a function, a model with `predict`, a path or one of {names}, not "
        f"{policy!r}."
    )


def classical_for(id: str, level: str | None) -> Classical:
    """Return the classical controller that ships for a full id, at a level."""
    task_record = record_of(id)
    level = level or "easy"
    if task_record is None or level not in task_record.classical:
        raise InputError(
            f"No classical controller ships for {id} at the level {level!r}. Pass a "
            "hydroenv.PDController of your own, or train a policy with `hydroenv train`."
        )
    return task_record.classical[level]


def _load(path: str | os.PathLike[str]) -> Policy:
    if Path(path).suffix.lower() == ".zip":
        raise InputError(
            f"'{os.fspath(path)}' is not opened, because a model of Stable-Baselines3 holds "
            "pickles, which can run any code. If you trust the file, load it yourself, as with "
            "PPO.load, and pass the model."
        )
    return Policy.load(policy_file(path))


def _trained(id: str, policy: Policy, title: str) -> Candidate:
    _check_same_flow(policy.env_id, id)
    config = policy.config.without(*_TRAINING_SETTINGS)
    return Candidate(title, partial(_checked_policy, policy), config, level_of(id, config))


def _model(id: str, model: Model) -> Candidate:
    level = None
    flow = training_flow(model)
    if flow is not None and flow.spec is not None:
        _check_same_flow(flow.spec.id, id)
        level = level_of(id, batch_of(flow).setup.config)
    return Candidate(type(model).__name__, partial(ModelController, model), level=level)


def _check_same_flow(trained_id: str, id: str) -> None:
    if trained_id != id:
        raise InputError(f"The policy is for {trained_id}, not {id}.")


def _checked_policy(policy: Policy, envs: VectorEnv) -> Controller:
    """Return a copy of the policy with an empty memory, or raise if it does not fit the batch."""
    shapes = {
        "takes observations": ((policy.observation_size,), envs.single_observation_space.shape),
        "gives actions": ((policy.action_size,), envs.single_action_space.shape),
    }
    for role, (shape, expected) in shapes.items():
        if shape != expected:
            raise InputError(
                f"The policy does not fit the sensors and actuators: it {role} of the shape "
                f"{shape}, and the environment's have the shape {expected}."
            )
    return policy.fresh()


def _pd_controller(controller: PDController, envs: VectorEnv) -> Controller:
    """Return a controller for the batch, from one that was made for it or for one environment."""
    copy = deepcopy(controller)
    try:
        copy.reset(np.ones(envs.num_envs, dtype=bool))
    except InputError:  # It was not made for a batch of this size.
        return FunctionController(controller, envs)
    return copy
