"""One run, as a worker does it: train within the budget, and evaluate."""

import gc
import pickle
import threading
import traceback
import warnings
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

from threadpoolctl import threadpool_limits

from hydroenv.evaluation.noise import Noise
from hydroenv.io.policy_file import POLICY_FILE
from hydroenv.policies.policy import Policy
from hydroenv.runtime.errors import InstallationError
from hydroenv.runtime.machine import processor
from hydroenv.runtime.progress import quietly
from hydroenv.studies.batch_maker import BatchMaker
from hydroenv.studies.budget import Budget, OutOfSteps
from hydroenv.studies.examiner import Examiner
from hydroenv.studies.methods import BuiltInMethod, OwnMethod, StudyMethod
from hydroenv.studies.parcel import Parcel
from hydroenv.studies.record import Outcome, Point
from hydroenv.training import METHODS
from hydroenv.training.method import Method

# A built-in method reports when its steps have doubled, or have grown by this share of the budget.
_SHARE_BETWEEN_POINTS = 0.1
_MOST_WARNINGS = 10

# The count of steps, the CPU time and the global random generators belong to the whole process.
_one_run_at_a_time = threading.Lock()


def perform(
    driver_version: str, parcel: bytes, method: bytes, seed: int
) -> tuple[Outcome, bytes | None]:
    """Do one run. Its arguments are plain, so that any executor can send them.

    Args:
        parcel, method: The pickles of a `Parcel` and of a `StudyMethod`, from the driver.

    Returns:
        The outcome, and the contents of the policy's file if the policy is one of `train`'s.
    """
    if version("hydroenv") != driver_version:
        raise InstallationError(
            f"The worker has hydroenv {version('hydroenv')}, and the driver has {driver_version}."
        )
    with _one_run_at_a_time, quietly(), warnings.catch_warnings(record=True) as caught:
        outcome, policy_file = _train_and_evaluate(pickle.loads(parcel), pickle.loads(method), seed)
        # A method's reference cycles hold its matrices, whose size Python's collector cannot see.
        gc.collect()
    messages = list(dict.fromkeys(str(warning.message) for warning in caught))
    return replace(outcome, warnings=messages[:_MOST_WARNINGS], processor=processor()), policy_file


def _train_and_evaluate(
    parcel: Parcel, method: StudyMethod, seed: int
) -> tuple[Outcome, bytes | None]:
    budget = Budget(parcel.case.budget)
    curve: list[Point] = []
    policy_file = None
    try:
        with parcel.opened() as config, threadpool_limits(1):
            examiner = Examiner(parcel.case, config, budget, curve)
            if isinstance(method, OwnMethod):
                policy = _train_own(method, examiner, seed)
            else:
                policy = _train_built_in(method, examiner, seed)
            outcome = examiner.evaluate(policy)
        if isinstance(policy, Policy):
            policy_file = _file_of(policy, parcel)
    except (Exception, SystemExit) as error:
        summary = " ".join(f"{type(error).__name__}: {error}".split())
        outcome = Outcome(error=summary, traceback=traceback.format_exc())
    return replace(outcome, steps=budget.steps, seconds=budget.seconds, curve=curve), policy_file


def _train_built_in(method: BuiltInMethod, examiner: Examiner, seed: int) -> Policy:
    budget = examiner.budget
    plan = method.plan(examiner.case.id, examiner.config, budget.limit, seed)
    method_class = resolve_name(METHODS[plan.method])  # No method pays for its imports.
    next_report = 0.0
    with budget.spending():
        training: Method = method_class(plan.env_id, plan.config, plan.hyperparameters, plan.seed)
        # Without a first update there is no result, so the budget's end is then an error.
        training.update(on_step=lambda: None)
        policy = training.policy()
        # A method with whole rollouts would round its budget up. Its last update is left out.
        with suppress(OutOfSteps):
            while not training.is_finished:
                if budget.steps >= next_report:
                    examiner.report(policy)
                    interval = min(budget.steps, _SHARE_BETWEEN_POINTS * budget.limit)
                    next_report = budget.steps + interval
                training.update(on_step=lambda: None)
                policy = training.policy()
    return policy


def _train_own(method: OwnMethod, examiner: Examiner, seed: int) -> object:
    budget = examiner.budget
    make_envs = BatchMaker(examiner.case.id, examiner.config, seed)
    global_generators = Noise([], [seed])
    try:
        with global_generators.in_place(), budget.spending():
            return method.function(make_envs, budget.limit, seed, examiner.report)
    except OutOfSteps:
        if examiner.latest_policy is None:
            raise
    warnings.warn(
        "The method ran into the end of its budget, so the policy that it last reported counts.",
        stacklevel=1,
    )
    return examiner.latest_policy


def _file_of(policy: Policy, parcel: Parcel) -> bytes | None:
    """Return the contents of a policy's file, which names the driver's files and not the copies."""
    config = parcel.case.config
    if parcel.inputs:
        policy = replace(policy, config=replace(policy.config, start=config.start))
        if config.mesh is not None:
            policy = replace(policy, config=replace(policy.config, mesh=config.mesh))
    with TemporaryDirectory() as scratch:
        path = Path(scratch, POLICY_FILE)
        try:
            policy.save(path)
        except TypeError:  # A keyword that JSON cannot hold, such as a state as the start.
            warnings.warn("No policy is stored: a file cannot hold its keywords.", stacklevel=1)
            return None
        return path.read_bytes()
