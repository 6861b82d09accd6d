"""Take the site's navigation from the tables of each index.md, so that the pages are listed once.

A row that starts with a link is an entry of the navigation. A second-level heading is a caption.
"""

import re

from sphinx.application import Sphinx

_HEADING = re.compile(r"^## (.*)", re.MULTILINE)
_ROW = re.compile(r"^\| \[(.*?)\]\(([^.].*?)\.md\)", re.MULTILINE)


def add_toctrees(app: Sphinx, docname: str, source: list[str]) -> None:
    """Append a hidden table of contents to an index, for each of its sections that lists pages."""
    if docname.rpartition("/")[2] != "index":
        return
    sections = ["", *_HEADING.split(source[0])]
    for caption, text in zip(sections[::2], sections[1::2], strict=True):
        entries = [f"{title.replace('`', '')} <{page}>" for title, page in _ROW.findall(text)]
        if entries:
            options = [":hidden:", f":caption: {caption}"] if caption else [":hidden:"]
            source[0] += "\n".join(["", "```{toctree}", *options, *entries, "```", ""])


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_toctrees, priority=600)  # After the links are rewritten.
