"""Build the package's meshes from their sources: ./run python -m meshes.build [NAME ...]

A name is a Gmsh source such as `cylinder`, or a searched mesh such as `rotary-default`.
The shipped starts are keyed by the mesh, so run `python -m hydroenv.starts.ship` after a change.
"""

import lzma
import sys
from pathlib import Path

from hydroenv.flows.levels import mesh_file_name
from meshes.families import FAMILIES
from meshes.gmsh_files import build
from meshes.stored import WINNERS, load

SOURCES = Path(__file__).parent
TARGET = SOURCES.parent / "hydroenv" / "flows" / "meshes"

# The family of each file that a search has found.
SEARCHED = {f"{family}-default": family for family in FAMILIES if family != "layer"}

# Beside its three meshes, a geometry has one that stands in for `coarse` at each harder level.
# Where a search has found the default, the mesh that is called "coarse" here is `coarse-0.1`.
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


def build_files(name: str) -> None:
    """Write a searched mesh into the package, or all the meshes of a Gmsh source."""
    if name in SEARCHED:
        family = SEARCHED[name]
        target = TARGET / f"{name}.msh"
        _, cells = FAMILIES[family].build(load(WINNERS)[family], target)
        print(f"{target.name}: {cells} cells")
        return
    for mesh, sizes in SIZES[name].items():
        target = TARGET / f"{name}-{mesh}.msh"
        cells = build(SOURCES / f"{name}.geo", sizes, target)
        packaged = target.with_name(mesh_file_name(target.stem))
        if packaged != target:
            packaged.write_bytes(lzma.compress(target.read_bytes(), preset=lzma.PRESET_EXTREME | 6))
            target.unlink()
        print(f"{packaged.name}: {cells} cells")


if __name__ == "__main__":
    for name in sys.argv[1:] or [*SIZES, *SEARCHED]:
        build_files(name)
