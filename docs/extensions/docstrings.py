"""Tell autodoc which members are public, and how to read the package's docstrings."""

import dataclasses
import inspect
import re
from functools import cached_property

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

_CODE = re.compile(r"(`[^`]*`)")
_MARKUP = re.compile(r"[*|]|_\b")
_PAGE = re.compile(r"docs/([\w/-]+)\.md")


def skip_foreign_member(
    app: Sphinx, what: str, name: str, member: object, skip: bool, options: object
) -> bool | None:
    """Show a class's documented methods and properties, but not those of another library.

    A class's docstring describes its plain attributes.
    """
    if isinstance(member, property):
        member = member.fget
    elif isinstance(member, cached_property):
        member = member.func
    module = getattr(member, "__module__", None) or ""
    return skip or not inspect.isroutine(member) or not module.startswith("hydroenv.")


def escape_prose(
    app: Sphinx, what: str, name: str, member: object, options: object, lines: list[str]
) -> None:
    """Outside code, escape what reStructuredText would take for markup, and link the pages."""
    parts = _CODE.split("\n".join(lines))
    for index in range(0, len(parts), 2):
        escaped = _MARKUP.sub(r"\\\g<0>", parts[index])
        parts[index] = _PAGE.sub(r":doc:`/\1`", escaped)
    lines[:] = "".join(parts).split("\n")


def show_made_defaults(
    app: Sphinx,
    what: str,
    name: str,
    member: object,
    options: object,
    signature: str | None,
    returns: str | None,
) -> tuple[str | None, str | None]:
    """Give the default that a dataclass's factory makes, where Python shows only "<factory>"."""
    if signature and dataclasses.is_dataclass(member):
        for field in dataclasses.fields(member):
            if callable(field.default_factory):
                default = f"{field.name}={field.default_factory()!r}"
                signature = signature.replace(f"{field.name}=<factory>", default)
    return signature, returns


def hide_private_owners(app: Sphinx, doctree: nodes.document) -> None:
    """Leave an environment's class out of its methods' signatures, as that name is private."""
    for signature in doctree.findall(addnodes.desc_signature):
        if signature.get("module", "").startswith("hydroenv.envs."):
            for owner in list(signature.findall(addnodes.desc_addname)):
                signature.remove(owner)


def setup(app: Sphinx) -> None:
    app.connect("autodoc-skip-member", skip_foreign_member)
    app.connect("autodoc-process-docstring", escape_prose, priority=400)  # Before Napoleon's.
    app.connect("autodoc-process-signature", show_made_defaults)
    app.connect("doctree-read", hide_private_owners)
