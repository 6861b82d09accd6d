"""Ship a training's policy: ./run python -m hydroenv.baselines.ship FOLDER ..."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydroenv.baselines.shipped import shipped_path
from hydroenv.control.policy import Policy, policy_file
from hydroenv.control.training import minutes_spent
from hydroenv.envs.registry import find_spec, short_name
from hydroenv.envs.task_keywords import SHORTHANDS
from hydroenv.output.record import Record


def ship(folder: Path) -> None:
    """With its command. A cost that shaped its training, or the fewer planes that made that
    cheaper, are no part of its task."""
    policy, record = Policy.load(policy_file(folder)), Record.load(folder)
    keywords = {
        name: value
        for name, value in policy.keywords.items()
        if name not in ("cost", *SHORTHANDS, "planes")
    }
    words = ["hydroenv", "train", short_name(find_spec(record.id))]
    for name, value in record.settings.items():
        values: Any = value if isinstance(value, list) else [json.dumps(value).strip('"')]
        words += [f"--{name.replace('_', '-')}", *values]
    minutes = minutes_spent(folder)
    shipped = replace(policy, keywords=keywords, command=shlex.join(words), minutes=minutes)
    shipped.save(shipped_path(record.id, keywords.get("level", "easy")))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        ship(Path(name))
