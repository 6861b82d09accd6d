"""The three levels of a built-in flow, and the meshes that ship for them."""

from pathlib import Path
from typing import TypeVar

from hydroenv.runtime.checks import choice

LEVELS = ("easy", "medium", "hard")

Value = TypeVar("Value")


def at_level(level: str, easy: Value, medium: Value, hard: Value) -> Value:
    return (easy, medium, hard)[LEVELS.index(choice("level", level, LEVELS))]


def packaged_meshes(geometry: str, level: str = "easy") -> dict[str, Path]:
    """A geometry's three meshes. The coarse one is finer at a harder level."""
    coarse = at_level(level, "coarse", "level-medium", "level-hard")
    files = {"coarse": coarse, "medium": "medium", "fine": "fine"}
    folder = Path(__file__).parent / "meshes"
    return {size: folder / f"{geometry}-{name}.msh" for size, name in files.items()}
