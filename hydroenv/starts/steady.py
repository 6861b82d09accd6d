"""The record of the steady flow."""

from functools import partial

import numpy as np

from hydroenv.fem.problem import Problem
from hydroenv.runtime.cache import digest
from hydroenv.runtime.records import find_record
from hydroenv.runtime.worker import call_in_worker
from hydroenv.stepping.state import Fields

_RECIPE = 1


def steady_flow(problem: Problem) -> Fields:
    return Fields.still(**find_record(steady_name(problem), partial(solve, problem)))


def steady_name(problem: Problem) -> str:
    return f"steady-{digest(problem.key, _RECIPE)}"


def solve(problem: Problem) -> dict[str, np.ndarray]:
    return call_in_worker("hydroenv.fem.newton:solve_steady", problem)
