"""The tutorial's pictures, which its own notebook draws."""

from pathlib import Path

from docs import tutorial_notebook
from docs.pictures.canvas import save


def draw_tutorial() -> None:
    tutorial_notebook.execute(Path.cwd())
    for file in Path.cwd().glob("*.png"):
        save(file, f"tutorial/{file.stem}")


DRAWINGS = {"tutorial": draw_tutorial}
