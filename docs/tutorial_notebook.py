"""Write tutorial.ipynb from tutorial.md: ./run python -m docs.tutorial_notebook"""

from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient

PAGE = Path(__file__).with_name("tutorial.md")
NOTEBOOK = PAGE.with_suffix(".ipynb")
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def notebook_text() -> str:
    """Return the notebook's file, with a cell for each fenced block of Python in the page."""
    notebook = jupytext.read(PAGE)
    notebook.metadata = {"kernelspec": KERNEL}
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"  # Jupytext draws a random one.
    return nbformat.writes(notebook) + "\n"


def execute(folder: Path) -> nbformat.NotebookNode:
    """Run the stored notebook in a folder, and return it with its outputs."""
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    return NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()


if __name__ == "__main__":
    NOTEBOOK.write_text(notebook_text(), encoding="utf-8", newline="\n")
