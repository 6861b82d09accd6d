"""A run's folder, and the record in it from which the run can be repeated."""

import json
import shutil
from dataclasses import asdict, dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any, Self, get_origin

from hydroenv.runtime import machine
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.files import new_numbered_folder, replacing

FORMAT = 1
FILE = "run.json"
MAX_BYTES = 100_000
_FOREIGN = "it was not written by `hydroenv run` or `hydroenv train`"


@dataclass(frozen=True)
class Record:
    """What a command was given, and what it ran on.

    Attributes:
        settings: The value of each flag, with the seed, and with any defaults filled in.
        inputs: For each flag that named a file, the name of its copy in the folder.
    """

    command: str
    id: str
    settings: dict[str, Any]
    inputs: dict[str, str]
    versions: dict[str, str]
    processor: str

    @classmethod
    def begin(
        cls, parent: Path, name: str, command: str, env_id: str, settings: dict[str, Any]
    ) -> Path:
        """Make a new folder with the record, and with a copy of each file among the settings."""
        files = {flag: value for flag, value in settings.items() if isinstance(value, Path)}
        inputs = {flag: f"input-{flag}{path.suffix}" for flag, path in files.items()}
        values = {flag: value for flag, value in settings.items() if flag not in files}
        record = cls(command, env_id, values, inputs, machine.versions(), machine.processor())
        folder = new_numbered_folder(parent, name)
        for flag, path in files.items():
            shutil.copyfile(path, folder / inputs[flag])
        with replacing(folder / FILE) as draft:
            draft.write(json.dumps({"hydroenv_run": FORMAT} | asdict(record), indent=2).encode())
        return folder

    @classmethod
    def load(cls, folder: Path) -> Self:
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
        """What is not now as it was, and so may change the last bits."""
        then = self.versions | {"the processor": self.processor}
        now = machine.versions() | {"the processor": machine.processor()}
        return [f"{name} was {was}" for name, was in then.items() if now.get(name) != was]

    @classmethod
    def _read(cls, path: Path) -> Self:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES // 1000} kB")
        entries = json.loads(path.read_bytes())
        if (found := _entry(entries, "hydroenv_run", Real)) > FORMAT:
            raise InputError(f"its format, {found}, needs a newer hydroenv")
        kinds = {field.name: get_origin(field.type) or field.type for field in fields(cls)}
        record = cls(**{name: _entry(entries, name, kind) for name, kind in kinds.items()})
        if record.command not in ("run", "train"):
            raise InputError(f"{_FOREIGN}, as its command is {record.command!r}")
        if record.id.partition(":")[1]:
            raise InputError("its id names a module to import")
        if any(Path(str(name)).name != name for name in record.inputs.values()):
            raise InputError("it names a file outside its folder")
        return record


def _entry(entries: Any, name: str, kind: Any) -> Any:
    if not isinstance(entries, dict) or name not in entries:
        raise InputError(f"{_FOREIGN}, as it has no {name!r}")
    if not isinstance(entries[name], kind):
        raise InputError(f"{_FOREIGN}, as its {name!r} is {entries[name]!r:.60}")
    return entries[name]
