"""An environment's keywords as a JSON file, which can hold those that have no flag."""

import json
from pathlib import Path

from hydroenv.config.config import Config
from hydroenv.runtime.errors import InputError

MAX_BYTES = 20_000_000


def keywords_as_text(config: Config) -> str:
    """Return the contents of a file of keywords, or raise if JSON cannot hold one of them."""
    entries = config.to_json()
    for name, value in entries.items():
        try:
            json.dumps(value)
        except TypeError:
            raise InputError(
                f"A policy and a run record store the keyword {name}, and cannot hold a "
                f"{type(value).__name__} like this. Give a file's path, or register a flow that "
                "has the value built in."
            ) from None
    return json.dumps(entries, sort_keys=True)


def read_keywords(path: Path) -> Config:
    """Return the keywords in a file, or raise an `InputError` that says what is wrong."""
    try:
        return _read(path)
    except InputError as error:
        cause = str(error).removesuffix(".")
    except OSError as error:
        cause = str(error.strerror)
    except (ValueError, RecursionError) as error:
        cause = f"it is not whole JSON ({error})"
    raise InputError(f"Cannot use the keywords in '{path}': {cause}.")


def _read(path: Path) -> Config:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // 10**6} MB")
    entries = json.loads(path.read_bytes())
    if not isinstance(entries, dict):
        raise InputError('it must hold one JSON object, such as {"reynolds": 150}')
    return Config.from_json(entries)
