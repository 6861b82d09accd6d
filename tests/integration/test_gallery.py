"""The gallery has a picture of every task and every example, and a command redraws each."""

import re

import numpy as np
import pytest
from PIL import Image
from support import NAMES, ROOT, SPANS

from docs.pictures import canvas
from docs.pictures.__main__ import DRAWINGS

DOCS = ROOT / "docs"
HELPERS = {"drag_plot.py"}  # Other examples import these, and they run nothing themselves.


def pictures_by_subject():
    """An entry is a heading, a picture, and a caption that starts with a link to its subject."""
    text = (DOCS / "gallery.md").read_text(encoding="utf-8")
    entries = re.findall(r"^### .*\n\n!\[.+\]\((.*)\.png\)\n\n\[`(.*?)`\]", text, re.MULTILINE)
    return {subject: picture for picture, subject in entries}


def test_every_task_and_every_example_has_a_picture_of_its_own():
    examples = {file.name for file in (ROOT / "examples").glob("*.py")} - HELPERS
    pictures = pictures_by_subject()
    assert set(pictures) == {*NAMES, *SPANS, *examples}
    assert len(set(pictures.values())) == len(pictures)


def test_each_picture_is_small_and_has_a_drawing():
    pictures = set(pictures_by_subject().values())
    assert {f"gallery/{file.stem}" for file in DOCS.glob("gallery/*.png")} <= pictures
    assert pictures <= set(DRAWINGS)
    for name in pictures:
        assert (DOCS / f"{name}.png").stat().st_size < 120_000, name


@pytest.mark.slow
def test_the_drawing_of_an_example_shows_vortices_of_both_signs(tmp_path, monkeypatch):
    (tmp_path / "gallery").mkdir()
    monkeypatch.setattr(canvas, "DOCS", tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    DRAWINGS["gallery/wake_feedback"]()
    with Image.open(tmp_path / "gallery" / "wake_feedback.png") as picture:
        upper_half = np.array(picture.convert("RGB"), dtype=int)[: picture.height // 2]
    redness = upper_half[..., 0] - upper_half[..., 2]
    assert (redness > 60).mean() > 0.05 and (redness < -60).mean() > 0.05
