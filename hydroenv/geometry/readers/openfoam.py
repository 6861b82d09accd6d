"""Reading an OpenFOAM mesh that is one cell thick, from the files of its folder polyMesh.

No library serves. foamlib and fluidfoam are under the GPL, and the forks of meshio that have a
reader fail on OpenFOAM's own binary and compressed files.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hydroenv.geometry.contents import Contents
from hydroenv.geometry.readers.faces import Faces, Zone, flatten, thin_axes
from hydroenv.geometry.readers.files import read_file
from hydroenv.geometry.readers.foam_file import FoamFile
from hydroenv.runtime.errors import InputError

_FILE_NAMES = ("boundary", "points", "faces", "owner", "neighbour")
_MARKER_SUFFIXES = (".foam", ".openfoam")  # The empty file by which ParaView opens a case.
_TIME_FOLDER = re.compile(r"-?[\d.]+(e[-+]?\d+)?")
_DECOMPOSED = "join the pieces with reconstructParMesh"


class _Patch(NamedTuple):
    """An entry of the file "boundary", which covers the faces from `start` up to `stop`."""

    name: str
    type: str
    start: int
    stop: int


def is_openfoam(path: Path) -> bool:
    """Return whether a path is a folder, or a file that stands for an OpenFOAM case."""
    return path.is_dir() or (path.suffix.lower() in _MARKER_SUFFIXES and path.is_file())


def holds_mesh(folder: Path) -> bool:
    """Return whether a path is the folder of a mesh, or a folder of a case above that."""
    places = (folder, folder / "polyMesh", folder / "constant/polyMesh")
    return any(_plain_or_compressed(place / "points").is_file() for place in places)


def openfoam_files(path: Path) -> list[Path]:
    """Return the files of a mesh, given its polyMesh folder, its case's folder or a .foam file."""
    folder = _mesh_folder(path if path.is_dir() else path.parent)
    return [_plain_or_compressed(folder / name) for name in _FILE_NAMES]


def read_openfoam(path: Path) -> Contents:
    """Read a mesh, given its polyMesh folder, its case's folder or a .foam file."""
    paths = dict(zip(_FILE_NAMES, openfoam_files(path), strict=True))
    with _opened(paths["boundary"]) as file:
        patches = _read_patches(file)
    _check_patch_types(patches)
    with _opened(paths["points"]) as file:
        points = file.points()
        if not len(points):
            raise InputError("it has no points")
    axes = thin_axes(points)  # This refuses a 3D mesh before its longest files are read.
    with _opened(paths["faces"]) as file:
        faces = file.faces()
    num_faces = len(faces.sizes)
    with _opened(paths["owner"]) as file:
        owners = file.labels(num_faces)
        if len(owners) < num_faces:
            raise InputError(f"it has {len(owners):,} entries for the mesh's {num_faces:,} faces")
    with _opened(paths["neighbour"]) as file:
        neighbours = file.labels(num_faces)
    # Old releases list -1 as the neighbour of a face on the boundary.
    _check_patches_cover(patches, int(np.count_nonzero(neighbours >= 0)), num_faces)

    zones = [Zone(None, name, faces.select(slice(start, stop))) for name, _, start, stop in patches]
    axis = _empty_direction(points, faces, patches, axes)
    # In a mesh that is one cell thick, every cell owns its faces on the front and the back.
    return flatten(points, axis, faces, zones, num_cells=len(np.unique(owners)))


def _mesh_folder(folder: Path) -> Path:
    """Return the folder with the mesh's files, given that folder, "constant" or the case."""
    if _plain_or_compressed(folder / "points").is_file():
        return folder
    if (folder / "polyMesh").is_dir():
        return folder / "polyMesh"
    # A tool that runs without -overwrite leaves the old mesh in "constant".
    for mesh in sorted(folder.glob("*/polyMesh")):
        is_newer = _TIME_FOLDER.fullmatch(mesh.parent.name)
        if is_newer and _plain_or_compressed(mesh / "faces").is_file():
            raise InputError(
                f"the case has a mesh in '{mesh.relative_to(folder)}', which may replace that in "
                "'constant/polyMesh'; give the polyMesh folder that you mean"
            )
    if (folder / "constant/polyMesh").is_dir():
        return folder / "constant/polyMesh"
    if (folder / "processor0").is_dir():
        raise InputError(f"the case has only a decomposed mesh; {_DECOMPOSED}")
    raise InputError(
        "a folder must be an OpenFOAM case or its polyMesh, and this one has no "
        "'constant/polyMesh'; make that with blockMesh, or give a mesh file"
    )


def _plain_or_compressed(path: Path) -> Path:
    """Return a path, or that of its compressed form if only this exists."""
    compressed = path.with_suffix(".gz")
    return compressed if compressed.is_file() and not path.is_file() else path


@contextmanager
def _opened(path: Path) -> Iterator[FoamFile]:
    """Yield one of a mesh's files. Any failure in the block is raised with the file's name."""
    try:
        yield FoamFile(read_file(path).data)
    except InputError as error:
        raise InputError(f"in '{path.name}', {error}") from error.__cause__
    except (ValueError, LookupError, OverflowError) as error:
        raise InputError(f"its file '{path.name}' is damaged; save it again") from error


def _read_patches(file: FoamFile) -> list[_Patch]:
    patches = []
    for name, entries in file.dictionaries():
        for key in ("type", "startFace", "nFaces"):
            if len(entries.get(key, [])) != 1:
                raise InputError(f"the patch {name!r} needs one value for {key}")
        start = int(entries["startFace"][0])
        patches.append(_Patch(name, entries["type"][0], start, start + int(entries["nFaces"][0])))
    return patches


def _check_patch_types(patches: list[_Patch]) -> None:
    """Raise an `InputError` if the patches show that the mesh is no whole, plane domain."""
    for patch in patches:
        if patch.type == "wedge":
            raise InputError(
                f"it is axisymmetric, as its patch {patch.name!r} is a wedge, and flows are plane"
            )
        if patch.type.startswith("processor"):
            raise InputError(
                f"it is one piece of a decomposed mesh, as its patch {patch.name!r} shows; "
                f"{_DECOMPOSED}"
            )


def _check_patches_cover(patches: list[_Patch], num_inner_faces: int, num_faces: int) -> None:
    """Raise an `InputError` unless the patches follow the inner faces, without gap or overlap."""
    position = num_inner_faces
    for patch in patches:
        if patch.start != position or patch.stop < position:
            raise InputError(
                f"its patch {patch.name!r} has the faces {patch.start} to {patch.stop - 1}, but "
                f"should start at {position}; its files may be of different meshes"
            )
        position = patch.stop
    if position != num_faces:
        raise InputError(
            f"its patches cover {position:,} faces, but it has {num_faces:,}; its files may be of "
            "different meshes"
        )


def _empty_direction(
    points: np.ndarray, faces: Faces, patches: list[_Patch], axes: list[int]
) -> int:
    """Return the thin axis to which an empty patch is normal, or else the last thin axis."""
    for patch in patches:
        if patch.type == "empty" and patch.stop > patch.start:
            (face,) = faces.select(slice(patch.start, patch.start + 1)).blocks()
            corners = points.take(face[0], axis=0, mode="clip")  # `flatten` checks the indices.
            return min(axes, key=lambda axis: np.ptp(corners[:, axis]))
    return axes[-1]
