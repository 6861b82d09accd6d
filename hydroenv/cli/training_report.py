"""The end of `hydroenv train`: the trained policy against no control, in numbers and a plot."""

from pathlib import Path
from typing import TYPE_CHECKING

from hydroenv.cli.rollout import count_actions
from hydroenv.config.task_setup import TaskSetup
from hydroenv.evaluation.candidate import Candidate
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.evaluation.result import Evaluation
from hydroenv.evaluation.runs import Runs, TestEpisodes
from hydroenv.io.policy_file import POLICY_FILE
from hydroenv.runtime.errors import SolverError
from hydroenv.spec.flow import evaluation_time
from hydroenv.viz.traces import Curves

if TYPE_CHECKING:
    from hydroenv.training.base import Training


def evaluate_trained_policy(training: "Training", evaluator: Evaluator, folder: Path) -> None:
    """Run one episode from a fresh seed at each Reynolds number, and report on its last half.

    The plot shows the episode at the highest Reynolds number.
    """
    from hydroenv.viz.plots import plot_training  # Matplotlib is optional.

    setup = evaluator.batch.setup
    policy = training.policy()
    candidate = Candidate("the trained policy", lambda envs: policy.fresh())
    duration = evaluation_time(setup.flow)
    num_envs = training.hyperparameters.num_envs
    seed = training.seed + num_envs  # The first seed that no environment of the training had.

    runs_by_reynolds = {}
    for reynolds in dict.fromkeys(setup.reynolds):
        episode = TestEpisodes(
            count=1,
            steps=count_actions(duration, setup.action_interval),
            first_seed=seed,
            perturbation=setup.perturbation,
            reynolds=reynolds,
        )
        uncontrolled = evaluator.uncontrolled(episode)
        controlled = evaluator.controlled(episode, candidate)
        if uncontrolled.failed.any() or controlled.failed.any():
            raise SolverError(f"The evaluation at Re {reynolds:g} ran out of substeps.")
        runs_by_reynolds[reynolds] = (uncontrolled, controlled)

    plot_path = folder / "training.png"
    uncontrolled, controlled = runs_by_reynolds[max(runs_by_reynolds)]
    plot_training(
        plot_path,
        training.history,
        num_envs,
        training.returns.ended,
        _curves(uncontrolled, training.objective, setup.task),
        _curves(controlled, training.objective, setup.task),
    )

    print(f"policy: {folder / POLICY_FILE}")
    print(f"plot: {plot_path}")
    print(f"minutes of training: {training.seconds / 60:.1f}")
    print(f"from time {duration / 2:g} to {duration:g}, with seed {seed}")
    for reynolds, (uncontrolled, controlled) in runs_by_reynolds.items():
        suffix = f" at Re {reynolds:g}" if len(runs_by_reynolds) > 1 else ""
        result = evaluator.compare(uncontrolled, controlled, candidate)
        _print_means_and_savings(result, training.objective, setup.task, suffix)


def _curves(runs: Runs, objective: str, task: TaskSetup) -> Curves:
    """Return the objective, the signal and the control over the first episode."""
    quantities = [(name, runs.curves(name)[0]) for name in (objective, task.objective.signal)]
    return Curves(runs.time[0], quantities, runs.control[0])


def _print_means_and_savings(
    result: Evaluation, objective: str, task: TaskSetup, suffix: str
) -> None:
    """Print the means with and without control, and the savings.

    Args:
        objective: What the training lowered: the flow's objective, or "cost" if the task has a
            cost of its own.
        suffix: Text to put after each label, such as " at Re 100".
    """
    other_names = [name for name in task.reported if name != task.objective.signal]
    for name in dict.fromkeys([objective, task.objective.quantity, *other_names]):
        if name in result.controlled:
            print(f"mean {name} without control{suffix}: {result.uncontrolled[name].mean:.5g}")
            print(f"mean {name} with the policy{suffix}: {result.controlled[name].mean:.5g}")
    if "power" in result.controlled and result.uncontrolled[result.spent].mean > 0:
        print(f"net saving of {result.spent}{suffix}: {100 * result.net_saving.mean:.1f} %")

    uncontrolled = result.uncontrolled[objective].mean
    controlled = result.controlled[objective].mean
    if uncontrolled != 0:
        percent_saved = 100 * (uncontrolled - controlled) / abs(uncontrolled)
        print(f"{objective} saving{suffix}: {percent_saved:.1f} %")
