"""Mesh files from Gmsh, with the settings and the numbering that all of them have."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gmsh


@contextmanager
def gmsh_session() -> Iterator[None]:
    """Run Gmsh quietly, and without the user's settings."""
    gmsh.initialize(readConfigFiles=False)
    try:
        gmsh.option.setNumber("General.Verbosity", 2)
        gmsh.option.setNumber("Mesh.Smoothing", 10)
        yield
    finally:
        gmsh.finalize()


def number_by_neighbourhood() -> None:
    """Give neighbouring nodes and cells near numbers, so that the file packs a seventh smaller."""
    mesh = gmsh.model.mesh
    mesh.renumberNodes(*mesh.computeRenumbering("RCMK"))
    for _, surface in gmsh.model.getEntities(2):
        _, nodes = mesh.getElementsByType(2, surface)
        first_nodes = nodes.reshape(-1, 3).min(axis=1)
        mesh.reorderElements(2, surface, first_nodes.argsort(kind="stable"))
    mesh.renumberElements()


def build(source: Path, sizes: dict[str, float], target: Path) -> int:
    """Mesh a source file with the given constants, and return the number of cells."""
    with gmsh_session():
        for name, size in sizes.items():
            gmsh.parser.setNumber(name, [size])
        gmsh.merge(str(source))
        gmsh.model.mesh.generate(2)
        number_by_neighbourhood()
        gmsh.write(str(target))
        # The mirror has done its work; left in, other readers take it for a periodic domain.
        target.write_text(target.read_text().partition("$Periodic")[0])
        return len(gmsh.model.mesh.getElementsByType(2)[0])
