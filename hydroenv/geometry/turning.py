"""Rotating the middle of a mesh, for flows in which the user chooses a body's angle."""

from functools import lru_cache
from pathlib import Path

import meshio
import numpy as np

from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.reading import load


@lru_cache(maxsize=12)
def turned(path: Path, angle: float, within: float, beyond: float) -> Mesh:
    """Return a mesh whose middle is rotated counter-clockwise about the origin.

    Between the two radii the rotation falls linearly in log(r), which spreads the shear evenly.

    Args:
        path: The mesh file.
        angle: The angle, in radians.
        within: The radius inside which points turn by the whole angle.
        beyond: The radius outside which points do not move.
    """
    if not angle:
        return Mesh(path)
    contents, _ = load(Mesh(path))
    z = contents.points @ [1, 1j]  # As complex numbers x + iy.
    radius = abs(z).clip(within, beyond)
    fraction = np.log(beyond / radius) / np.log(beyond / within)
    z = z * np.exp(1j * angle * fraction)
    points = np.column_stack([z.real, z.imag])

    blocks = [("triangle", contents.triangles)]
    blocks += [("line", group.edges) for group in contents.groups]
    # Each block's tag is its position: 0 for the triangles, and 1, 2, ... for the groups.
    tags = [np.full(len(cells), tag) for tag, (_, cells) in enumerate(blocks)]
    source = meshio.Mesh(points, blocks, cell_data={"cell_tags": tags})
    return Mesh(source, {group.name: tag for tag, group in enumerate(contents.groups, start=1)})
