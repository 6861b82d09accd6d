"""A structured mesh, for a flow whose size is a keyword."""

import meshio
import numpy as np

from hydroenv.geometry.mesh import Mesh


def rectangle(x: np.ndarray, y: np.ndarray) -> Mesh:
    """On these lines, with the boundaries left, right, bottom and top. The diagonals alternate, so
    with an even number of columns and rows it is its own mirror image."""
    number = np.arange(len(x) * len(y)).reshape(len(x), len(y))
    quads = np.stack([number[:-1, :-1], number[1:, :-1], number[1:, 1:], number[:-1, 1:]], axis=-1)
    is_odd = np.indices(quads.shape[:2]).sum(axis=0) % 2 == 1
    quads[is_odd] = np.roll(quads[is_odd], 1, axis=-1)
    sides = {"left": number[0], "right": number[-1], "bottom": number[:, 0], "top": number[:, -1]}
    blocks = [("triangle", quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3))]
    blocks += [("line", np.column_stack([side[:-1], side[1:]])) for side in sides.values()]
    tags = [np.full(len(cells), tag) for tag, (_, cells) in enumerate(blocks)]
    points = np.stack(np.meshgrid(x, y, indexing="ij"), axis=-1).reshape(-1, 2)
    source = meshio.Mesh(points, blocks, cell_data={"cell_tags": tags})
    return Mesh(source, {name: tag for tag, name in enumerate(sides, start=1)})
