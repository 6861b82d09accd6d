"""The copies of a run's input files, which lie in the run's folder."""

import os
import shutil
from pathlib import Path

from hydroenv.geometry.readers.files import COMPRESSED_SUFFIXES
from hydroenv.geometry.readers.openfoam import is_openfoam
from hydroenv.geometry.readers.registry import files_of_mesh

_MESH_FLAGS = ("mesh", "mesh_tags")


def input_files(flag: str, path: Path) -> list[Path]:
    """Return the files that a flag's path stands for. A mesh may consist of several."""
    return files_of_mesh(path) if flag in _MESH_FLAGS else [path]


def copy_input(flag: str, path: Path, folder: Path) -> str:
    """Copy the file that a flag names into a run's folder, and return the copy's relative path.

    A mesh of several files gets a folder of its own, in which the files keep their names.
    """
    name = f"input-{flag}"
    files = input_files(flag, path)
    if len(files) == 1:
        is_compressed = path.suffix.lower() in COMPRESSED_SUFFIXES
        name += "".join(path.suffixes[-2:]) if is_compressed else path.suffix
        shutil.copyfile(path, folder / name)
        return name

    sources = [file.parent.resolve() / file.name for file in files]
    common_folder = os.path.commonpath([source.parent for source in sources])
    copies = [Path(name, source.relative_to(common_folder)) for source in sources]
    for source, copy in zip(sources, copies, strict=True):
        (folder / copy).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / copy)
    return name if is_openfoam(path) else copies[0].as_posix()


def is_inside_folder(name: object) -> bool:
    """Return whether a stored relative path stays within the run's folder."""
    path = Path(str(name))
    return bool(path.parts) and not path.anchor and ".." not in path.parts
