"""The end of a training: the trained policy against no control, in numbers and a plot."""

from collections.abc import Iterator
from math import ceil
from pathlib import Path

from hydroenv.config.task_setup import TaskSetup
from hydroenv.evaluation.candidate import Candidate
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.evaluation.result import Evaluation
from hydroenv.evaluation.runs import Runs, TestEpisodes
from hydroenv.io.policy_file import POLICY_FILE
from hydroenv.runtime.errors import SolverError
from hydroenv.spec.flow import evaluation_time
from hydroenv.training.method import Method
from hydroenv.viz.traces import Curves


def evaluate_trained_policy(
    training: Method, evaluator: Evaluator, folder: Path
) -> tuple[Evaluation, str]:
    """Run one episode from a fresh seed at each Reynolds number, and plot that at the highest.

    Returns:
        The evaluation at the highest Reynolds number, and a report on the last halves of all.
    """
    from hydroenv.viz.plots import plot_training  # Matplotlib is optional.

    setup = evaluator.batch.setup
    policy = training.policy()
    candidate = Candidate("the trained policy", lambda envs: policy.fresh())
    duration = evaluation_time(setup.flow)
    steps = ceil(duration / setup.action_interval * (1 - 1e-12))  # Round-off must add no action.
    seed = training.fresh_seed

    runs_by_reynolds = {}
    for reynolds in dict.fromkeys(setup.reynolds):
        episode = TestEpisodes(
            count=1,
            steps=steps,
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
        *training.curve(),
        training.returns.ended,
        _curves(uncontrolled, training.objective, setup.task),
        _curves(controlled, training.objective, setup.task),
    )

    lines = [
        *training.choices(),
        f"policy: {folder / POLICY_FILE}",
        f"plot: {plot_path}",
        f"minutes of training: {training.seconds / 60:.1f}",
        f"from time {duration / 2:g} to {duration:g}, with seed {seed}",
    ]
    results = {}
    for reynolds, (uncontrolled, controlled) in runs_by_reynolds.items():
        suffix = f" at Re {reynolds:g}" if len(runs_by_reynolds) > 1 else ""
        results[reynolds] = evaluator.compare(uncontrolled, controlled, candidate)
        lines += _means_and_savings(results[reynolds], training.objective, setup.task, suffix)
    return results[max(results)], "\n".join(lines)


def _curves(runs: Runs, objective: str, task: TaskSetup) -> Curves:
    """Return the objective, the signal and the control over the first episode."""
    quantities = [(name, runs.curves(name)[0]) for name in (objective, task.objective.signal)]
    return Curves(runs.time[0], quantities, runs.control[0])


def _means_and_savings(
    result: Evaluation, objective: str, task: TaskSetup, suffix: str
) -> Iterator[str]:
    """Yield lines with the means with and without control, and the savings.

    Args:
        objective: What the training lowered: the flow's objective, or "cost" if the task has a
            cost of its own.
        suffix: Text to put after each label, such as " at Re 100".
    """
    other_names = [name for name in task.reported if name != task.objective.signal]
    for name in dict.fromkeys([objective, task.objective.quantity, *other_names]):
        if name in result.controlled:
            yield f"mean {name} without control{suffix}: {result.uncontrolled[name].mean:.5g}"
            yield f"mean {name} with the policy{suffix}: {result.controlled[name].mean:.5g}"
    if "power" in result.controlled and result.uncontrolled[result.spent].mean > 0:
        yield f"net saving of {result.spent}{suffix}: {100 * result.net_saving.mean:.1f} %"

    uncontrolled = result.uncontrolled[objective].mean
    controlled = result.controlled[objective].mean
    if uncontrolled != 0:
        percent_saved = 100 * (uncontrolled - controlled) / abs(uncontrolled)
        yield f"{objective} saving{suffix}: {percent_saved:.1f} %"
