"""The end of `hydroenv train`: the trained policy beside no control, in figures and in a plot."""

from pathlib import Path
from typing import TYPE_CHECKING

from hydroenv.cli.rollout import actions_in
from hydroenv.config.task_setup import TaskSetup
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
    """Run one episode from a fresh seed at each Reynolds number, and report on its last half."""
    from hydroenv.viz.plots import plot_training  # Matplotlib is optional.

    setup = evaluator.batch.setup
    policy = training.policy()
    duration = evaluation_time(setup.flow)
    seed = training.seed + training.tuning.num_envs
    runs = {}
    for reynolds in dict.fromkeys(setup.reynolds):
        episode = TestEpisodes(
            count=1,
            steps=actions_in(duration, setup.action_interval),
            first_seed=seed,
            perturbation=setup.perturbation,
            reynolds=reynolds,
        )
        uncontrolled = evaluator.uncontrolled(episode)
        controlled = evaluator.controlled(episode, lambda envs: policy)
        if uncontrolled.failed.any() or controlled.failed.any():
            raise SolverError(f"The evaluation at Re {reynolds:g} ran out of substeps.")
        runs[reynolds] = uncontrolled, controlled

    plot = folder / "training.png"
    curves = [_curves(each, training.objective, setup.task) for each in runs[max(runs)]]
    plot_training(plot, training.history, training.tuning.num_envs, training.returns.ended, *curves)
    print(f"policy: {folder / POLICY_FILE}")
    print(f"plot: {plot}")
    print(f"minutes of training: {training.seconds / 60:.1f}")
    print(f"from time {duration / 2:g} to {duration:g}, with seed {seed}")
    for reynolds, pair in runs.items():
        where = f" at Re {reynolds:g}" if len(runs) > 1 else ""
        _print_figures(evaluator.compare(*pair), training.objective, setup.task, where)


def _curves(runs: Runs, lowered: str, task: TaskSetup) -> Curves:
    quantities = [(name, runs.first_curve(name)) for name in (lowered, task.objective.signal)]
    return Curves(runs.time[0], quantities, runs.control[0])


def _print_figures(result: Evaluation, lowered: str, task: TaskSetup, where: str) -> None:
    """Print the means and the savings.

    Args:
        lowered: What the training lowered: the objective, or "cost" if the task has its own.
    """
    further = [name for name in task.reported if name != task.objective.signal]
    for name in dict.fromkeys([lowered, task.objective.quantity, *further]):
        if name in result.controlled:
            print(f"mean {name} without control{where}: {result.uncontrolled[name].mean:.5g}")
            print(f"mean {name} with the policy{where}: {result.controlled[name].mean:.5g}")
    if result.uncontrolled[result.spent].mean > 0:
        print(f"net saving of {result.spent}{where}: {100 * result.net_saving.mean:.1f} %")
    before = result.uncontrolled[lowered].mean
    after = result.controlled[lowered].mean
    if before:
        print(f"{lowered} saving{where}: {100 * (before - after) / abs(before):.1f} %")
