"""Ship a training's policy: ./run python -m hydroenv.policies.ship FOLDER ..."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from hydroenv.envs.registry import find_spec, short_name
from hydroenv.io.policy_file import policy_file
from hydroenv.io.run_record import Record
from hydroenv.io.training_file import minutes_spent
from hydroenv.policies.policy import Policy
from hydroenv.policies.shipped import shipped_path

# A cost may shape a training, and fewer planes make it cheaper. Neither is part of the task.
_OF_TRAINING_ALONE = "cost", "lift_weight", "control_weight", "planes"


def ship(folder: Path) -> None:
    """Copy a training's policy into the package, with the command that trained it."""
    policy = Policy.load(policy_file(folder))
    record = Record.load(folder)
    words = ["hydroenv", "train", short_name(find_spec(record.id))]
    for name, value in record.settings.items():
        values = value if isinstance(value, list) else [json.dumps(value).strip('"')]
        words += [f"--{name.replace('_', '-')}", *values]
    shipped = replace(
        policy,
        config=policy.config.without(*_OF_TRAINING_ALONE),
        command=shlex.join(words),
        minutes=minutes_spent(folder),
    )
    shipped.save(shipped_path(record.id, shipped.keywords.get("level", "easy")))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        ship(Path(name))
