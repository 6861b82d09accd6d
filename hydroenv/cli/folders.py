"""The folder of a run or a training, and the way back from its record to its command."""

import warnings
from argparse import Namespace
from pathlib import Path

from gymnasium.envs.registration import EnvSpec

from hydroenv.envs.registry import find_spec, short_name
from hydroenv.io.run_record import Record
from hydroenv.runtime.errors import InputError

NOT_SETTINGS = ("command", "id", "output", "resume", "device", "own_defaults")


def begin_folder(command: str, spec: EnvSpec, arguments: Namespace) -> Path:
    settings = {
        name: value
        for name, value in vars(arguments).items()
        if name not in NOT_SETTINGS and value is not None and value is not False
    }
    folder = Record.begin(arguments.output, short_name(spec), command, spec.id, settings)
    print(f"folder: {folder}", flush=True)
    return folder


def recorded_command(folder: Path, env_id: str | None) -> list[str]:
    """A record as the words of a command, so that it meets the checks that a typed one does.

    Args:
        env_id: If given, as `module:Name`, it imports a user's flow, which a record cannot.
    """
    record = Record.load(folder)
    if env_id and (given := find_spec(env_id).id) != record.id:
        raise InputError(f"The run in '{folder}' is of {record.id}, not {given}.")
    if differences := record.differences():
        warnings.warn(f"The result may differ, as {'; '.join(differences)}.", stacklevel=1)
    files = {flag: folder / name for flag, name in record.inputs.items()}
    if missing := [path for path in files.values() if not path.is_file()]:
        raise InputError(f"The run's input '{missing[0]}' is missing.")
    words = [record.command, record.id]
    for name, value in (record.settings | files).items():
        flag, items = f"--{name.replace('_', '-')}", value if isinstance(value, list) else []
        # Nothing in a record may choose where to write.
        if not name.isidentifier() or name in NOT_SETTINGS or any("--" in str(i) for i in items):
            raise InputError(f"The record in '{folder}' has a setting that none can: {name!r}.")
        if value is True or isinstance(value, list):
            words += [flag, *map(_word, items)]
        elif value is not None and value is not False:  # Those stand for a flag that is left out.
            words.append(f"{flag}={_word(value)}")
    return words


def _word(value: object) -> str:
    """JSON has one kind of number, so 5.0 must serve where a flag takes a whole one."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
