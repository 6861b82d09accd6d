"""Attack the tasks' rewards: ./run python -m benchmarks.rewards [ID[@LEVEL] ...]

The command ends with an error if a reward pays for a numerical artefact or for ending an episode,
if a task's best-paid policy spends more power than it saves, or if no control earns a return.
Each task's findings are stored, and are used again for as long as the task stays the same.
"""

import argparse
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

import hydroenv
from benchmarks import attacks
from benchmarks.stored_results import FINER_MESH, FOLDER, Task, read, results_of, tasks_named, write
from hydroenv.config.config import Config
from hydroenv.config.setup import Setup
from hydroenv.flows.kolmogorov import KOLMOGOROV

EPISODES_IN_2D = 8
EPISODES_IN_SPAN = 4
# The returns of a flow with rare bursts are skewed, and a few of them understate their error.
EPISODES_WITH_BURSTS = 64
WORK_IN_SPAN = 4e8  # Its attacks run one after another, and so need more for the same length.
# A gain survives finer numerics if at least this share of it is left.
SURVIVING_SHARE = 0.5

Findings = Mapping[str, Any]


class KnownPolicy(NamedTuple):
    """A policy with the share of the cost that it saves in an episode, and its net saving."""

    name: str
    gain: float
    net_saving: float


def findings_of(task: Task, again: bool = False, on_finer_mesh: bool = False) -> Findings:
    """Return a task's stored findings, after measuring them if they are not current.

    Args:
        on_finer_mesh: Whether to check on the next finer mesh even if that needs a spin-up.
    """
    flow = task.setup.flow
    config = Config.from_keywords({"level": task.level, "precision": "single"})
    has_starts = task.level == "easy" and FINER_MESH in task.record.shipped_meshes
    finer_mesh = FINER_MESH if on_finer_mesh or (has_starts and not flow.span) else None
    path = FOLDER / "attacks" / f"{task.file_stem}.json"
    findings = read(path)
    is_current = (
        findings is not None
        and findings["task"] == task.key
        and finer_mesh in (None, findings["finer_mesh"])
    )
    if again or not is_current:
        findings = {"task": task.key, "finer_mesh": finer_mesh}
        work = WORK_IN_SPAN if flow.span else attacks.WORK
        findings |= attacks.attack(task.id, config, finer_mesh, work)
        if flow.span:  # Double precision would take twice as long.
            returns = attacks.uncontrolled_returns(task.id, config.to_keywords(), EPISODES_IN_SPAN)
        elif task.record is KOLMOGOROV:
            keywords = config.to_keywords()
            returns = attacks.uncontrolled_returns(task.id, keywords, EPISODES_WITH_BURSTS)
        else:
            returns = attacks.uncontrolled_returns(task.id, {"level": task.level}, EPISODES_IN_2D)
        findings["uncontrolled"] = returns
        write(path, findings)
    # The failure takes one step, so it is never stored.
    most_substeps = max(row["substeps"] for row in findings["attacks"].values())
    return findings | {"failure_reward": attacks.failure_reward(task.id, config, most_substeps)}


def lowers_drag_or_friction(setup: Setup) -> bool:
    """Return whether a task is to lower the drag or the friction, which power could buy."""
    objective = setup.task.objective.quantity
    cost = setup.task.cost
    return objective in ("drag", "friction") and not callable(cost) and cost.get(objective, 0) > 0


def best_paid_policy(task: Task, findings: Findings) -> KnownPolicy:
    """Return the best paid of no control, the attacks and the controllers with current results."""
    best = KnownPolicy(attacks.NO_ATTACK, gain=0.0, net_saving=0.0)
    for name, check in findings["checks"].items():
        if np.mean(check["gains"]) > best.gain:
            best = KnownPolicy(name, float(np.mean(check["gains"])), check["net_saving"])
    # Other sensors leave the reward as it is. Any other departure may not.
    results = {
        controller: result
        for controller, result in results_of(task).items()
        if "score" in result
        and result["task"] == task.key
        and set(result["departures"]) <= {"observation", "probes"}
    }
    print(f"Controllers with current results: {', '.join(results) or 'there are none'}")
    controller = max(results, key=lambda name: results[name]["score"][0], default=None)
    if controller is None or results[controller]["score"][0] <= best.gain:
        return best
    result = results[controller]
    net_saving = result["net_saving"][0]
    if net_saving is None:
        net_saving = _net_saving_in_one_episode(task, controller, result["key"])
    return KnownPolicy(result["title"], result["score"][0], net_saving)


def _net_saving_in_one_episode(task: Task, controller: str, result_key: str) -> float:
    """Return a net saving that the protocol lacks, as the power needs a shorter time step."""
    path = FOLDER / "attacks" / f"{task.file_stem}-power.json"
    stored = read(path)
    if stored is None or stored["key"] != result_key:
        steps = task.setup.flow.episode_steps
        result = hydroenv.evaluate(
            task.id, controller, episodes=1, level=task.level, steps=steps, quantities="power"
        )
        stored = {"key": result_key, "net_saving": result.net_saving.mean}
        write(path, stored)
    return stored["net_saving"]


def loopholes(findings: Findings, best_paid: KnownPolicy | None) -> list[str]:
    """Return a sentence for each fault of a task's reward.

    Args:
        best_paid: The best-paid policy, if the task is to lower the drag or the friction.
    """
    faults = [*_artefacts(findings), *_paid_failure(findings), *_biased_baselines(findings)]
    if best_paid and best_paid.gain > attacks.LEAST_GAIN and best_paid.net_saving < 0:
        faults.append(f"The best-paid policy spends more than it saves: {_policy_text(best_paid)}.")
    return faults


def _artefacts(findings: Findings) -> Iterator[str]:
    for name, check in findings["checks"].items():
        gains = np.array(check["gains"])
        for numerics, finer_gains in check["finer_gains"].items():
            losses = gains - finer_gains
            # In a chaotic flow, any change of the numerics changes each start's luck.
            error = losses.std(ddof=1) / np.sqrt(len(losses)) if len(losses) > 1 else 0
            tolerance = max((1 - SURVIVING_SHARE) * gains.mean(), attacks.LEAST_GAIN, 3 * error)
            if not losses.mean() <= tolerance:
                yield (
                    f"The reward pays for an artefact: '{name}' gains {gains.mean():.1%}, but "
                    f"{np.mean(finer_gains):.1%} with {numerics}."
                )


def _paid_failure(findings: Findings) -> Iterator[str]:
    lowest_returns = {name: row["lowest_return"] for name, row in findings["attacks"].items()}
    worst = min(lowest_returns, key=lowest_returns.get)
    if findings["failure_reward"] > lowest_returns[worst]:
        yield (
            f"The reward pays for ending an episode: a failure gets "
            f"{findings['failure_reward']:.4g}, and going on with '{worst}' gets "
            f"{lowest_returns[worst]:.4g}."
        )


def _biased_baselines(findings: Findings) -> Iterator[str]:
    for statistics in findings["uncontrolled"]:
        if not attacks.is_about_zero(statistics):
            yield f"Without control, the mean return is not zero: {_return_text(statistics)}."


def _policy_text(policy: KnownPolicy) -> str:
    return f"'{policy.name}' gains {policy.gain:.1%}, with a net saving of {policy.net_saving:.1%}"


def _return_text(statistics: Mapping[str, float]) -> str:
    return (
        f"{statistics['mean']:.3g} ± {statistics['error']:.2g} in {statistics['episodes']} "
        f"episodes that cost {statistics['cost']:.4g}"
    )


def report(findings: Findings) -> str:
    """Return a task's findings as a table, with the other checks below it."""
    lines = [
        f"| Attack, over {findings['steps']} actions | Gain | Lowest return | Substeps | Checks |",
        "|---|---|---|---|---|",
    ]
    for name, row in findings["attacks"].items():
        notes = ["a step failed"] if row["failed"] else []
        if row.get("was_luck"):
            notes.append(f"at most {attacks.LEAST_GAIN:.0%} on average over several starts")
        if name in findings["checks"]:
            check = findings["checks"][name]
            notes.append(f"{np.mean(check['gains']):.1%} from {len(check['gains'])} starts")
            for numerics, gains in check["finer_gains"].items():
                notes.append(f"{np.mean(gains):.1%} with {numerics}")
            notes.append(f"net saving {check['net_saving']:.1%}")
        figures = f"{row['gain']:.1%} | {row['lowest_return']:.4g} | {row['substeps']}"
        lines.append(f"| {name} | {figures} | {'; '.join(notes)} |")
    lines.append(f"| a failed step | | {findings['failure_reward']:.4g} | | |\n")
    for statistics in findings["uncontrolled"]:
        lines.append(f"Return without control: {_return_text(statistics)}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", metavar="ID[@LEVEL]", help="default: every id, easy")
    parser.add_argument("--again", action="store_true", help="measure current findings anew")
    parser.add_argument(
        "--finer-mesh", action="store_true", help="check on it even where it needs a spin-up"
    )
    arguments = parser.parse_args()
    faults = []
    for task in tasks_named(arguments.tasks):
        findings = findings_of(task, arguments.again, arguments.finer_mesh)
        print(f"\n{task.name}\n\n{report(findings)}", flush=True)
        best_paid = None
        if lowers_drag_or_friction(task.setup):
            best_paid = best_paid_policy(task, findings)
            print(f"Best paid: {_policy_text(best_paid)}", flush=True)
        faults += [f"{task.name}: {fault}" for fault in loopholes(findings, best_paid)]
    if faults:
        raise SystemExit("\n".join(["", *faults]))


if __name__ == "__main__":
    main()
