"""Finding a record: in the package, else in the cache, else by making it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from hydroenv.runtime.cache import cached_record, read_record

SHIPPED = Path(__file__).parent.parent / "shipped"


def find_record(name: str, build: Callable[[], Mapping[str, Any]]) -> dict[str, Any]:
    shipped = SHIPPED / f"{name}.npz"
    return read_record(shipped.read_bytes()) if shipped.exists() else cached_record(name, build)
