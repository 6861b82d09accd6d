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
_TRAINING_ONLY_SETTINGS = ("cost", "lift_weight", "control_weight", "planes")


def ship(folder: Path) -> None:
    """Copy a training's policy into the package, with the command that trained it."""
    policy = Policy.load(policy_file(folder))
    record = Record.load(folder)
    shipped = replace(
        policy,
        config=policy.config.without(*_TRAINING_ONLY_SETTINGS),
        command=_training_command(record),
        minutes=minutes_spent(folder),
    )
    level = shipped.keywords.get("level", "easy")
    shipped.save(shipped_path(record.id, level))


def _training_command(record: Record) -> str:
    """Return the command line that has the settings of a run record."""
    words = ["hydroenv", "train", short_name(find_spec(record.id))]
    for name, value in record.settings.items():
        words.append(f"--{name.replace('_', '-')}")
        if isinstance(value, list):
            words += value
        else:
            words.append(json.dumps(value).strip('"'))
    return shlex.join(words)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        ship(Path(name))
