"""Ship a training's policy: ./run python -m hydroenv.cli.ship FOLDER ..."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path

from hydroenv.cli.folders import recorded_command
from hydroenv.io.policy_file import policy_file
from hydroenv.io.run_record import Record
from hydroenv.io.training_file import training_minutes
from hydroenv.policies.policy import Policy
from hydroenv.policies.shipped import shipped_path
from hydroenv.runtime.errors import InputError

# A cost may shape a training, and fewer planes make it cheaper. Neither is part of the task.
_TRAINING_ONLY_SETTINGS = ("cost", "lift_weight", "control_weight", "planes")


def ship(folder: Path) -> None:
    """Copy a training's policy into the package, with the command that trained it."""
    policy = Policy.load(policy_file(folder))
    record = Record.load(folder)
    if record.inputs:
        raise InputError(f"The training in '{folder}' read files, which its users would lack.")
    shipped = replace(
        policy,
        config=policy.config.without(*_TRAINING_ONLY_SETTINGS),
        command=shlex.join(["hydroenv", *recorded_command(record, folder, record.id)]),
        minutes=training_minutes(folder),
    )
    level = shipped.keywords.get("level", "easy")
    shipped.save(shipped_path(record.id, level))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        ship(Path(name))
