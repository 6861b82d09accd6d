"""The two files of results beside this one: the searches' winners, and the converged figures."""

import json
from pathlib import Path
from typing import Any

WINNERS = Path(__file__).with_name("winners.json")
CONVERGED = Path(__file__).with_name("converged.json")


def load(path: Path) -> dict[str, dict[str, Any]]:
    """Return a file's entries by name."""
    return json.loads(path.read_text())


def store(path: Path, name: str, entry: dict[str, Any]) -> None:
    """Replace or add one entry, with its numbers rounded to six digits."""
    text = json.dumps(load(path) | {name: entry})
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.6g}"))
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in rounded.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
