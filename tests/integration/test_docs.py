"""The manual's snippets run, its links lead somewhere, and its page of ids is current."""

import re
import runpy
import sys

import pytest
from support import ROOT, output_of

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
SNIPPETS = {
    f"{page.stem}-{number}": code
    for page in PAGES
    if page.stem != "tutorial"  # Its blocks build on each other; test_tutorial.py runs them.
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_runs_on_the_installed_package_without_a_warning(name, installed):
    output_of([sys.executable, "-W", "error::UserWarning", "-c", SNIPPETS[name]])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


def test_the_page_of_ids_is_current():
    ids = runpy.run_path(ROOT / "docs" / "ids.py")
    stored = ids["PAGE"].read_text(encoding="utf-8")
    assert stored == ids["page"](), "Write it again: ./run python docs/ids.py"
