"""The reference lists exactly the public names, and each of them has a docstring."""

import inspect
import re
from functools import reduce

from support import ROOT, make, make_vec

import hydroenv

FOLDER = ROOT / "docs" / "reference"
MODULES = ["shapes", "wrappers", "sb3", "torch", "torchrl", "pettingzoo"]


def exported_names():
    """Each relative to the package, as "Flow" or "shapes.circle"."""
    in_modules = [f"{part}.{name}" for part in MODULES for name in getattr(hydroenv, part).__all__]
    return [*hydroenv.__all__, *in_modules]


def members(cls):
    """The public methods and properties that the package gives a class, by their full names.

    An override of another library's method counts only if it has a docstring of its own.
    """
    ours = [base for base in cls.__mro__ if base.__module__.startswith("hydroenv.")]
    theirs = {name for base in cls.__mro__ if base not in ours for name in vars(base)}
    public = {}
    for base in ours:
        for name, member in vars(base).items():
            member = getattr(member, "__func__", member)
            is_code = inspect.isroutine(member) or isinstance(member, property)
            if is_code and not name.startswith("_") and (member.__doc__ or name not in theirs):
                public[f"{base.__module__}.{base.__name__}.{name}"] = member
    return public


def exported():
    return {
        f"hydroenv.{name}": reduce(getattr, name.split("."), hydroenv) for name in exported_names()
    }


def members_of_environments():
    return members(type(make().unwrapped)) | members(type(make_vec(1).unwrapped))


def test_the_pages_document_each_public_name_once_under_its_own_heading():
    text = "".join(page.read_text(encoding="utf-8") for page in FOLDER.glob("*.md"))
    entries = re.findall(r"# `(.*)`\n\n```{eval-rst}\n\.\. auto\w+:: (.*)", text)
    assert sorted(path for _, path in entries) == sorted(exported() | members_of_environments())
    for heading, path in entries:
        assert heading.split(".")[-1] == path.split(".")[-1]


def test_the_index_lists_the_exported_names():
    rows = re.findall(r"\) \| (`.*) \|", (FOLDER / "index.md").read_text(encoding="utf-8"))
    assert sorted(re.findall(r"`(.*?)`", "".join(rows))) == sorted(exported_names())


def test_every_public_thing_has_a_docstring():
    public = exported() | members_of_environments()
    for thing in filter(inspect.isclass, exported().values()):
        public |= members(thing)
    assert "hydroenv.control.pd.PDController.reset" in public
    for path, thing in public.items():
        # A dataclass without a docstring is given its signature as one.
        assert thing.__doc__ and not thing.__doc__.startswith(f"{path.split('.')[-1]}("), path
