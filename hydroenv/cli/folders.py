"""The folder of a run or a training, and the conversion of its run record back into a command."""

import warnings
from argparse import Namespace
from pathlib import Path

from gymnasium.envs.registration import EnvSpec

from hydroenv.cli.keywords import flag_name
from hydroenv.config.mesh_choice import COARSE, is_tuned
from hydroenv.config.setup import Setup
from hydroenv.envs.registry import find_spec, short_name
from hydroenv.flows.removed import current_id
from hydroenv.io.run_record import Record
from hydroenv.runtime.errors import InputError

NOT_SETTINGS = ("command", "id", "output", "resume", "device", "flow_keyword_defaults")
"""The parsed arguments that a run record never holds among its settings."""


def name_tuned_mesh(arguments: Namespace, setup: Setup) -> None:
    """If the Reynolds number chose the coarse mesh, write the mesh's name into the arguments."""
    if arguments.mesh in (None, COARSE) and is_tuned(setup.config.mesh):
        arguments.mesh = setup.config.mesh


def create_run_folder(command: str, spec: EnvSpec, arguments: Namespace) -> Path:
    """Create a new folder with the command's run record, and print and return the folder's path."""
    settings = {
        name: value
        for name, value in vars(arguments).items()
        if name not in NOT_SETTINGS and value is not None and value is not False
    }
    folder = Record.begin(arguments.output, short_name(spec), command, spec.id, settings)
    print(f"folder: {folder}", flush=True)
    return folder


def recorded_command(record: Record, folder: Path, env_id: str | None) -> list[str]:
    """Return a run record as the words of a command line.

    Parsing these words puts the record through the same checks as a typed command.

    Args:
        folder: The folder that the record was read from, which holds the run's input files.
        env_id: The id that the user typed, if any. In the form `module:Name` it imports a user's
            flow, which a record is not allowed to do.
    """
    recorded_id = current_id(record.id)
    if env_id:
        typed_id = find_spec(env_id).id
        if typed_id != recorded_id:
            raise InputError(f"The run in '{folder}' is of {recorded_id}, not {typed_id}.")

    differences = record.differences()
    if differences:
        warnings.warn(f"The result may differ, as {'; '.join(differences)}.", stacklevel=1)

    input_files = {setting: folder / file_name for setting, file_name in record.inputs.items()}
    for path in input_files.values():
        if not path.exists():
            raise InputError(f"The run's input '{path}' is missing.")

    words = [record.command, recorded_id]
    for name, value in (record.settings | input_files).items():
        if not _is_safe_setting(name, value):
            raise InputError(f"The record in '{folder}' has a forbidden setting: {name!r}.")
        words += _setting_as_words(name, value)
    return words


def _is_safe_setting(name: str, value: object) -> bool:
    """Return whether a setting adds no forbidden flag: a record must not choose where to write."""
    hides_flag = isinstance(value, list) and any("--" in str(item) for item in value)
    return name.isidentifier() and name not in NOT_SETTINGS and not hides_flag


def _setting_as_words(name: str, value: object) -> list[str]:
    flag = flag_name(name)
    if value is None or value is False:
        return []
    if value is True:
        return [flag]
    if isinstance(value, list):
        return [flag, *map(_value_as_word, value)]
    return [f"{flag}={_value_as_word(value)}"]


def _value_as_word(value: object) -> str:
    # JSON has one kind of number, so 5.0 must be accepted by a flag that takes an integer.
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return str(value)
