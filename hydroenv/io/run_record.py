"""A run's folder, and the record in it from which the run can be repeated."""

import json
from dataclasses import asdict, dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any, Self, get_origin

from hydroenv.io.migration import complete_training_settings
from hydroenv.io.run_inputs import copy_input, is_inside_folder
from hydroenv.runtime import machine
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import new_numbered_folder, replacing

FORMAT = 2
FILE = "run.json"
MAX_BYTES = 100_000
_FOREIGN = "it was not written by `hydroenv run` or `hydroenv train`"


@dataclass(frozen=True)
class Record:
    """A run record: what a command was given, and the machine that it ran on.

    Attributes:
        command: "run" or "train".
        id: The environment's id.
        settings: The value of each flag, with the seed, and with any defaults filled in.
        inputs: For each flag that named a file, the path of its copy within the run's folder.
        versions, processor: The software and the processor that the command ran on.
        file_format: The version of the format that the record was read from.
    """

    command: str
    id: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    versions: dict[str, str]
    processor: str
    file_format: int = FORMAT

    @classmethod
    def begin(
        cls, parent: Path, name: str, command: str, env_id: str, settings: dict[str, Any]
    ) -> Path:
        """Return a new run folder, with the record and a copy of each file among the settings."""
        files = {flag: value for flag, value in settings.items() if isinstance(value, Path)}
        values = {flag: value for flag, value in settings.items() if flag not in files}
        folder = new_numbered_folder(parent, name)
        inputs = {flag: copy_input(flag, path, folder) for flag, path in files.items()}
        record = cls(command, env_id, values, inputs, machine.versions(), machine.processor())
        entries = {"hydroenv_run": FORMAT} | asdict(record)
        del entries["file_format"]
        with replacing(folder / FILE) as draft:
            draft.write(json.dumps(entries, indent=2).encode())
        return folder

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the record in a run's folder, or raise an `InputError` that says what is wrong."""
        try:
            return cls._read(folder / FILE)
        except InputError as error:
            cause = str(error)
        except OSError as error:
            cause = str(error.strerror)
        except (ValueError, RecursionError) as error:
            cause = f"it is not whole JSON ({error})"
        raise InputError(f"Cannot use the record '{folder / FILE}': {cause}.")

    def differences(self) -> list[str]:
        """Return each version or processor that has changed since, and may change the last bits."""
        recorded = self.versions | {"the processor": self.processor}
        current = machine.versions() | {"the processor": machine.processor()}
        return [f"{name} was {old}" for name, old in recorded.items() if current.get(name) != old]

    @classmethod
    def _read(cls, path: Path) -> Self:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES // 1000} kB")
        entries = json.loads(path.read_bytes())
        file_format = _checked_entry(entries, "hydroenv_run", Real)
        if file_format > FORMAT:
            raise InputError(f"its format, {file_format}, needs a newer hydroenv")
        values = {"file_format": file_format}
        for field in fields(cls):
            if field.name not in values:
                expected_type = get_origin(field.type) or field.type
                values[field.name] = _checked_entry(entries, field.name, expected_type)
        if values["command"] == "train":
            values["settings"] = complete_training_settings(values["settings"])
        record = cls(**values)
        if record.command not in ("run", "train"):
            raise InputError(f"{_FOREIGN}, as its command is {record.command!r}")
        if ":" in record.id:  # Gymnasium would import the module named before the colon.
            raise InputError("its id names a module to import")
        if not all(is_inside_folder(name) for name in record.inputs.values()):
            raise InputError("it names a file outside its folder")
        return record


def _checked_entry(entries: object, name: str, expected_type: Any) -> Any:
    """Return an entry of parsed JSON, which must exist and have the expected type."""
    if not isinstance(entries, dict) or name not in entries:
        raise InputError(f"{_FOREIGN}, as it has no {name!r}")
    if not isinstance(entries[name], expected_type):
        raise InputError(f"{_FOREIGN}, as its {name!r} is {entries[name]!r:.60}")
    return entries[name]
