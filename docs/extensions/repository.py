"""Make the links from the manual into the rest of the repository work on the site.

The changelog becomes a page of the manual. Any other text file outside docs/ gets a page that shows
it, with a link to download it.
"""

from collections.abc import Iterator
from html import escape
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.osutil import relative_uri

ROOT = Path(__file__).resolve().parent.parent.parent
_LEXERS = {".py": "python", ".toml": "toml", ".cff": "yaml", ".yml": "yaml", ".md": "markdown"}
_downloads: dict[Path, str] = {}  # For each linked file, its name in the site's downloads.


def link_to_changelog(app: Sphinx, docname: str, source: list[str]) -> None:
    """Fill the page changelog.md with CHANGELOG.md, and point the manual's links at that page."""
    if docname == "changelog":
        changelog = ROOT / "CHANGELOG.md"
        app.env.note_dependency(changelog)
        source[0] = changelog.read_text(encoding="utf-8").replace("](docs/", "](")
    source[0] = source[0].replace("../CHANGELOG.md", "changelog.md")


def link_to_listings(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Replace each link that would download a file from outside docs/ by one to its listing."""
    for download in list(doctree.findall(addnodes.download_reference)):
        if "filename" not in download:  # The file is missing, and Sphinx has warned of that.
            continue
        file = Path(app.env.relfn2path(download["reftarget"], docname)[1]).resolve()
        if not file.is_relative_to(app.srcdir):
            _downloads[file] = download["filename"]
            uri = app.builder.get_relative_uri(docname, _listing_name(file))
            download.replace_self(nodes.reference("", "", *download.children, refuri=uri))


def listings(app: Sphinx) -> Iterator[tuple[str, dict[str, str], str]]:
    """Yield the name, the content and the template of a page for each linked file."""
    for file, download in _downloads.items():
        name = _listing_name(file)
        title = escape(file.relative_to(ROOT).as_posix())
        uri = relative_uri(app.builder.get_target_uri(name), f"_downloads/{download}")
        text = file.read_text(encoding="utf-8")
        code = app.builder.highlighter.highlight_block(text, _LEXERS.get(file.suffix, "text"))
        body = f'<h1>{title}</h1><p><a href="{uri}" download>Download this file</a></p>{code}'
        yield name, {"title": title, "body": body}, "page.html"


def _listing_name(file: Path) -> str:
    # A server may hide a folder whose name starts with a dot.
    return f"source/{file.relative_to(ROOT).as_posix().removeprefix('.')}"


def setup(app: Sphinx) -> None:
    app.connect("source-read", link_to_changelog)
    app.connect("doctree-resolved", link_to_listings)
    app.connect("html-collect-pages", listings)
