"""The formats of mesh files, and how each is recognised."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hydroenv.geometry.contents import Contents
from hydroenv.geometry.readers.abaqus import abaqus_files, read_abaqus
from hydroenv.geometry.readers.files import MeshFile, read_file
from hydroenv.geometry.readers.fluent import is_fluent, read_fluent
from hydroenv.geometry.readers.freefem import is_freefem, read_freefem
from hydroenv.geometry.readers.medit import read_medit
from hydroenv.geometry.readers.msh import is_msh, read_msh
from hydroenv.geometry.readers.openfoam import is_openfoam, openfoam_files, read_openfoam
from hydroenv.geometry.readers.su2 import read_su2
from hydroenv.geometry.readers.with_meshio import SUFFIXES, read_with_meshio
from hydroenv.geometry.readers.xdmf import XDMF_SUFFIXES, read_xdmf, xdmf_files
from hydroenv.runtime.errors import InputError

_HEADER_BYTES = 5000  # The start of a file, in which its kind is looked for.
_GEOMETRY_SUFFIXES = (".geo", ".geo_unrolled", ".brep", ".step", ".stp", ".iges", ".igs")
_GMSH_SCRIPT_WORDS = (b"Point(", b"Point (", b"SetFactory(", b"Physical Curve", b"Physical Line")


class Format(NamedTuple):
    """A format of mesh files.

    Attributes:
        name: What an error message calls the format, or None to call it by the file's ending.
        matches: Tells whether a file is of this format.
        read: Parses a file. On a damaged one, it may raise any exception.
        further_files: Lists the files that a file refers to.
    """

    name: str | None
    matches: Callable[[MeshFile], bool]
    read: Callable[[MeshFile], Contents]
    further_files: Callable[[MeshFile], list[Path]] = lambda file: []


def _ends_in(*suffixes: str) -> Callable[[MeshFile], bool]:
    """Return a test of a file's ending."""
    return lambda file: file.suffix in suffixes


def _is_outline(file: MeshFile) -> bool:
    """Return whether a file is an outline. A Tecplot mesh ends in .dat too, but has zones."""
    return file.suffix == ".dat" and b"zone" not in file.data[:_HEADER_BYTES].lower()


def _is_for_meshio(file: MeshFile) -> bool:
    return file.suffix != ".msh" and file.path.name.lower().endswith(SUFFIXES)


FORMATS = (
    Format("Gmsh", is_msh, read_msh),
    Format("Fluent", is_fluent, read_fluent),
    Format("FreeFEM", is_freefem, read_freefem),
    Format(None, _ends_in(".su2"), read_su2),
    Format(None, _ends_in(".inp"), read_abaqus, abaqus_files),
    Format(None, _ends_in(".mesh"), read_medit),
    Format(None, _ends_in(*XDMF_SUFFIXES), read_xdmf, xdmf_files),
    Format(None, _is_for_meshio, read_with_meshio),
)
"""The formats of single files. The first that matches a file is taken."""


def read_contents(path: Path) -> Contents:
    """Read a mesh file of any format, or an OpenFOAM folder. Every failure is an `InputError`."""
    if is_openfoam(path):
        with _parsing("OpenFOAM"):
            return read_openfoam(path)
    file = read_file(path)
    file_format = _format_of(file)
    with _parsing(file_format.name or file.suffix):
        return file_format.read(file)


def files_of_mesh(path: Path) -> list[Path]:
    """Return all files that make up the mesh at a path, and so must be copied with it."""
    if is_openfoam(path):
        return openfoam_files(path)
    file = read_file(path)
    file_format = _format_of(file)
    with _parsing(file_format.name or file.suffix):
        return [path, *file_format.further_files(file)]


@contextmanager
def _parsing(format_name: str) -> Iterator[None]:
    """Turn any exception in a block into an `InputError`."""
    try:
        with np.errstate(invalid="raise"):  # For example on "nan" where a node's number belongs.
            yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"its format needs the package {error.name}; install that") from error
    except OSError as error:
        raise InputError(f"it or a file that it names cannot be read ({error})") from error
    except Exception as error:  # A parser may raise any exception on a damaged file.
        raise InputError(
            f"it is not a whole {format_name} file, or is of a dialect that is not read; save it "
            "again"
        ) from error


def _format_of(file: MeshFile) -> Format:
    """Return a file's format, or raise an `InputError` that says what the file is instead."""
    if _is_outline(file):
        raise InputError(
            "it is a list of points without cells; for a body's outline, read it with "
            "hydroenv.shapes.outline, and mesh it with hydroenv.mesh_around"
        )
    for file_format in FORMATS:
        if file_format.matches(file):
            return file_format
    is_script = file.suffix == ".msh" and any(word in file.data for word in _GMSH_SCRIPT_WORDS)
    if file.suffix in _GEOMETRY_SUFFIXES or is_script:
        raise InputError(
            "it is a geometry or a Gmsh script, which is never run; make a mesh of it with "
            "`gmsh -2 FILE`, and give the .msh file"
        )
    if b"FoamFile" in file.data[:_HEADER_BYTES]:
        raise InputError("it is one file of an OpenFOAM case; give the folder polyMesh")
    if file.path.name.lower().endswith((".msh.h5", ".cas.h5")):
        raise InputError("it is in Fluent's HDF5 format; save it in the legacy format, as .msh")
    if file.suffix == ".msh":
        raise InputError("it does not begin as a .msh file of Gmsh, Fluent or FreeFEM does")
    if file.is_compressed:
        raise InputError(f"its format cannot be read from a {file.path.suffix} file; unpack it")
    raise InputError(
        "it is not a file of Gmsh or Fluent, and its ending is not that of another format that is "
        "read, such as .vtu, .xdmf, .su2, .inp, .mesh, .foam or .xml"
    )
