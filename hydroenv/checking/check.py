"""`hydroenv.check`: each result of a case, with its error."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from hydroenv.checking.plan import Plan
from hydroenv.checking.report import Report
from hydroenv.config.config import Config
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.candidate import PolicyChoice, candidate_for
from hydroenv.evaluation.protocol import evaluation_config
from hydroenv.runtime.checks import count, number
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.progress import announce

REFINEMENTS = (0.7, 1.5)
# Between meshes that are more alike, the change of a result is mostly the luck of the meshing.
_MIN_REFINEMENT_RATIO = 1.25


def check(
    id: str,
    policy: PolicyChoice = "none",
    *,
    refinements: Sequence[float] = REFINEMENTS,
    episodes: int | None = None,
    steps: int | None = None,
    **keywords: Any,
) -> Report:
    """Return a case's results, each with its error from the mesh, the time step and the averaging.

    The case is run as it is, on other meshes, and with half its time step. A mesh from
    `mesh_around` is also run in a box that is twice as large. The cost is printed first.

    Args:
        id: As for `gymnasium.make`; the namespace and the version may be left out.
        policy: As for `evaluate`. With a policy, the results are those of the controlled flow, and
            include the "saving" and the "score".
        refinements: The factors by which the cells of one or two other meshes are smaller. One must
            be above 1. Two are needed to observe an order.
        episodes: The number of episodes in each run. The default is 4, or 10 with a policy.
        steps: The number of actions in an episode, of which the last half is measured. The default
            is four of the flow's settling times, or with a policy the default of `evaluate`.
        keywords: The environment's keywords. The default precision is single.

    Raises:
        SolverError: If the case, or a finer version of it, diverges.
    """
    plan = plan_check(id, policy, refinements, episodes, steps, Config.from_keywords(keywords))
    announce(str(plan))
    return plan.run()


def plan_check(
    id: str,
    policy: PolicyChoice,
    refinements: Sequence[float],
    episodes: int | None,
    steps: int | None,
    overrides: Config,
) -> Plan:
    """Return the plan for the arguments of `check`, or raise if one of them is wrong."""
    id = find_spec(id).id
    factors = _checked_refinements(refinements)
    if episodes is not None:
        episodes = count("episodes", episodes)
    if steps is not None:
        steps = count("steps", steps)
    level: Any = overrides.flow_keywords.get("level")
    candidate = candidate_for(id, policy, level, overrides)
    config = evaluation_config(id, candidate, overrides)
    return Plan(id, config, candidate, factors, episodes, steps)


def _checked_refinements(refinements: object) -> list[float]:
    if not isinstance(refinements, list | tuple) or len(refinements) not in (1, 2):
        raise InputError(f"refinements must list one or two factors, not {refinements!r}.")
    factors = [number("A factor of refinement", factor) for factor in refinements]
    ascending = sorted([1.0, *factors])
    ratios = [finer / coarser for coarser, finer in pairwise(ascending)]
    if max(factors) <= 1 or min(ratios) < _MIN_REFINEMENT_RATIO:
        raise InputError(
            f"The refinements {factors} need a factor above 1, and must differ from each other and "
            f"from 1 by a ratio of at least {_MIN_REFINEMENT_RATIO}."
        )
    return factors
