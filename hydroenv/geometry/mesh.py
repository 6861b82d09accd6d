"""A mesh as a user gives it: its source, its units, and the edges of each boundary."""

import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self, TypeAlias

import cloudpickle
import meshio
import numpy as np
from numpy.typing import ArrayLike

from hydroenv.geometry.around.recipe import Recipe
from hydroenv.runtime.checks import as_path, number
from hydroenv.runtime.errors import InputError
from hydroenv.runtime.pickling import name_of

Label = str | int
"""The name or the number of a boundary."""

Selector = Label | Callable[[np.ndarray, np.ndarray], ArrayLike]
"""A way to select edges: a group in the file, or a test of the x and y of their midpoints."""


@dataclass(frozen=True)
class Mesh:
    """A mesh whose units or boundary names differ from those of the flow.

    A `Mesh` can be given wherever the path of a mesh can.

    Attributes:
        source: A mesh file of Gmsh, Fluent, FreeFEM or FEniCS, any other file that meshio reads, an
            OpenFOAM case or its folder `polyMesh`, or a `meshio.Mesh`. In a mesh from
            `mesh_around`, it is the data from which the cells are made.
        boundaries: The edges of each boundary that the file does not call by the flow's name for
            it. Give a physical tag, a name in the file, a test of the edges' midpoints, or a list
            of these. A test gets arrays x and y in the flow's coordinates, after `scale` and
            `shift`.
        scale: The factor by which the file's coordinates are multiplied.
        shift: The offset that is added to the scaled coordinates.
        tags: For an XDMF file, the second XDMF file that holds the tags of the edges.
        refine: The factor by which the cells are made smaller. A factor under 1 makes them larger.
    """

    source: str | os.PathLike[str] | meshio.Mesh | Recipe
    boundaries: Mapping[Any, Selector | Sequence[Selector]] | None = None
    scale: float = 1
    shift: tuple[float, float] = (0, 0)
    tags: str | os.PathLike[str] | None = None
    refine: float = 1

    def __post_init__(self) -> None:
        if not isinstance(self.source, meshio.Mesh | Recipe):
            object.__setattr__(self, "source", as_path("A mesh's source", self.source))
        object.__setattr__(self, "boundaries", _checked_boundaries(self.boundaries))
        object.__setattr__(self, "scale", number("A mesh's scale", self.scale))
        object.__setattr__(self, "shift", _checked_shift(self.shift))
        if self.tags is not None:
            object.__setattr__(self, "tags", as_path("A mesh's tags", self.tags))
        object.__setattr__(self, "refine", number("refine", self.refine))

    def __hash__(self) -> int:
        return hash((self.source, self.scale, self.shift))

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def __reduce__(self) -> tuple[object, ...]:
        # The tests are mostly lambdas, which pickle alone refuses.
        return _unpickle, (cloudpickle.dumps(vars(self)),)

    @property
    def name(self) -> str:
        """The name of the mesh's file, or a few words for a source that is not a file."""
        if isinstance(self.source, Recipe):
            return str(self.source)
        return self.source.name if isinstance(self.source, Path) else "meshio.Mesh"


MeshSource: TypeAlias = Mesh | str | os.PathLike[str] | meshio.Mesh


def as_mesh(value: MeshSource | Mapping[str, Any]) -> Mesh:
    """Return a `Mesh`, given a `Mesh`, a source for one, or the result of `to_json`."""
    if isinstance(value, Mapping):
        return _from_json(value)
    return value if isinstance(value, Mesh) else Mesh(value)


def with_larger_box(mesh: Mesh, factor: float) -> Mesh | None:
    """Return a mesh from `mesh_around` in a larger box, or None if the mesh is any other.

    A frame of cells is added, and the cells of the old box stay exactly as they are.

    Args:
        factor: The factor, above 1, on the distance from the bodies to each side of the box.
    """
    if not isinstance(mesh.source, Recipe):
        return None
    return replace(mesh, source=mesh.source.with_larger_box(factor))


def with_side_walls(mesh: Mesh) -> Mesh:
    """Return a mesh from `mesh_around` with cells for no-slip sides. Any other stays as it is."""
    if not isinstance(mesh.source, Recipe):
        return mesh
    return replace(mesh, source=replace(mesh.source, has_side_walls=True))


def default_window(mesh: Mesh) -> tuple[float, ...] | None:
    """Return the left, right, bottom and top of what pictures show, or None for the whole mesh.

    In a picture of the whole box of a mesh from `mesh_around`, a body would be a few pixels wide.
    """
    if not isinstance(mesh.source, Recipe):
        return None
    return tuple((mesh.scale * np.array(mesh.source.window()) + np.repeat(mesh.shift, 2)).tolist())


def as_label(value: object) -> Label:
    """Return a boundary's name or number, or raise an `InputError` if the value is neither."""
    if isinstance(value, bool) or not isinstance(value, str | Integral):
        raise InputError(f"A boundary is given by a name or a whole number, not {value!r}.")
    return value if isinstance(value, str) else int(value)


def selectors(mesh: Mesh) -> dict[Label, tuple[Selector, ...]]:
    """Return the selectors of each boundary that the user listed in `mesh.boundaries`."""
    return _checked_boundaries(mesh.boundaries) or {}


def to_json(mesh: Mesh) -> str | dict[str, Any]:
    """Return the form in which files store a mesh.

    That is the path alone if the mesh is a file with no other settings. Of a function, only the
    name is stored.
    """
    source: str | dict[str, Any] | None = None
    if isinstance(mesh.source, Recipe):
        source = mesh.source.to_json()
    elif isinstance(mesh.source, Path):
        source = str(mesh.source.absolute())
        if mesh == Mesh(mesh.source):
            return source
    boundaries = []  # A list of pairs, because JSON would turn a dictionary's keys into text.
    for label, boundary_selectors in selectors(mesh).items():
        stored_selectors = [
            {"function": name_of(selector)} if callable(selector) else selector
            for selector in boundary_selectors
        ]
        boundaries.append([label, stored_selectors])
    stored: dict[str, Any] = {
        "source": source,
        "boundaries": boundaries,
        "scale": mesh.scale,
        "shift": list(mesh.shift),
    }
    if mesh.tags is not None:
        stored["tags"] = str(Path(mesh.tags).absolute())
    if mesh.refine != 1:
        stored["refine"] = mesh.refine
    return stored


def _from_json(stored: Mapping[str, Any]) -> Mesh:
    """Rebuild a `Mesh` from the dictionary that `to_json` returned."""
    remedy = "pass the same hydroenv.Mesh again, as the keyword `mesh`"
    try:
        boundaries = dict(stored.get("boundaries") or {})
        functions = _stored_function_names(boundaries)
        if functions:
            raise InputError(
                f"The stored mesh finds a boundary with the function {functions[0]!r}, and no "
                f"code is loaded from a file: {remedy}."
            )
        if stored["source"] is None:
            raise InputError(f"The stored mesh was a meshio.Mesh, and not a file: {remedy}.")
        source = stored["source"]
        if isinstance(source, Mapping):
            source = Recipe.from_json(source)
        return Mesh(**{**stored, "source": source, "boundaries": boundaries})
    except InputError:
        raise
    except (KeyError, TypeError, ValueError):
        raise InputError(f"A mesh is a path or a hydroenv.Mesh, not {stored!r}.") from None


def _stored_function_names(boundaries: Mapping[Label, object]) -> list[str]:
    """Return the names that `to_json` stored in place of functions."""
    names = []
    for stored_selectors in boundaries.values():
        if isinstance(stored_selectors, list):
            names += [entry["function"] for entry in stored_selectors if isinstance(entry, Mapping)]
    return names


def _unpickle(state: bytes) -> Mesh:
    return Mesh(**pickle.loads(state))


def _checked_boundaries(boundaries: object) -> dict[Label, tuple[Selector, ...]] | None:
    """Return a user's `boundaries` with a tuple of selectors for each, or None if it is empty."""
    if not isinstance(boundaries, Mapping | None):
        raise InputError(f"A mesh's boundaries must be a dictionary, not {boundaries!r}.")
    checked = {}
    for label, value in (boundaries or {}).items():
        entries = value if isinstance(value, list | tuple | set | range | np.ndarray) else [value]
        checked[as_label(label)] = tuple(
            entry if callable(entry) else as_label(entry) for entry in entries
        )
    return checked or None


def _checked_shift(shift: ArrayLike) -> tuple[float, float]:
    """Return a user's `shift` as two finite floats."""
    try:
        x, y = np.asarray_chkfinite(shift, dtype=float).reshape(2).tolist()
    except (TypeError, ValueError):
        raise InputError(f"A mesh's shift must be two numbers, not {shift!r}.") from None
    return x, y
