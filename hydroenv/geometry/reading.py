"""From a user's mesh to the solver's triangles, or to one error that names the file."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import meshio
import numpy as np

from hydroenv.geometry.boundaries import find_boundaries
from hydroenv.geometry.cells import triangles_of
from hydroenv.geometry.contents import Contents
from hydroenv.geometry.defects import check_conforming
from hydroenv.geometry.formats import SUFFIXES, from_meshio, read_with_meshio
from hydroenv.geometry.mesh import Label, Mesh, selectors
from hydroenv.geometry.msh import MARK, read_msh
from hydroenv.geometry.su2 import read_su2
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError

MAX_BYTES = 100_000_000  # About four times the text of the largest mesh.

_GEOMETRIES = (".geo", ".geo_unrolled", ".brep", ".step", ".stp", ".iges", ".igs")
_GMSH_MEDIT = b" MeshVersionFormatted"  # Other programs write no space first.
_SCRIPT_WORDS = (b"Point(", b"Point (", b"SetFactory(", b"Physical Curve", b"Physical Line")


def read_mesh(
    mesh: Mesh,
    labels: Sequence[Label],
    aliases: Mapping[Label, Label] | None = None,
    alike: Sequence[Collection[Label]] = (),
) -> Triangulation:
    """The triangles, with their whole boundary shared out among the labels.

    Args:
        aliases: What else a file may call a label, if it has no group of that name.
        alike: Sets of labels that have one condition, and whose groups may therefore overlap.
    """
    with naming(mesh):
        given = selectors(mesh)
        if extra := [label for label in given if label not in labels]:
            known = ", ".join(map(repr, labels))
            raise InputError(f"the flow has no boundary {extra[0]!r}; it has {known}")
        contents, triangulation = load(mesh)
        check_conforming(triangulation)

        def own(label: Label) -> Label:
            names = label, (aliases or {}).get(label, label)
            return next((name for name in names if contents.find(name)), label)

        wanted = {label: given.get(label, (own(label),)) for label in labels}
        _check_numbers_are_clear(contents, wanted)
        # Where the user picks the edges, an overlap is a slip.
        alike = [set(some) - set(given) for some in alike]
        triangulation.boundaries = find_boundaries(triangulation, contents, wanted, alike)
        return triangulation


def load(mesh: Mesh) -> tuple[Contents, Triangulation]:
    """What the source holds and its triangles, both in the flow's coordinates."""
    source = mesh.source
    contents = from_meshio(source) if isinstance(source, meshio.Mesh) else _read(Path(source))
    points, triangles = triangles_of(contents)
    points = points * mesh.scale + mesh.shift
    return contents._replace(points=points), Triangulation(points, triangles, {})


@contextmanager
def naming(mesh: Mesh) -> Iterator[None]:
    """Turns a cause into a whole message."""
    try:
        yield
    except InputError as error:
        name = f" '{mesh.source}'" if isinstance(mesh.source, Path) else ""
        raise InputError(f"Cannot use the mesh{name}: {error}.") from error.__cause__


def _read(path: Path) -> Contents:
    if not path.is_file():
        raise InputError("there is no such file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(error.strerror) from error
    if MARK not in data:
        _check_is_a_mesh(path, data)
    try:
        with np.errstate(invalid="raise"):  # Such as "nan" where a node's number belongs.
            if MARK in data:
                return read_msh(data)
            if path.suffix.lower() == ".su2":
                return read_su2(data)
            contents = read_with_meshio(path)
            return contents._replace(may_number_curves=_may_number_curves(data, contents))
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"its format needs the package {error.name}; install that") from error
    except OSError as error:
        raise InputError(f"it or a file that it names cannot be read ({error})") from error
    except Exception as error:  # A parser raises whatever it happens to trip over.
        if MARK in data or path.suffix.lower() == ".msh":
            raise InputError("it is not a whole Gmsh file; save it again") from error
        raise InputError(
            f"it is not a whole {path.suffix} file, or is of a dialect that is not read; save it "
            "again, or in Gmsh's format"
        ) from error


def _may_number_curves(data: bytes, contents: Contents) -> bool:
    """Whether Gmsh wrote a Medit file, in which every tag is on one connected curve.

    By default Gmsh puts its curves' numbers there, and nothing in the file says which it did.
    """
    if not data.startswith(_GMSH_MEDIT):
        return False
    uses = (np.unique(group.edges, return_counts=True)[1] for group in contents.groups)
    return all(np.count_nonzero(of_points == 1) <= 2 for of_points in uses)


def _check_numbers_are_clear(contents: Contents, wanted: Mapping[Label, Sequence[Any]]) -> None:
    """Someone who lists several numbers for a boundary has seen that they are curves."""
    numbers = [[one for one in some if isinstance(one, int)] for some in wanted.values()]
    if contents.may_number_curves and max(map(len, numbers)) == 1:
        raise InputError(
            "Gmsh numbers a Medit file's edges by their curves, and not by their physical groups, "
            "so these numbers may pick the wrong boundaries; save it as .msh, or give each "
            "boundary by a test of x and y"
        )


def _check_is_a_mesh(path: Path, data: bytes) -> None:
    name = path.name.lower()
    if not data:
        raise InputError("the file is empty; save it again")
    if data.startswith(b"version https://git-lfs"):
        raise InputError(
            "it is a Git LFS pointer, and not the mesh; fetch that with `git lfs pull`"
        )
    if name.endswith(_GEOMETRIES) or (
        name.endswith(".msh") and any(map(data.count, _SCRIPT_WORDS))
    ):
        raise InputError(
            "it is a geometry or a Gmsh script, which is never run; make a mesh of it with "
            "`gmsh -2 FILE`, and give the .msh file"
        )
    if not name.endswith(SUFFIXES):
        raise InputError(
            "it is not a Gmsh file, and its ending is not that of another format that is read, "
            "such as .vtu, .xdmf, .su2, .inp, .mesh or .xml"
        )
