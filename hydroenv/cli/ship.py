"""Ship a training's policy: ./run python -m hydroenv.cli.ship FOLDER ..."""

import shlex
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

from hydroenv.cli.folders import recorded_command
from hydroenv.io.policy_file import policy_file
from hydroenv.io.run_record import Record
from hydroenv.io.training_file import training_minutes
from hydroenv.policies.policy import Policy
from hydroenv.policies.shipped import shipped_path
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import replacing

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
    path = shipped_path(record.id, level)
    shipped.save(path)
    compress(path)


def compress(path: Path) -> None:
    """Repack a NumPy archive with LZMA. A wheel's Deflate packs the agents' windows poorly."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, contents in members.items():
            # A bare `ZipInfo` has a fixed date, so the same policy gives the same bytes.
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_LZMA)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        ship(Path(name))
