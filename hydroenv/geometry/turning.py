"""A mesh whose middle is turned, for a body whose angle is a keyword."""

from functools import lru_cache
from pathlib import Path

import meshio
import numpy as np

from hydroenv.geometry.mesh import Mesh
from hydroenv.geometry.reading import load


@lru_cache(maxsize=12)
def turned(path: Path, angle: float, within: float, beyond: float) -> Mesh:
    """Anticlockwise about the origin: by the whole angle within one radius, and by none beyond
    another. The shear is spread evenly between them."""
    if not angle:
        return Mesh(path)
    contents, _ = load(Mesh(path))
    points = contents.points @ [1, 1j]
    share = np.log(beyond / abs(points).clip(within, beyond)) / np.log(beyond / within)
    points = points * np.exp(1j * angle * share)
    blocks = [("triangle", contents.triangles), *(("line", g.edges) for g in contents.groups)]
    tags = [np.full(len(cells), tag) for tag, (_, cells) in enumerate(blocks)]
    source = meshio.Mesh(
        np.column_stack([points.real, points.imag]), blocks, cell_data={"cell_tags": tags}
    )
    return Mesh(source, {group.name: tag for tag, group in enumerate(contents.groups, start=1)})
