"""A training in a folder: saved after every update, and evaluated at the end."""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from hydroenv.evaluation.result import Evaluation
from hydroenv.io.policy_file import POLICY_FILE
from hydroenv.io.training_file import TRAINING_FILE
from hydroenv.policies.policy import Policy
from hydroenv.runtime.files import exclusive_use
from hydroenv.runtime.interrupts import uninterrupted
from hydroenv.runtime.progress import announce, progress
from hydroenv.training import METHODS
from hydroenv.training.method import Method
from hydroenv.training.plan import Plan
from hydroenv.training.report import evaluate_trained_policy


@dataclass(frozen=True, eq=False)
class TrainingResult:
    """The result of `train`, which prints as the command's report.

    Attributes:
        policy: The trained policy, as `load_policy` gives it.
        folder: The folder with the policy, the run record, the curves and the training's state.
        evaluation: The policy against no control, in one episode from a fresh seed. With several
            Reynolds numbers, the episode is at the highest. For an official result with error
            bars, pass the policy to `evaluate`.
        history: The learning curve, as two arrays: "steps" counts the simulated actions so far, and
            "objective" is the mean at that count of what the training lowers.
        objective: The name of what the training lowers: a quantity, or "cost".
        steps: The actions that the training simulated, summed over the environments.
        seconds: The training's CPU time.
        report: The text that the command prints.
    """

    policy: Policy = field(repr=False)
    folder: Path
    evaluation: Evaluation = field(repr=False)
    history: dict[str, np.ndarray] = field(repr=False)
    objective: str
    steps: int
    seconds: float
    report: str = field(repr=False)

    def __str__(self) -> str:
        return self.report


def run_training(plan: Plan, folder: Path) -> TrainingResult:
    """Start a training in a folder, or go on with the one that the folder holds."""
    with exclusive_use(folder):
        for note in plan.notes:
            announce(note)
        method_class = resolve_name(METHODS[plan.method])
        training: Method = method_class(plan.env_id, plan.config, plan.hyperparameters, plan.seed)
        if (folder / TRAINING_FILE).exists():
            training.load(folder / TRAINING_FILE)
        _make_remaining_updates(training, folder)
        training.policy().save(folder / POLICY_FILE)
        evaluation, report = evaluate_trained_policy(training, plan.evaluator, folder)
    steps, objective_means = training.curve()
    return TrainingResult(
        policy=training.policy(),
        folder=folder,
        evaluation=evaluation,
        history={"steps": steps, "objective": objective_means},
        objective=training.objective,
        steps=training.steps_done,
        seconds=training.seconds,
        report="\n".join([*plan.notes, report]),
    )


def _make_remaining_updates(training: Method, folder: Path) -> None:
    from hydroenv.io.returns_log import ReturnsLog  # It needs an optional package.

    log = ReturnsLog(folder)
    bar = progress("Training", "steps", training.total_steps, training.steps_done)
    with closing(log), bar:
        log.write(training.returns.ended)
        while not training.is_finished:
            training.update(on_step=lambda: bar.update(training.steps_done - bar.n))
            with uninterrupted():
                training.save(folder / TRAINING_FILE)
                training.policy().save(folder / POLICY_FILE)
                log.write(training.returns.ended)
            bar.set_postfix_str(training.status, refresh=False)
