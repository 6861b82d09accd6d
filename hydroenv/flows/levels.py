"""The three levels of a built-in flow, and the meshes that ship for them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from hydroenv.geometry.mesh import Mesh, MeshSource, as_mesh
from hydroenv.runtime.checks import choice

LEVELS = ("easy", "medium", "hard")
# The name of the mesh that was "coarse" in release 0.1. That release's stored files need it.
FORMER_COARSE = "coarse-0.1"

Value = TypeVar("Value")


def at_level(level: str, easy: Value, medium: Value, hard: Value) -> Value:
    """Return the one of three values that belongs to a level."""
    value_by_level = {"easy": easy, "medium": medium, "hard": hard}
    return value_by_level[choice("level", level, LEVELS)]


def mesh_file_name(stem: str) -> str:
    """Return a packaged mesh's file name. The seldom used ones are compressed, to save room."""
    is_fine = stem.endswith("-fine") or "-level-" in stem
    # The benchmarks hand these two medium meshes to solvers that read only plain files.
    is_medium = stem.endswith("-medium") and stem not in ("cylinder-medium", "cavity-medium")
    is_seldom_used = is_fine or is_medium
    return f"{stem}.msh.xz" if is_seldom_used else f"{stem}.msh"


def packaged_meshes(
    geometry: str, level: str = "easy", searched: str | None = None
) -> dict[str, Path]:
    """Return the files of a geometry's meshes. A harder level has a finer "coarse" mesh.

    Args:
        searched: The name of the search in meshes/ that has found the easy level's "coarse" mesh.
    """
    coarse_suffix = at_level(level, "coarse", "level-medium", "level-hard")
    stems = {
        "coarse": f"{geometry}-{coarse_suffix}",
        "medium": f"{geometry}-medium",
        "fine": f"{geometry}-fine",
        FORMER_COARSE: f"{geometry}-{coarse_suffix}",
    }
    if searched and level == "easy":
        stems["coarse"] = f"{searched}-default"
    folder = Path(__file__).parent / "meshes"
    return {name: folder / mesh_file_name(stem) for name, stem in stems.items()}


def meshes_by_reynolds(
    geometry: str,
    level: str,
    reynolds: Sequence[int],
    searched: str | None = None,
    finer: Mapping[int, str] | None = None,
) -> dict[str, Path]:
    """Return `packaged_meshes`, and the coarse mesh of this level and of each harder one.

    These have names such as "coarse-re250". At a Reynolds number well above the level's, an
    environment takes one of them in place of "coarse".

    Args:
        reynolds: The Reynolds numbers for which the three levels' coarse meshes are named.
        searched: As for `packaged_meshes`.
        finer: For Reynolds numbers beyond the hardest level's, the name of the mesh that is as
            fine for each as a level's coarse mesh is for the level.
    """
    meshes = packaged_meshes(geometry, level, searched)
    for index in range(LEVELS.index(level), len(LEVELS)):
        meshes_of_level = packaged_meshes(geometry, LEVELS[index], searched)
        meshes[coarse_name(reynolds[index])] = meshes_of_level["coarse"]
    for higher_reynolds, name in (finer or {}).items():
        meshes[coarse_name(higher_reynolds)] = meshes[name]
    return meshes


def refinements(mesh: MeshSource, reynolds: float, factors: Sequence[float]) -> dict[str, Mesh]:
    """Return refinements of a mesh, each named for the Reynolds number that it suits.

    A boundary layer's thickness goes as 1 / sqrt(Re). So a mesh that is n times as fine suits n^2
    times the Reynolds number.

    Args:
        reynolds: The Reynolds number that the mesh itself suits.
    """
    return {
        coarse_name(factor**2 * reynolds): replace(as_mesh(mesh), refine=factor)
        for factor in factors
    }


def coarse_name(reynolds: float) -> str:
    """Return the name under which a flow lists its coarse mesh for a Reynolds number."""
    return f"coarse-re{max(round(reynolds), 1)}"
