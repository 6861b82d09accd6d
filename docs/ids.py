"""Write docs/ids.md from the ids' records: ./run python docs/ids.py"""

import inspect
from collections.abc import Iterable, Sequence
from pathlib import Path

import gymnasium as gym

from hydroenv.config.summary import TaskSummary
from hydroenv.flows.levels import LEVELS
from hydroenv.flows.record import TaskRecord
from hydroenv.flows.registry import NAMESPACE, RECORDS
from hydroenv.flows.removed import REMOVED_IDS, RemovedId

PAGE = Path(__file__).with_name("ids.md")
TEMPLATE = """# The built-in ids

<!-- docs/ids.py writes this page. -->

Each id is in the namespace `hydroenv`, as in `gym.make("hydroenv/Cavity-v0")`. The command and the
package's functions also accept the id alone. A name without a version means the newest version.

An id and a level name one task, which `gym.make`, `train` and `evaluate` all use. The table, like
`hydroenv list`, shows the default level. The budget is the simulated steps of a run in a
[study](studies.md#the-budget).

{tasks}

## Removed ids

Using one of these raises an `InputError`. Their [stored files](files.md#files-of-release-01) open.

{removed}

## Levels

The keyword `level` chooses one of three [levels](benchmark.md#levels).

{levels}
"""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def task_row(record: TaskRecord) -> list[str]:
    env = gym.make(f"{NAMESPACE}/{record.id}")
    task = inspect.getdoc(record.make_flow).partition("\n")[0]
    summary = TaskSummary.of(record.make_flow())
    return [
        f"[`{record.id}`](flows/{record.page}.md)",
        task,
        f"{env.action_space.shape[0]:,}",
        summary.sensors,
        f"{env.observation_space.shape[0]:,}",
        f"`{summary.cost}`",
        summary.episode,
        f"{record.budget:,}",
    ]


def removed_row(removed: RemovedId) -> list[str]:
    return [f"`{removed.id}`", removed.reason, f"`{removed.line}`"]


def level_row(record: TaskRecord) -> list[str]:
    by_reynolds = [f"Re {record.make_flow(level=level).reynolds:,g}" for level in LEVELS]
    return [f"`{record.id}`", *(record.levels or by_reynolds)]


def page() -> str:
    return TEMPLATE.format(
        tasks=table(
            ["Id", "Task", "Actions", "Sensors", "Observed values", "Cost", "Episode", "Budget"],
            map(task_row, RECORDS),
        ),
        removed=table(["Id", "Removed, as", "The same problem"], map(removed_row, REMOVED_IDS)),
        levels=table(["Id", *(f'`"{level}"`' for level in LEVELS)], map(level_row, RECORDS)),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
