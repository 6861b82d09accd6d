"""Build the package's meshes from their Gmsh sources: ./run python meshes/build.py [GEOMETRY ...]

The shipped starts are keyed by the mesh, so run `python -m hydroenv.starts.ship` after a change.
"""

import sys
from pathlib import Path

import gmsh

SOURCES = Path(__file__).parent
TARGET = SOURCES.parent / "hydroenv" / "flows" / "meshes"

# Beside its three meshes, a geometry has one that stands in for `coarse` at each harder level.
SIZES = {
    "cylinder": {
        "coarse": {"wall": 1 / 16, "outlet": 1 / 5, "far": 1},
        "medium": {"wall": 1 / 35, "outlet": 1 / 20, "far": 1 / 1.5},
        "fine": {"wall": 1 / 70, "outlet": 1 / 28, "far": 1 / 3},
        "level-medium": {"wall": 1 / 20, "outlet": 1 / 6, "far": 1},
        "level-hard": {"wall": 1 / 27, "outlet": 1 / 8, "far": 1 / 1.1},
    },
    "channel": {
        "coarse": {"wall": 1 / 16, "wake": 1 / 4.5, "outlet": 1 / 2.8},
        "medium": {"wall": 1 / 45, "wake": 1 / 10, "outlet": 1 / 3.5},
        "fine": {"wall": 1 / 90, "wake": 1 / 20, "outlet": 1 / 7},
        "level-medium": {"wall": 1 / 20, "wake": 1 / 5, "outlet": 1 / 2.8},
        "level-hard": {"wall": 1 / 26, "wake": 1 / 5.5, "outlet": 1 / 3},
    },
    "cavity": {
        name: dict(zip(["corner", "layer", "wall", "far"], [1 / n for n in counts], strict=True))
        | {"growth": growth}
        for name, (*counts, growth) in {
            "coarse": (200, 80, 40, 8, 0.22),
            "medium": (400, 135, 65, 14, 0.11),
            "fine": (500, 220, 162, 45, 0.04),
            "level-medium": (230, 92, 46, 9, 0.19),
            "level-hard": (250, 100, 50, 10, 0.17),
        }.items()
    },
    "pinball": {
        "coarse": {"wall": 1 / 14, "wake": 1 / 3.5, "far": 1},
        "medium": {"wall": 1 / 30, "wake": 1 / 7, "far": 1 / 1.5},
        "fine": {"wall": 1 / 60, "wake": 1 / 12, "far": 1 / 2.5},
        "level-medium": {"wall": 1 / 17, "wake": 1 / 4, "far": 1},
        "level-hard": {"wall": 1 / 20, "wake": 1 / 4.5, "far": 1},
    },
    "step": {
        "coarse": {"corner": 1 / 50, "inlet": 1 / 14, "channel": 1 / 9},
        "medium": {"corner": 1 / 120, "inlet": 1 / 26, "channel": 1 / 17},
        "fine": {"corner": 1 / 250, "inlet": 1 / 45, "channel": 1 / 28},
    },
    "airfoil": {
        "coarse": {"fineness": 1},
        "medium": {"fineness": 2.2},
        "fine": {"fineness": 3.4},
        "level-medium": {"fineness": 1.45},
        "level-hard": {"fineness": 1.75},
    },
    "wake": {
        "coarse": {"wall": 1 / 16, "wake": 1 / 5},
        "medium": {"wall": 1 / 30, "wake": 1 / 8.5},
        "fine": {"wall": 1 / 45, "wake": 1 / 12},
        "level-medium": {"wall": 1 / 20, "wake": 1 / 6},
        "level-hard": {"wall": 1 / 23, "wake": 1 / 7},
    },
    "elastic": {
        "coarse": {"wall": 1 / 16, "wake": 1 / 3.2},
        "medium": {"wall": 1 / 36, "wake": 1 / 6},
        "fine": {"wall": 1 / 64, "wake": 1 / 10},
        "level-medium": {"wall": 1 / 20, "wake": 1 / 3.8},
        "level-hard": {"wall": 1 / 28, "wake": 1 / 4.6},
    },
}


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
    gmsh.initialize(readConfigFiles=False)
    try:
        gmsh.option.setNumber("General.Verbosity", 2)
        for name, size in sizes.items():
            gmsh.parser.setNumber(name, [size])
        gmsh.merge(str(source))
        gmsh.option.setNumber("Mesh.Smoothing", 10)
        gmsh.model.mesh.generate(2)
        number_by_neighbourhood()
        gmsh.write(str(target))
        # The mirror has done its work; left in, other readers take it for a periodic domain.
        target.write_text(target.read_text().partition("$Periodic")[0])
        return len(gmsh.model.mesh.getElementsByType(2)[0])
    finally:
        gmsh.finalize()


if __name__ == "__main__":
    for geometry in sys.argv[1:] or SIZES:
        for name, sizes in SIZES[geometry].items():
            target = TARGET / f"{geometry}-{name}.msh"
            print(f"{target.name}: {build(SOURCES / f'{geometry}.geo', sizes, target)} cells")
