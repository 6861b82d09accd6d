"""Write docs/ids.md from the ids' records: ./run python docs/ids.py"""

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from pathlib import Path

import gymnasium as gym
import numpy as np

from hydroenv.flows.levels import LEVELS
from hydroenv.flows.record import TaskRecord
from hydroenv.flows.registry import NAMESPACE, RECORDS
from hydroenv.spec.hyperparameters import Hyperparameters
from hydroenv.training.defaults import UNUSED_HYPERPARAMETERS, defaults_for

PAGE = Path(__file__).with_name("ids.md")
TEMPLATE = """# The built-in ids

<!-- docs/ids.py writes this page. -->

Each id is in the namespace `hydroenv`, as in `gym.make("hydroenv/Cavity-v0")`. The command and the
package's functions also accept the id alone. A name without a version means the newest version.

{tasks}

## Levels

The keyword `level` chooses one of three [levels](benchmark.md#levels).

{levels}

## Training

These are the defaults of [`hydroenv train`](training.md). Each column is a flag. With PPO:

{ppo}

With `--method gradient`:

{gradient}
"""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def sensor_names(observation) -> str:
    """Return the names of an observation's sensors, of which some may be a dictionary's keys."""
    names = []
    for sensor in np.atleast_1d(observation).tolist():
        names += [sensor] if isinstance(sensor, str) else list(sensor)
    return " ".join(names)


def task_row(record: TaskRecord) -> list[str]:
    env = gym.make(f"{NAMESPACE}/{record.id}")
    task = inspect.getdoc(record.make_flow).partition("\n")[0]
    return [
        f"[`{record.id}`](flows/{record.page}.md)",
        task,
        f"{env.action_space.shape[0]:,}",
        sensor_names(record.make_flow().observation),
        f"{env.observation_space.shape[0]:,}",
    ]


def level_row(record: TaskRecord) -> list[str]:
    by_reynolds = [f"Re {record.make_flow(level=level).reynolds:,g}" for level in LEVELS]
    return [f"`{record.id}`", *(record.levels or by_reynolds)]


def training_table(method: str) -> str:
    unused = UNUSED_HYPERPARAMETERS.get(method, ())
    names = [field.name for field in fields(Hyperparameters) if field.name not in unused]
    rows = []
    for record in RECORDS:
        flow = record.make_flow()
        defaults = defaults_for(f"{NAMESPACE}/{record.id}", flow, method)
        values = asdict(defaults.hyperparameters)
        sensors = sensor_names(defaults.sensors or flow.observation)
        rows.append([f"`{record.id}`", sensors, *(f"{values[name]:,g}" for name in names)])
    flags = [f"`--{name.replace('_', '-')}`" for name in ["observation", *names]]
    return table(["Id", *flags], rows)


def page() -> str:
    return TEMPLATE.format(
        tasks=table(
            ["Id", "Task", "Actions", "Sensors", "Observed values"], map(task_row, RECORDS)
        ),
        levels=table(["Id", *(f'`"{level}"`' for level in LEVELS)], map(level_row, RECORDS)),
        ppo=training_table("ppo"),
        gradient=training_table("gradient"),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
