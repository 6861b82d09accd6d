"""A study as a TOML file, whose keys are the arguments of `study`."""

import codecs
import tomllib
from collections.abc import Collection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from hydroenv.runtime.errors import InputError

MAX_BYTES = 1_000_000
# A value of these keywords may be the name of a flow's mesh or start, or a path.
_FILE_KEYWORDS = ("mesh", "start")
_PATHS_OF_A_MESH = ("source", "tags")


def read_study(path: Path, imported: Collection[str] = ()) -> dict[str, Any]:
    """Return the arguments of `study` in a file. A path in the file starts at the file's folder.

    Args:
        imported: The modules that the user allows the file to name. No other code is loaded.
    """
    try:
        return _arguments(_read_toml(path), path, imported)
    except InputError as error:
        cause = str(error).removesuffix(".")
    except OSError as error:
        cause = str(error.strerror)
    except UnicodeError:
        cause = "it is not text in UTF-8; save it in that encoding"
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        cause = f"it is not valid TOML: {error}"
    raise InputError(f"Cannot use the study '{path}': {cause}.")


def _read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return tomllib.loads(data.decode("utf-16" if is_utf16 else "utf-8-sig"))


def _arguments(entries: dict[str, Any], path: Path, imported: Collection[str]) -> dict[str, Any]:
    if "tasks" not in entries:
        raise InputError(
            'it needs a key such as tasks = ["CylinderRotary"], above any [table]. Its keys are: '
            f"{', '.join(entries) or 'none'}"
        )
    tasks = entries["tasks"]
    for task in tasks if isinstance(tasks, list) else [tasks]:
        if isinstance(task, str) and ":" in task:
            _check_imported(task, imported)

    folder = path.parent
    arguments = {name: _value(name, value, folder, imported) for name, value in entries.items()}
    grid = arguments.get("grid")
    for name, values in grid.items() if isinstance(grid, dict) else ():
        if isinstance(values, list):
            grid[name] = [_value(name, value, folder, imported) for value in values]  # type: ignore[index]
    output = arguments.setdefault("output", path.stem)
    if isinstance(output, str) and output:
        arguments["output"] = folder / Path(output).expanduser()
    return arguments


def _value(name: str, value: object, folder: Path, imported: Collection[str]) -> object:
    """Return a key's value, with functions for their names and with whole paths for files."""
    if name not in ("methods", "cost", *_FILE_KEYWORDS):
        return value
    if isinstance(value, list):
        return [_value(name, entry, folder, imported) for entry in value]
    if isinstance(value, dict) and name == "methods":
        return {key: _value(name, entry, folder, imported) for key, entry in value.items()}
    if isinstance(value, dict) and name == "mesh":
        files = value.keys() & _PATHS_OF_A_MESH
        return value | {key: _value(name, value[key], folder, imported) for key in files}
    if not isinstance(value, str):
        return value
    if name in _FILE_KEYWORDS:
        is_bare_word = value == Path(value).stem
        return value if is_bare_word else folder / Path(value).expanduser()
    return _function(value, imported) if ":" in value else value


def _function(name: str, imported: Collection[str]) -> object:
    _check_imported(name, imported)
    try:
        return resolve_name(name)
    except (AttributeError, ValueError) as error:
        raise InputError(f"there is no function {name!r} ({error})") from None


def _check_imported(name: str, imported: Collection[str]) -> None:
    module = name.partition(":")[0]
    if module not in imported:
        raise InputError(
            f"{name!r} names code, which a file alone never runs. If you trust that module, add "
            f"`--import {module}` to the command"
        )
