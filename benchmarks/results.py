"""Fill docs/results.md: ./run python -m benchmarks.results [NAME[@LEVEL] ...] [--methods M ...]

It replaces the rows that it measures, and keeps the others.
"""

import argparse
import re
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hydroenv
from hydroenv.cli import main as hydroenv_command
from hydroenv.config.config import Config
from hydroenv.envs.registry import find_spec, short_name
from hydroenv.evaluation.candidate import candidate_for, classical_for
from hydroenv.evaluation.evaluator import Evaluator
from hydroenv.evaluation.protocol import evaluation_config
from hydroenv.evaluation.result import Estimate
from hydroenv.evaluation.runs import TestEpisodes
from hydroenv.flows.record import Benchmark
from hydroenv.flows.registry import NAMESPACE, RECORDS
from hydroenv.io.training_file import training_minutes
from hydroenv.spec.flow import evaluation_steps
from hydroenv.training import METHODS

PAGE = Path(__file__).parent.parent / "docs" / "results.md"
SHIPPED = ["classical", "shipped"]


def benchmarks_by_case() -> dict[str, Benchmark]:
    """Return the records' benchmarks, by a name such as "Cavity" or "Cavity@hard"."""
    cases = {}
    for record in RECORDS:
        name = short_name(find_spec(f"{NAMESPACE}/{record.id}"))
        for level, benchmark in record.benchmarks.items():
            cases[name if level == "easy" else f"{name}@{level}"] = benchmark
    return cases


TASKS = benchmarks_by_case()


def contestant(name: str, level: str, method: str) -> tuple[object, str, str]:
    """A policy for `evaluate`, its title, and its minutes."""
    if method == "classical":
        return method, f"classical: {classical_for(find_spec(name).id, level).title}", ""
    if method == "shipped":
        policy = hydroenv.load_policy(find_spec(name).id, level)
        trained_by = re.search(r"--method (\w+)", policy.command)
        return method, f"shipped: {trained_by[1]}", f"{policy.minutes:.1f}"
    with TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        if hydroenv_command(
            ["train", name, "--level", level, "--method", method, "--output", folder]
        ):
            raise SystemExit(f"The training by {method} failed.")
        (run,) = Path(folder).iterdir()
        return hydroenv.load_policy(run), method, f"{training_minutes(run):.1f}"


def measure(case: str, task: Benchmark, methods: list[str] | None) -> None:
    (name, level, *_), uncontrolled = [*case.split("@"), "easy"], None
    for method in methods or [*SHIPPED, *task.methods]:
        policy, title, minutes = contestant(name, level, method)
        id = find_spec(name).id
        candidate = candidate_for(id, policy, level)
        overrides = Config(mesh=task.mesh, flow_keywords={"level": level})
        config = evaluation_config(id, candidate.config, overrides)
        evaluator = Evaluator(id, config, batch_size=task.episodes)
        steps = evaluation_steps(evaluator.batch.setup.flow)
        episodes = TestEpisodes(count=task.episodes, steps=steps)
        uncontrolled = uncontrolled or evaluator.uncontrolled(episodes)
        controlled = evaluator.controlled(episodes, candidate.make_controller)
        result = evaluator.compare(uncontrolled, controlled)
        before, after = result.uncontrolled, result.controlled
        also = [
            f"{k.replace('_', ' ')} {before[k].mean:.4g} → {after[k].mean:.4g}" for k in task.shown
        ]
        also += [f"{result.failed} episodes failed"] * bool(result.failed)
        savings = (
            f"{Estimate(*100 * np.array(x)):.1f}" for x in (result.saving, result.net_saving)
        )
        cells = [title, f"{task.mesh}, {task.episodes}", f"{before['cost'].mean:.4g}", *savings]
        keep(f"| `{case}` | {' | '.join([*cells, '; '.join(also), minutes, task.published])} |")


def keep(row: str) -> None:
    def place(row: str) -> tuple[int, int]:
        case, method = re.match(r"\| `(\S+)` \| (\w+)", row).groups()
        return list(TASKS).index(case), [*SHIPPED, *METHODS].index(method)

    print(row, flush=True)
    lines = [*PAGE.read_text(encoding="utf-8").splitlines(), row]
    rows = {place(line): line for line in lines if line.startswith("| `")}
    lines = [line for line in lines if not line.startswith("| `")] + [rows[k] for k in sorted(rows)]
    PAGE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=list(TASKS), help="default: all")
    parser.add_argument("--methods", nargs="+", choices=[*SHIPPED, *METHODS])
    parser.add_argument("--mesh", help="default: each task's own")
    arguments = parser.parse_args()
    for case in arguments.cases or TASKS:
        task = replace(TASKS[case], mesh=arguments.mesh or TASKS[case].mesh)
        measure(case, task, arguments.methods)
