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
    "channel": {
        "coarse": {"wall": 1 / 16, "wake": 1 / 4.5, "outlet": 1 / 2.8},
        "medium": {"wall": 1 / 45, "wake": 1 / 10, "outlet": 1 / 3.5},
        "fine": {"wall": 1 / 90, "wake": 1 / 20, "outlet": 1 / 7},
    },
    "cavity": {
        "coarse": {
            "corner": 1 / 200,
            "layer": 1 / 80,
            "wall": 1 / 40,
            "far": 1 / 8,
            "growth": 0.22,
        },
        "medium": {
            "corner": 1 / 400,
            "layer": 1 / 135,
            "wall": 1 / 65,
            "far": 1 / 14,
            "growth": 0.11,
        },
        "fine": {
            "corner": 1 / 500,
            "layer": 1 / 220,
            "wall": 1 / 162,
            "far": 1 / 45,
            "growth": 0.04,
        },
    },
    "pinball": {
        "coarse": {"wall": 1 / 14, "wake": 1 / 3.5, "far": 1},
        "medium": {"wall": 1 / 30, "wake": 1 / 7, "far": 1 / 1.5},
        "fine": {"wall": 1 / 60, "wake": 1 / 12, "far": 1 / 2.5},
    },
    "step": {
        "coarse": {"corner": 1 / 50, "inlet": 1 / 14, "channel": 1 / 9},
        "medium": {"corner": 1 / 120, "inlet": 1 / 26, "channel": 1 / 17},
        "fine": {"corner": 1 / 250, "inlet": 1 / 45, "channel": 1 / 28},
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
