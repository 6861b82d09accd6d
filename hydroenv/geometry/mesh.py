"""A mesh as a user gives it: its source, its units, and which edges make each boundary."""

import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Self, TypeAlias

import cloudpickle
import meshio
import numpy as np
from numpy.typing import ArrayLike

from hydroenv.runtime.checks import as_path, number
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import name_of

Label = str | int
"""The name or the number of a boundary."""

Selector = Label | Callable[[np.ndarray, np.ndarray], ArrayLike]
"""A group of a file's edges, or a test of the midpoints x and y of the boundary's edges."""


@dataclass(frozen=True)
class Mesh:
    """A mesh in other units, or with other boundary names, than a flow's.

    It stands wherever the path of a mesh does.

    Attributes:
        source: A Gmsh file, any other that meshio reads, or a `meshio.Mesh`.
        boundaries: For each of the flow's boundaries that the file calls otherwise: a physical
            tag, the file's name for it, a test of the edges' midpoints, or a list of those. A
            test gets arrays x and y in the flow's coordinates, after `scale` and `shift`.
        scale: What the file's coordinates are multiplied by.
        shift: What is then added to them.
    """

    source: str | os.PathLike[str] | meshio.Mesh
    boundaries: Mapping[Any, Selector | Sequence[Selector]] | None = None
    scale: float = 1
    shift: tuple[float, float] = (0, 0)

    def __post_init__(self) -> None:
        if not isinstance(self.source, meshio.Mesh):
            object.__setattr__(self, "source", as_path("A mesh's source", self.source))
        object.__setattr__(self, "boundaries", _boundaries(self.boundaries))
        object.__setattr__(self, "scale", number("A mesh's scale", self.scale))
        object.__setattr__(self, "shift", _shift(self.shift))

    def __hash__(self) -> int:
        return hash((self.source, self.scale, self.shift))

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        # The tests are mostly lambdas, which pickle alone refuses.
        return _unpickle, (cloudpickle.dumps(vars(self)),)

    @property
    def name(self) -> str:
        """That of its file."""
        return self.source.name if isinstance(self.source, Path) else "meshio.Mesh"


MeshSource: TypeAlias = Mesh | str | os.PathLike[str] | meshio.Mesh


def as_mesh(value: MeshSource | Mapping[str, Any]) -> Mesh:
    """A `Mesh`, from itself, its source or its JSON form."""
    if isinstance(value, Mapping):
        return _from_json(value)
    return value if isinstance(value, Mesh) else Mesh(value)


def as_label(value: Any) -> Label:
    if isinstance(value, bool) or not isinstance(value, str | Integral):
        raise InputError(f"A boundary is given by a name or a whole number, not {value!r}.")
    return value if isinstance(value, str) else int(value)


def selectors(mesh: Mesh) -> dict[Label, tuple[Selector, ...]]:
    return _boundaries(mesh.boundaries) or {}


def to_json(mesh: Mesh) -> str | dict[str, Any]:
    """The form for stored files: just the path, if that says all. A function is only named."""
    source = str(mesh.source.absolute()) if isinstance(mesh.source, Path) else None
    if source and mesh == Mesh(mesh.source):
        return source
    pairs = [  # Not a dictionary, whose keys JSON would turn into text.
        [label, [{"function": name_of(one)} if callable(one) else one for one in several]]
        for label, several in selectors(mesh).items()
    ]
    return {"source": source, "boundaries": pairs, "scale": mesh.scale, "shift": [*mesh.shift]}


def _from_json(form: Mapping[str, Any]) -> Mesh:
    remedy = "pass the same hydroenv.Mesh again, as the keyword `mesh`"
    try:
        boundaries = dict(form.get("boundaries") or {})
        listed = [one for some in boundaries.values() if isinstance(some, list) for one in some]
        if functions := [one["function"] for one in listed if isinstance(one, Mapping)]:
            raise InputError(
                f"The stored mesh finds a boundary with the function {functions[0]!r}, and no "
                f"code is loaded from a file: {remedy}."
            )
        if form["source"] is None:
            raise InputError(f"The stored mesh was a meshio.Mesh, and not a file: {remedy}.")
        return Mesh(**{**form, "boundaries": boundaries})
    except InputError:
        raise
    except (KeyError, TypeError, ValueError):
        raise InputError(f"A mesh is a path or a hydroenv.Mesh, not {form!r}.") from None


def _unpickle(state: bytes) -> Mesh:
    return Mesh(**pickle.loads(state))


def _boundaries(given: Any) -> dict[Label, tuple[Selector, ...]] | None:
    if not isinstance(given, Mapping | None):
        raise InputError(f"A mesh's boundaries must be a dictionary, not {given!r}.")
    checked = {}
    for label, value in (given or {}).items():
        several = value if isinstance(value, list | tuple | set | range | np.ndarray) else [value]
        checked[as_label(label)] = tuple(one if callable(one) else as_label(one) for one in several)
    return checked or None


def _shift(given: Any) -> tuple[float, float]:
    try:
        x, y = np.asarray_chkfinite(given, dtype=float).reshape(2).tolist()
    except (TypeError, ValueError):
        raise InputError(f"A mesh's shift must be two numbers, not {given!r}.") from None
    return x, y
