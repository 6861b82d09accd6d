"""Choosing the way in which a mesh is refined, and checking the result."""

from collections.abc import Sequence

import numpy as np

from hydroenv.geometry.cells import MAX_CELLS
from hydroenv.geometry.defects import check_conforming
from hydroenv.geometry.mesh import Label
from hydroenv.geometry.periodic import joined
from hydroenv.geometry.refinement.grids import grid_of, regridded
from hydroenv.geometry.refinement.loops import ends_of, loops_of
from hydroenv.geometry.refinement.remeshing import remeshed
from hydroenv.geometry.refinement.subdivision import subdivided
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError

_MAX_EXCESS = 2  # A coarsened mesh may have this many times the cells that its factor asks for.


def refined(
    mesh: Triangulation,
    factor: float,
    periodic: Sequence[Sequence[Label]] = (),
    kept_vertices: Sequence[int] | np.ndarray = (),
) -> Triangulation:
    """Return a mesh whose cells are `factor` times smaller. A factor under 1 makes them larger.

    The corners of the boundary and the ends of its named parts stay vertices.

    Args:
        mesh: A mesh whose periodic boundaries are not joined. Neither are those of the result.
        periodic: The pairs of boundaries whose vertices must go on matching.
        kept_vertices: Further vertices of the boundary that must stay.

    Raises:
        InputError: If the result would be past the size limit, or if the mesh cannot be refined.
    """
    if np.isclose(factor, round(factor), rtol=1e-9, atol=0):
        factor = round(factor)
    if factor == 1:
        return mesh
    target = factor**2 * len(mesh.cells)
    _check_size(mesh, factor, target)

    is_periodic_end = _ends(mesh, [label for pair in periodic for label in pair])
    loops = loops_of(mesh, is_break=is_periodic_end)
    is_kept = _ends(mesh, list(mesh.boundaries))
    is_kept[np.asarray(kept_vertices, dtype=int)] = True
    for loop in loops:
        is_kept[loop.vertices[loop.is_corner]] = True
    images = joined(mesh, periodic).node_of_cut_node[: mesh.num_vertices]
    is_kept = np.isin(images, images[is_kept])

    grid = grid_of(mesh)
    if grid is not None:
        new_mesh = regridded(mesh, grid, is_kept, factor)
    elif factor == round(factor):
        new_mesh = subdivided(mesh, loops, round(factor)).finished(mesh)
    else:
        new_mesh = remeshed(mesh, loops, is_kept, factor).finished(mesh)
    _check_result(mesh, new_mesh, factor)
    return new_mesh


def _ends(mesh: Triangulation, labels: Sequence[Label]) -> np.ndarray:
    """Return [vertex] whether each vertex is an end of one of these boundaries."""
    is_end = np.zeros(mesh.num_vertices, dtype=bool)
    for label in labels:
        is_end |= ends_of(mesh, mesh.boundaries[label])
    return is_end


def _check_size(mesh: Triangulation, factor: float, cells: float) -> None:
    if cells > MAX_CELLS:
        largest = np.floor(10 * np.sqrt(MAX_CELLS / len(mesh.cells))) / 10
        raise InputError(
            f"refining its {len(mesh.cells):,} cells by {factor:g} would make {cells:,.0f} cells, "
            f"and the limit is {MAX_CELLS:,}; it can be refined by up to {largest:g}"
        )


def _check_result(mesh: Triangulation, new_mesh: Triangulation, factor: float) -> None:
    """Raise an `InputError` unless the new mesh is sound, and has about the cells asked for."""
    cells = len(new_mesh.cells)
    _check_size(mesh, factor, cells)
    target = factor**2 * len(mesh.cells)
    if factor < 1 and cells > _MAX_EXCESS * target:
        raise InputError(
            f"refining it by {factor:g} asks for {target:,.0f} cells, but its corners and curves "
            f"need {cells:,}; use a factor nearer to 1"
        )
    try:
        check_conforming(new_mesh)
    except InputError as error:
        raise InputError(
            f"its walls are too coarse to be refined by {factor:g}, since after that {error}"
        ) from None
