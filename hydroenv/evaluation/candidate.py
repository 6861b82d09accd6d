"""What can be evaluated: a shipped controller, a trained policy or a user's function."""

import os
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.config.config import Config
from hydroenv.control.classical import Classical
from hydroenv.control.laws import Controller
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.evaluation.evaluator import no_control
from hydroenv.evaluation.runs import MakeController
from hydroenv.flows.registry import record_of
from hydroenv.io.policy_file import policy_file
from hydroenv.policies.policy import Policy
from hydroenv.policies.shipped import shipped_policy
from hydroenv.runtime.errors import InputError

PolicyChoice = str | os.PathLike[str] | Callable[[np.ndarray], ArrayLike]
POLICY_NAMES = ("shipped", "classical", "none")
# These settings tell how a policy was trained, and not what its task is.
_TRAINING_SETTINGS = ("start", "perturbation", "engine", "precision", "num_threads")


class Candidate(NamedTuple):
    """A controller that is ready to be evaluated.

    Attributes:
        config: The configuration of the environment that the controller was made for.
        make_controller: Makes the controller for a batch.
        is_batched: Whether one controller can serve several environments at once.
    """

    config: Config
    make_controller: MakeController
    is_batched: bool = True


def candidate_for(id: str, policy: PolicyChoice, level: str | None) -> Candidate:
    """Resolve the argument `policy` of `evaluate`. The id must have its namespace and version."""
    name = policy if isinstance(policy, str) else None
    if name == "none":
        return Candidate(Config(), no_control)
    if name == "classical":
        classical = classical_for(id, level)
        return Candidate(Config.from_keywords(classical.keywords), classical.make)
    if name == "shipped":
        policy = shipped_policy(id, level)
    elif isinstance(policy, str | os.PathLike):
        policy = Policy.load(policy_file(policy))

    if isinstance(policy, Policy):
        if policy.env_id != id:
            raise InputError(f"The policy is for {policy.env_id}, not {id}.")
        config = policy.config.without(*_TRAINING_SETTINGS)
        return Candidate(config, partial(_checked_policy, policy))
    if not callable(policy):
        names = ", ".join(map(repr, POLICY_NAMES))
        raise InputError(f"policy must be a function, a path or one of {names}, not {policy!r}.")
    return Candidate(Config(), partial(_copy_for_one_environment, policy), is_batched=False)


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


def _checked_policy(policy: Policy, envs: FlowVectorEnv) -> Controller:
    """Return the policy as the controller, or raise if it does not fit the batch."""
    policy.check_fits(envs.single_observation_space, envs.single_action_space)
    return policy


def _copy_for_one_environment(
    function: Callable[[np.ndarray], ArrayLike], envs: FlowVectorEnv
) -> Controller:
    """Return a controller for a batch of one.

    The function is copied and reset, so that no state passes from one episode to the next.
    """
    function_copy = deepcopy(function)
    if hasattr(function_copy, "reset"):
        function_copy.reset()
    return lambda observations: np.array([function_copy(observations[0])])
