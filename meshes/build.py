"""Build the package's meshes from their Gmsh sources: ./run python meshes/build.py

Start records are keyed by the mesh, so run `python -m hydroenv.starts.ship` after a change.
"""

from pathlib import Path

import gmsh

SOURCES = Path(__file__).parent
TARGET = SOURCES.parent / "hydroenv" / "flows" / "meshes"

SIZES = {
    "cylinder": {
        "coarse": {"wall": 1 / 16, "outlet": 1 / 5, "far": 1},
        "medium": {"wall": 1 / 35, "outlet": 1 / 20, "far": 1 / 1.5},
        "fine": {"wall": 1 / 70, "outlet": 1 / 28, "far": 1 / 3},
    },
}


def build(source: Path, sizes: dict[str, float], target: Path) -> int:
    """Mesh a source file with the given constants, and return the number of cells."""
    gmsh.initialize(readConfigFiles=False)
    try:
        gmsh.option.setNumber("General.Verbosity", 2)
        for name, size in sizes.items():
            gmsh.parser.setNumber(name, [size])
        gmsh.merge(str(source))
        gmsh.option.setNumber("Mesh.Smoothing", 10)
        gmsh.model.mesh.generate(2)
        gmsh.write(str(target))
        # The mirror has done its work; left in, other readers take it for a periodic domain.
        target.write_text(target.read_text().partition("$Periodic")[0])
        return len(gmsh.model.mesh.getElementsByType(2)[0])
    finally:
        gmsh.finalize()


if __name__ == "__main__":
    for geometry, meshes in SIZES.items():
        for name, sizes in meshes.items():
            target = TARGET / f"{geometry}-{name}.msh"
            print(f"{target.name}: {build(SOURCES / f'{geometry}.geo', sizes, target)} cells")
