"""Sphinx's settings for the manual: ./run sphinx-build -W docs build/site"""

import sys
from importlib import metadata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))  # For the package `docs`.

project = "hydroenv"
release = metadata.version("hydroenv")

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx-mathjax-offline",  # The site serves its own copy of MathJax.
    "sphinx_copybutton",
    "docs.extensions.docstrings",
    "docs.extensions.navigation",
    "docs.extensions.repository",
]
source_suffix = {".md": "markdown"}
exclude_patterns = ["runs"]  # The tutorial's notebook writes this folder.

# The pages are Markdown as GitHub shows it.
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes_action = "D"  # Dashes only: a quoted name keeps its straight quotes.

# The reference.
default_role = "literal"
autodoc_default_options = {"members": True, "inherited-members": True}
autodoc_inherit_docstrings = False
autodoc_typehints = "none"  # Most of the types' names are private.
napoleon_numpy_docstring = False
napoleon_custom_sections = [("Attributes", "params_style"), ("Warns", "params_style")]
toc_object_entries = False

html_theme = "furo"
html_title = f"hydroenv {release}"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
