"""The evaluation of a run's policies: the reported ones, and the final one."""

import math
import os
from dataclasses import replace
from typing import Any

from hydroenv.config.config import Config
from hydroenv.evaluation.candidate import Candidate, candidate_for
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.evaluation.figures import shares_saved
from hydroenv.runtime.errors import InputError
from hydroenv.studies.budget import Budget
from hydroenv.studies.case import Case
from hydroenv.studies.record import Outcome, Point


class Examiner:
    """Evaluates a run's policies on the test episodes, at no charge to the method.

    Attributes:
        latest_policy: The policy that was reported last, or None.
    """

    def __init__(self, case: Case, config: Config, budget: Budget, curve: list[Point]) -> None:
        self.case = case
        self.config = config
        self.budget = budget
        self.latest_policy: object = None
        self._curve = curve
        self._evaluator = Evaluator(case.id, config, case.episodes.count)
        # This comes before the training, so that no method pays for a spin-up.
        self._uncontrolled = self._evaluator.uncontrolled(case.episodes)

    def report(self, policy: object) -> None:
        """Add the policy's score to the learning curve. The method does not learn that score."""
        episodes = self.case.episodes
        scored_steps = min(self._evaluator.episode_steps, episodes.steps)
        with self.budget.paused():
            first_episodes = replace(episodes, steps=scored_steps)
            controlled = self._evaluator.controlled(first_episodes, self._candidate(policy))
            uncontrolled_costs = self._uncontrolled.means["cost"][:, :scored_steps]
            scores = shares_saved(uncontrolled_costs, controlled.means["cost"], range(scored_steps))
            score = _defined(scores.mean())
            self._curve.append(Point(self.budget.steps, self.budget.seconds, score))
        self.latest_policy = policy

    def evaluate(self, policy: object) -> Outcome:
        """Return the figures of the final policy, which are those of `hydroenv.evaluate`."""
        candidate = self._candidate(policy)
        controlled = self._evaluator.controlled(self.case.episodes, candidate)
        result = self._evaluator.compare(self._uncontrolled, controlled, candidate)
        return Outcome(
            score=_defined(result.score.mean),
            saving=_defined(result.saving.mean),
            net_saving=_defined(result.net_saving.mean),
            failed_episodes=result.failed,
        )

    def _candidate(self, policy: Any) -> Candidate:
        is_name = isinstance(policy, str | os.PathLike)
        if is_name or not (callable(policy) or hasattr(policy, "predict")):
            raise InputError(
                f"A method's policy must be a function or a model with `predict`, not {policy!r}."
            )
        return candidate_for(self.case.id, policy, self.case.level)


def _defined(figure: float) -> float | None:
    return float(figure) if math.isfinite(figure) else None
