"""The tutorial's notebook is current, runs, and prints the figures that its text quotes."""

import codeop
import re
from pathlib import Path

import pytest
from PIL import Image
from pytest import approx
from support import figure

from docs import tutorial_notebook

TEXT = tutorial_notebook.PAGE.read_text(encoding="utf-8")
NUMBER = re.compile(r"[-+]?\d+\.?\d*(?:e-\d+)?")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TEXT, re.DOTALL)


def numbers(text):
    return [float(number) for number in NUMBER.findall(text)]


def words(text):
    return NUMBER.sub("", text).split()


def printed_by(cell):
    return "".join(output.text for output in cell.outputs if output.get("name") == "stdout")


def test_the_notebook_is_current():
    stored = tutorial_notebook.NOTEBOOK.read_text(encoding="utf-8")
    assert stored == tutorial_notebook.notebook_text(), (
        "Write it again: ./run python -m docs.tutorial_notebook"
    )


def test_each_block_can_be_pasted_into_the_interpreter():
    """There a blank line ends a loop or a function, and nothing else does."""
    for block in blocks("python"):
        statement = []
        for line in [*block.splitlines(), ""]:
            statement.append(line)
            if codeop.compile_command("\n".join(statement)):
                statement = []
        assert statement == []


@pytest.mark.slow
def test_the_notebook_prints_what_the_text_quotes(installed, cli):
    cells = [
        cell for cell in tutorial_notebook.execute(Path.cwd()).cells if cell.cell_type == "code"
    ]
    assert [f"{cell.source}\n" for cell in cells] == blocks("python")
    printed = [text for text in map(printed_by, cells) if text]
    pairs = list(zip(printed, blocks("text"), strict=True))
    for actual, quoted in pairs:
        assert words(actual) == words(quoted)

    *before_training, episode, evaluation, comparison = pairs
    for actual, quoted in before_training:
        assert numbers(actual) == approx(numbers(quoted), abs=0.011)
    # Round-off changes a training as another seed does, so the text gives a range for each figure.
    ranges = re.search(r"a drag of (\S+) to (\S+), a saving\sof (\S+) to (\S+) %", TEXT)
    least_drag, most_drag, least_saving, most_saving = map(float, ranges.groups())
    saving = figure("saving of the cost", evaluation[0])
    assert least_drag <= numbers(episode[0])[0] <= most_drag
    assert least_saving <= round(saving) <= most_saving
    assert numbers(comparison[0]) == approx([numbers(comparison[1])[0], saving], abs=0.11)

    pictures = re.findall(r"\]\(tutorial/(.*\.png)\)", TEXT)
    outputs = [output for cell in cells for output in cell.outputs]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == len(pictures) == 3
    assert all(Path(name).exists() for name in pictures)

    listing, evaluate, animate = re.findall(r"^    hydroenv (.*)", TEXT, re.MULTILINE)
    assert "CylinderRotary" in cli(listing)
    assert figure("score", cli(evaluate)) == figure("score", evaluation[0])
    cli(animate, "--time", 1)
    with Image.open("runs/CylinderRotary-2/animation.gif") as animation:
        assert animation.n_frames > 1
