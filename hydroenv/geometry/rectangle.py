"""A structured mesh of a rectangle, for flows whose size the user chooses."""

import meshio
import numpy as np

from hydroenv.geometry.mesh import Mesh


def rectangle(x: np.ndarray, y: np.ndarray, *, alternating: bool = True) -> Mesh:
    """Return a mesh on the grid lines x and y, with the boundaries left, right, bottom and top.

    Each grid cell is split into two triangles.

    Args:
        alternating: Whether the diagonals alternate. With an even number of columns and rows, the
            mesh is then its own mirror image. Otherwise all diagonals are parallel, so that a
            parallel flow stays exactly parallel.
    """
    columns, rows = np.indices((len(x) - 1, len(y) - 1))
    is_odd = (columns + rows) % 2 == 1
    return split_grid(x, y, is_flipped=is_odd & alternating)


def split_grid(x: np.ndarray, y: np.ndarray, is_flipped: np.ndarray) -> Mesh:
    """Return the mesh of `rectangle`, with any pattern of diagonals.

    Args:
        is_flipped: [column, row] whether each grid cell's diagonal falls, instead of rising.
    """
    points = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1).reshape(-1, 2)
    index = np.arange(len(points)).reshape(len(x), len(y))

    quads = np.stack([index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]], axis=-1)
    quads[is_flipped] = np.roll(quads[is_flipped], 1, axis=-1)
    triangles = quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)

    sides = {"left": index[0], "right": index[-1], "bottom": index[:, 0], "top": index[:, -1]}
    blocks = [("triangle", triangles)]
    for side in sides.values():
        blocks.append(("line", np.column_stack([side[:-1], side[1:]])))
    # Each block's tag is its position: 0 for the triangles, and 1 to 4 for the sides.
    tags = [np.full(len(cells), tag) for tag, (_, cells) in enumerate(blocks)]
    source = meshio.Mesh(points, blocks, cell_data={"cell_tags": tags})
    return Mesh(source, {name: tag for tag, name in enumerate(sides, start=1)})
