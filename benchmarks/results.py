"""Fill docs/results.md: ./run python -m benchmarks.results [NAME[@LEVEL] ...] [--methods M ...]

It replaces the rows that it measures, and keeps the others.
"""

import argparse
import re
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import hydroenv
from hydroenv.baselines.classical import classical
from hydroenv.cli import main as hydroenv_command
from hydroenv.control.training import METHODS, minutes_spent
from hydroenv.envs.registry import find_spec
from hydroenv.evaluation.protocol import Trial
from hydroenv.evaluation.result import Estimate

PAGE = Path(__file__).parent.parent / "docs" / "results.md"
SHIPPED = ["classical", "shipped"]


class Task(NamedTuple):
    """Attributes:
    shown: The quantities to state beside the cost.
    methods: Those of training that are run afresh, beside the controllers that ship.
    """

    mesh: str = "coarse"
    episodes: int = 10
    shown: tuple[str, ...] = ("drag",)
    published: str = ""
    methods: tuple[str, ...] = ()


TASKS = {
    "CylinderRotary": Task(methods=("ppo", "sac", "gradient")),
    "CylinderJets": Task(),
    "ChannelCylinderJets": Task("medium", 4, ("drag", "lift"), "6.7 % of the drag (FluidGym)"),
    "ChannelCylinderJets@medium": Task(
        "medium", 2, ("drag", "lift"), "21.2 % of the drag (FluidGym)"
    ),
    "ChannelCylinderJets@hard": Task(
        "medium", 2, ("drag", "lift"), "44.4 % of the drag (FluidGym)"
    ),
    "Cavity": Task(shown=()),
    "Pinball": Task(shown=("power",)),
    "Pinball-v1": Task(shown=("drag", "power")),
    "BackwardStep": Task(shown=()),
    "RayleighBenard": Task(shown=(), published="20 % (FluidGym)"),
    "RayleighBenard@medium": Task(episodes=8, shown=(), published="18 % (FluidGym)"),
    "RayleighBenard@hard": Task(episodes=8, shown=(), published="14 % (FluidGym)"),
    "Airfoil": Task("medium", 2, ("lift", "drag"), "59 % between walls (FluidGym)"),
    "AirfoilGust": Task("medium", 4, ("lift_error",)),
    "ElasticCylinder": Task(
        "medium", 2, ("displacement_amplitude",), "99.6 % of the amplitude (Ren et al.)"
    ),
    "CylinderJets3D": Task(episodes=3, published="6 to 9 % of the drag between walls (FluidGym)"),
    "RayleighBenard3D": Task(episodes=4, shown=(), published="18 % (FluidGym)"),
    "TurbulentChannel": Task(episodes=48, shown=(), published="43 % (Guastoni et al.)"),
}


def contestant(name: str, level: str, method: str) -> tuple[object, str, str]:
    """A policy for `evaluate`, its title, and its minutes."""
    if method == "classical":
        return method, f"classical: {classical(find_spec(name).id, level).title}", ""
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
        return hydroenv.load_policy(run), method, f"{minutes_spent(run):.1f}"


def measure(case: str, task: Task, methods: list[str] | None) -> None:
    (name, level, *_), uncontrolled = [*case.split("@"), "easy"], None
    for method in methods or [*SHIPPED, *task.methods]:
        policy, title, minutes = contestant(name, level, method)
        trial = Trial(name, policy, task.episodes, level, {"mesh": task.mesh})
        uncontrolled = uncontrolled or trial.run(None, with_control=False)
        result = trial.summary(uncontrolled, trial.run(None, with_control=True))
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
        task = TASKS[case]._replace(mesh=arguments.mesh or TASKS[case].mesh)
        measure(case, task, arguments.methods)
