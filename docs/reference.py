"""Write reference.md from the docstrings of the public interface.

./run python docs/reference.py
"""

import dataclasses
import enum
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

import hydroenv

PAGE = Path(__file__).with_suffix(".md")
ID = "hydroenv/CylinderRotary-v0"
INTRODUCTION = """\
# Reference

`./run python docs/reference.py` writes this page from the docstrings. The ids' keywords and `info`
are in [Environments](environments.md), the command is in [Training](training.md), and the terms are
in the [glossary](glossary.md). Methods that do only what Gymnasium says of them are left out."""

# The Google-style sections that list names, with the headings of their tables.
TABLES = {
    "Args": ("Argument", "Meaning"),
    "Attributes": ("Attribute", "Meaning"),
    "Raises": ("Raises", "When"),
    "Warns": ("Warns", "When"),
}
SECTION = re.compile(r"^([A-Z]\w+):\n((?:\n* {4}.*\n?)+)", re.MULTILINE)


class Entry(NamedTuple):
    name: str
    thing: Any
    is_member: bool = False

    @property
    def docstring(self) -> str:
        """Its own: an inherited one would describe something else."""
        return inspect.cleandoc(self.thing.__doc__ or "")


class Chapter(NamedTuple):
    title: str
    summary: str
    entries: list[Entry]


def chapters() -> list[Chapter]:
    """All that is public, in the order of the page."""
    kinds = type(gym.make(ID).unwrapped), type(gym.make_vec(ID).unwrapped)
    single, batch = (set(members(kind)) for kind in kinds)
    shared = single & {pair for base in kinds[1].__mro__ for pair in members(base)}

    def chapter(title: str, owner: str, source: str, found: set[tuple[str, Any]]) -> Chapter:
        entries = [Entry(f"{owner}.{name}", member) for name, member in sorted(found)]
        return Chapter(title, f"`{owner}` is {source}.", entries)

    return [
        chapter_of(hydroenv),
        chapter("An environment or a batch", "sim", "either `env` or `envs`, as below", shared),
        chapter("One environment", "env", "`gym.make(id).unwrapped`", single - shared),
        chapter("A batch", "envs", "`gym.make_vec(id, num_envs)`", batch - shared),
        *map(chapter_of, [hydroenv.shapes, hydroenv.wrappers, hydroenv.sb3, hydroenv.torch]),
        *map(chapter_of, [hydroenv.torchrl, hydroenv.pettingzoo]),
    ]


def chapter_of(module: Any) -> Chapter:
    entries = []
    for name in sorted(module.__all__, key=str.lower):
        entries.append(Entry(name, thing := getattr(module, name)))
        if inspect.isclass(thing):
            entries += [Entry(f"{name}.{key}", member, True) for key, member in members(thing)]
    return Chapter(f"`{module.__name__}`", inspect.getdoc(module).partition("\n\n")[0], entries)


def members(cls: type) -> Iterator[tuple[str, Any]]:
    """The public methods and properties that the package gives a class. An override of another
    library's counts only if it has something of its own to say."""
    ours = [base for base in cls.__mro__ if base.__module__.partition(".")[0] == "hydroenv"]
    for name in sorted({name for base in ours for name in vars(base)}):
        member = inspect.getattr_static(cls, name)
        member = getattr(member, "__func__", member)
        is_code = inspect.isroutine(member) or isinstance(member, property)
        is_theirs = any(name in vars(base) for base in cls.__mro__ if base not in ours)
        if is_code and not name.startswith("_") and (member.__doc__ or not is_theirs):
            yield name, member


def undocumented() -> list[str]:
    entries = [entry for chapter in chapters() for entry in chapter.entries]
    # A dataclass without a docstring is given its signature as one.
    return [e.name for e in entries if not e.docstring or e.docstring.startswith(f"{e.name}(")]


def usage(entry: Entry) -> str:
    """The call, without types, most of whose names are private; or an error's bases."""
    thing = entry.thing
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return f"class {entry.name}({', '.join(base.__name__ for base in thing.__bases__)})"
    if not callable(thing):
        return ""
    fields = dataclasses.fields(thing) if dataclasses.is_dataclass(thing) else ()
    made = {f.name: f.default_factory() for f in fields if callable(f.default_factory)}
    parameters = [
        parameter.replace(
            annotation=parameter.empty, default=_shown(made.get(name, parameter.default))
        )
        for name, parameter in inspect.signature(thing).parameters.items()
        if name not in ("self", "cls")
    ]
    call = f"{entry.name}{inspect.Signature(parameters)}"
    return textwrap.fill(call, 100, subsequent_indent="    ", break_on_hyphens=False)


def markdown(docstring: str) -> str:
    """Prose, with each section that lists names as a table."""
    prose, *parts = SECTION.split(docstring)
    blocks = [_prose(prose)]
    for title, body, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        blocks += [_section(title, textwrap.dedent(body).strip()), _prose(after)]
    return "\n\n".join(filter(None, blocks))


def page() -> str:
    blocks = [INTRODUCTION]
    for title, summary, entries in chapters():
        blocks += [f"## {title}", summary]
        for entry in entries:
            blocks.append(f"{'####' if entry.is_member else '###'} `{entry.name}`")
            blocks += [textwrap.indent(usage(entry), "    "), markdown(entry.docstring)]
    return "\n\n".join(filter(None, blocks)) + "\n"


class _Verbatim(str):
    __repr__ = str.__str__


def _shown(default: Any) -> Any:
    """By name, where the representation would hold an address or a value."""
    if isinstance(default, enum.Enum):
        return _Verbatim(f"{type(default).__name__}.{default.name}")
    return _Verbatim(default.__name__) if inspect.isroutine(default) else default


def _section(title: str, body: str) -> str:
    if title.startswith("Example"):
        return textwrap.indent(body, "    ")
    if title not in TABLES:
        return f"**{title}:** {_prose(body)}"
    rows = [f"| {' | '.join(TABLES[title])} |", "|---|---|"]
    for item in re.split(r"\n(?=\S)", body):
        names, _, meaning = item.partition(":")
        cell = _prose(" ".join(meaning.split())).replace("|", r"\|")
        rows.append(f"| {', '.join(f'`{name.strip()}`' for name in names.split(','))} | {cell} |")
    return "\n".join(rows)


def _prose(text: str) -> str:
    """Outside code, pages become links, and what Markdown would swallow is escaped."""
    parts = re.split(r"(`[^`]*`|^ {4}.*$)", text.strip("\n"), flags=re.MULTILINE)
    for i in range(0, len(parts), 2):
        escaped = re.sub(r"[*<]", r"\\\g<0>", parts[i])
        parts[i] = re.sub(r"docs/([\w/-]+\.md)", r"[\1](\1)", escaped)
    return "".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
