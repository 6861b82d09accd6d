"""Reading a user's mesh into the solver's triangles.

Throughout `geometry`, the message of an `InputError` about a mesh's contents is only a clause, such
as "it has no groups of edges". `naming` turns the clause into a sentence that names the file.
"""

import lzma
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import meshio
import numpy as np

from hydroenv.geometry.around.generation import generated
from hydroenv.geometry.around.recipe import Recipe
from hydroenv.geometry.boundaries import find_boundaries
from hydroenv.geometry.cells import triangles_of
from hydroenv.geometry.contents import Contents
from hydroenv.geometry.defects import check_conforming
from hydroenv.geometry.formats import SUFFIXES, from_meshio, read_with_meshio
from hydroenv.geometry.mesh import Label, Mesh, Selector, selectors
from hydroenv.geometry.msh import MSH_HEADER, read_msh
from hydroenv.geometry.su2 import read_su2
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError

MAX_BYTES = 100_000_000  # About four times the size of the largest mesh as a text file.

_GEOMETRY_SUFFIXES = (".geo", ".geo_unrolled", ".brep", ".step", ".stp", ".iges", ".igs")
_GMSH_MEDIT_HEADER = b" MeshVersionFormatted"  # Other programs write no leading space.
_GMSH_SCRIPT_WORDS = (b"Point(", b"Point (", b"SetFactory(", b"Physical Curve", b"Physical Line")


def read_mesh(
    mesh: Mesh,
    labels: Sequence[Label],
    aliases: Mapping[Label, Label] | None = None,
    alike: Sequence[Collection[Label]] = (),
) -> Triangulation:
    """Read and check a mesh, and assign each of its boundary edges to one of a flow's boundaries.

    Args:
        mesh: The user's mesh.
        labels: The flow's boundaries.
        aliases: A second name for some labels, which is used if the file lacks the first.
        alike: Sets of labels with the same boundary condition, whose groups may therefore overlap.
    """
    with naming(mesh):
        user_selectors = selectors(mesh)
        for label in user_selectors:
            if label not in labels:
                known = ", ".join(map(repr, labels))
                raise InputError(f"the flow has no boundary {label!r}; it has {known}")
        contents, triangulation = load(mesh)
        check_conforming(triangulation)

        all_selectors = {}
        for label in labels:
            default_group = _label_in_file(contents, label, aliases or {})
            all_selectors[label] = user_selectors.get(label, (default_group,))
        _check_tags_are_unambiguous(contents, all_selectors)
        # Where the user selects the edges, an overlap is a mistake.
        may_overlap = [set(alike_labels) - set(user_selectors) for alike_labels in alike]
        triangulation.boundaries = find_boundaries(
            triangulation, contents, all_selectors, may_overlap
        )
        return triangulation


def load(mesh: Mesh) -> tuple[Contents, Triangulation]:
    """Return a mesh's contents and its triangles, both in the flow's coordinates.

    The triangles have no boundaries yet, and are not checked for cracks or overlaps.
    """
    if isinstance(mesh.source, meshio.Mesh):
        contents = from_meshio(mesh.source)
    elif isinstance(mesh.source, Recipe):
        contents = generated(mesh.source, mesh.refine)
    else:
        contents = _read_file(Path(mesh.source))
    points, triangles = triangles_of(contents)
    points = points * mesh.scale + mesh.shift
    return contents._replace(points=points), Triangulation(points, triangles, {})


@contextmanager
def naming(mesh: Mesh) -> Iterator[None]:
    """Begin the message of any `InputError` in a block with "Cannot use the mesh" and its path."""
    try:
        yield
    except InputError as error:
        name = f" '{mesh.source}'" if isinstance(mesh.source, Path) else ""
        raise InputError(f"Cannot use the mesh{name}: {error}.") from error.__cause__


def _label_in_file(contents: Contents, label: Label, aliases: Mapping[Label, Label]) -> Label:
    """Return a label's alias if the file has only that, and the label otherwise."""
    alias = aliases.get(label, label)
    if not contents.find(label) and contents.find(alias):
        return alias
    return label


def _read_file(path: Path) -> Contents:
    """Read a mesh file of any format. Every failure is raised as an `InputError`."""
    if not path.is_file():
        raise InputError("there is no such file")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"the file is larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        data = _unpacked(path) if path.suffix.lower() == ".xz" else path.read_bytes()
    except OSError as error:
        raise InputError(error.strerror) from error
    is_gmsh = MSH_HEADER in data
    if not is_gmsh:
        _check_is_a_mesh(path, data)
    try:
        with np.errstate(invalid="raise"):  # For example on "nan" where a node's number belongs.
            if is_gmsh:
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
    except Exception as error:  # A parser may raise any exception on a damaged file.
        if is_gmsh or path.suffix.lower() == ".msh":
            raise InputError("it is not a whole Gmsh file; save it again") from error
        raise InputError(
            f"it is not a whole {path.suffix} file, or is of a dialect that is not read; save it "
            "again, or in Gmsh's format"
        ) from error


def _unpacked(path: Path) -> bytes:
    """Return the contents of a Gmsh file that is compressed with xz."""
    try:
        with lzma.open(path) as file:
            data = file.read(MAX_BYTES + 1)
    except (lzma.LZMAError, EOFError) as error:
        raise InputError("it is not a whole .xz file; compress it again") from error
    if len(data) > MAX_BYTES:
        raise InputError(f"it unpacks to more than the limit of {MAX_BYTES // 10**6} MB")
    if MSH_HEADER not in data:
        raise InputError("only a Gmsh file can be read from a .xz file; unpack it")
    return data


def _may_number_curves(data: bytes, contents: Contents) -> bool:
    """Return whether a file is a Medit file from Gmsh in which each tag marks one connected curve.

    By default Gmsh tags the edges of a Medit file with the numbers of its curves, not of the
    physical groups. Nothing in the file says which numbers it wrote.
    """
    if not data.startswith(_GMSH_MEDIT_HEADER):
        return False
    for group in contents.groups:
        _, edges_per_point = np.unique(group.edges, return_counts=True)
        num_loose_ends = np.count_nonzero(edges_per_point == 1)
        if num_loose_ends > 2:
            return False
    return True


def _check_tags_are_unambiguous(
    contents: Contents, all_selectors: Mapping[Label, Sequence[Selector]]
) -> None:
    """Raise an `InputError` if tags that are meant as physical groups may select single curves.

    A user who lists several tags for one boundary is taken to know that they number curves.
    """
    if not contents.may_number_curves:
        return
    tag_counts = []
    for boundary_selectors in all_selectors.values():
        tag_counts.append(sum(isinstance(selector, int) for selector in boundary_selectors))
    if max(tag_counts) == 1:
        raise InputError(
            "Gmsh numbers a Medit file's edges by their curves, and not by their physical groups, "
            "so these numbers may pick the wrong boundaries; save it as .msh, or give each "
            "boundary by a test of x and y"
        )


def _check_is_a_mesh(path: Path, data: bytes) -> None:
    """Raise an `InputError` if a file without Gmsh's header is clearly no readable mesh."""
    name = path.name.lower()
    if not data:
        raise InputError("the file is empty; save it again")
    if data.startswith(b"version https://git-lfs"):
        raise InputError(
            "it is a Git LFS pointer, and not the mesh; fetch that with `git lfs pull`"
        )
    is_misnamed_script = name.endswith(".msh") and any(word in data for word in _GMSH_SCRIPT_WORDS)
    if name.endswith(_GEOMETRY_SUFFIXES) or is_misnamed_script:
        raise InputError(
            "it is a geometry or a Gmsh script, which is never run; make a mesh of it with "
            "`gmsh -2 FILE`, and give the .msh file"
        )
    if not name.endswith(SUFFIXES):
        raise InputError(
            "it is not a Gmsh file, and its ending is not that of another format that is read, "
            "such as .vtu, .xdmf, .su2, .inp, .mesh or .xml"
        )
