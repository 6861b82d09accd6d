"""The protocol: the same test episodes with and without a controller, on a finer mesh."""

import os
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hydroenv.baselines.classical import classical
from hydroenv.baselines.controllers import Steady
from hydroenv.baselines.shipped import shipped_policy
from hydroenv.control.policy import Policy, policy_file
from hydroenv.control.rollout import Controller
from hydroenv.envs.base import batch_of
from hydroenv.envs.registry import find_spec, native_batch
from hydroenv.envs.settings import Settings
from hydroenv.envs.task_keywords import SHORTHANDS
from hydroenv.evaluation.result import Evaluation, summary
from hydroenv.evaluation.runs import Runs, run_episodes
from hydroenv.flows.flow import judged_actions, objective
from hydroenv.measures.friction import worth_of_power
from hydroenv.runtime.checks import as_path, count
from hydroenv.runtime.errors import InputError, require
from hydroenv.runtime.files import require_writable

POLICY_NAMES = ("shipped", "classical", "none")
_PICTURES = (".png", ".pdf", ".svg")
# These tell how a policy was trained, and not what its task is.
_OF_TRAINING = ("start", "perturbation", "engine", "precision", "num_threads")


class Contestant(NamedTuple):
    """Attributes:
    keywords: Those of the environment that it was made for.
    make: Gives its controller for a batch's episodes.
    is_batched: Whether that can serve several environments at once.
    """

    keywords: dict[str, Any]
    make: Callable[[Any], Controller]
    is_batched: bool = True


def evaluate(
    id: str,
    policy: Any,
    episodes: int = 10,
    level: str | None = None,
    *,
    steps: int | None = None,
    plot: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> Evaluation:
    """Judge a policy beside no control, on test episodes that no training meets.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        policy: "shipped", "classical" or "none"; a training's folder or its loaded policy; or any
            function from one environment's observation to its action. That is copied for each
            episode, and its `reset` is called if it has one.
        level: By default the policy's own, or else "easy".
        steps: The actions in an episode, of which the last half count. By default 400; or for a
            span, its own episode's if that is longer.
        plot: A new .png, .pdf or .svg file, for a picture of the first episode.
        keywords: The environment's, which override the policy's. The default mesh is the next
            finer than the one that it was trained on, but for a span the same. The default
            precision is single.
    """
    trial = Trial(id, policy, episodes, level, keywords, path := _picture_path(plot))
    controlled = trial.run(steps, with_control=True)  # First, as a bad policy shows in it.
    uncontrolled = controlled if _is("none", policy) else trial.run(steps, with_control=False)
    result = trial.summary(uncontrolled, controlled)
    if path:
        from hydroenv.evaluation.picture import draw

        draw(path, str(result).partition("\n")[0], result.spent, uncontrolled, controlled)
    return result


class Trial:
    """A policy and its test episodes. Making one checks the keywords, before any work."""

    def __init__(
        self,
        id: str,
        policy: Any,
        episodes: int,
        level: str | None,
        keywords: dict[str, Any],
        picture: Path | None = None,
    ) -> None:
        self._id, self._episodes = find_spec(id).id, count("episodes", episodes)
        self._contestant = _contestant(self._id, policy, level)
        given = {k: v for k, v in (keywords | {"level": level}).items() if v is not None}
        keywords = _test_keywords(self._id, self._contestant.keywords, given)
        keywords |= {"render_mode": "rgb_array"} if picture else {}
        self._batch_of = lambda size: native_batch(self._id, size, **keywords)
        self._envs = self._batch_of(self._episodes)

    def run(self, steps: int | None, with_control: bool) -> Runs:
        usual = judged_actions(batch_of(self._envs).settings.flow)
        episodes = self._episodes, count("steps", usual if steps is None else steps, 2)
        if not with_control:
            return run_episodes(self._envs, partial(Steady, action=0), *episodes, "Without control")
        envs = self._envs if self._contestant.is_batched else self._batch_of(1)
        return run_episodes(envs, self._contestant.make, *episodes, "With control")

    def summary(self, uncontrolled: Runs, controlled: Runs) -> Evaluation:
        batch = batch_of(self._envs)
        spent, keywords = objective(batch.settings.flow), batch.settings.keywords
        worth = worth_of_power(batch.physics, spent)
        return summary(self._id, keywords, spent, uncontrolled, controlled, worth)


def _contestant(id: str, policy: Any, level: str | None) -> Contestant:
    if _is("none", policy):
        return Contestant({}, partial(Steady, action=0))
    if _is("classical", policy):
        return Contestant(*classical(id, level)[1:])
    if isinstance(policy, str | os.PathLike):
        policy = (
            shipped_policy(id, level)
            if _is("shipped", policy)
            else Policy.load(policy_file(policy))
        )
    if isinstance(policy, Policy):
        if policy.env_id != id:
            raise InputError(f"The policy is for {policy.env_id}, not {id}.")
        own = {k: v for k, v in policy.keywords.items() if k not in _OF_TRAINING}
        return Contestant(own, partial(_fitted, policy))
    if not callable(policy):
        names = ", ".join(map(repr, POLICY_NAMES))
        raise InputError(f"policy must be a function, a path or one of {names}, not {policy!r}.")
    return Contestant({}, partial(_copy_for_one, policy), is_batched=False)


def _fitted(policy: Policy, envs: Any) -> Controller:
    policy.check_fits(envs.single_observation_space, envs.single_action_space)
    return policy


def _copy_for_one(policy: Controller, envs: Any) -> Controller:
    own = deepcopy(policy)
    getattr(own, "reset", lambda: None)()
    return lambda observations: np.array([own(observations[0])])


def _test_keywords(id: str, own: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    if "cost" in given:  # It takes the place of the shorthands too.
        own = {name: value for name, value in own.items() if name not in SHORTHANDS}
    precision = "double" if given.get("engine") == "firedrake" else "single"
    keywords = own | {"precision": precision} | given
    settings = Settings.of(find_spec(id).kwargs["flow"], keywords)
    names, trained_on = list(settings.flow.meshes), settings.keywords["mesh"]
    # A span on a finer mesh would first need a spin-up of up to an hour.
    if "mesh" not in given and trained_on in names[:-1] and not settings.flow.span:
        keywords["mesh"] = names[names.index(trained_on) + 1]
    return keywords | {"quantities": [*np.ravel(keywords.get("quantities", [])).tolist(), "power"]}


def _picture_path(plot: Any) -> Path | None:
    if plot is None:
        return None
    if (path := as_path("plot", plot)).exists() or path.suffix.lower() not in _PICTURES:
        raise InputError(f"plot must name a new {', '.join(_PICTURES)} file, not '{path}'.")
    require_writable(path)
    require("matplotlib", extra="plot")
    return path


def _is(name: str, policy: Any) -> bool:
    return isinstance(policy, str) and policy == name
