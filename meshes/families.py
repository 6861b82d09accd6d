"""The families of meshes among which a search looks for a flow's default."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hydroenv import Mesh
from hydroenv.flows.convection import layer_mesh
from meshes.gmsh_files import build
from meshes.rings import Sizes
from meshes.wakes import CHANNEL, CYLINDER, PINBALL, Domain, build_wake


class Parameter(NamedTuple):
    """The range of one parameter.

    Attributes:
        order: On a mesh that is n times as fine, the parameter is multiplied by n to this power.
    """

    least: float
    most: float
    order: int = -1


@dataclass(frozen=True, kw_only=True)
class Family:
    """The meshes of one domain.

    Attributes:
        ids: The ids whose default mesh the winner becomes.
        build: The function that makes the mesh of some parameters. It is given a path at which it
            may write a file, and returns the mesh and its number of cells.
        parameters: The parameters' ranges, by name.
    """

    build: Callable[[Sizes, Path], tuple[Mesh, int]]
    ids: Sequence[str]
    parameters: Mapping[str, Parameter]

    def refined(self, sizes: Sizes, fineness: float) -> Sizes:
        """Return the parameters of a mesh whose cells are `fineness` times smaller."""
        return {
            name: size * fineness ** self.parameters[name].order for name, size in sizes.items()
        }


def _wake(domain: Domain, sizes: Sizes, path: Path) -> tuple[Mesh, int]:
    cells = build_wake(domain, sizes, path)
    return Mesh(path), cells


def _airfoil(sizes: Sizes, path: Path) -> tuple[Mesh, int]:
    cells = build(Path(__file__).with_name("airfoil.geo"), dict(sizes), path)
    return Mesh(path), cells


def _layer(sizes: Sizes, path: Path) -> tuple[Mesh, int]:
    columns = 12 * round(sizes["columns_per_heater"])
    rows = round(sizes["rows"])
    heights = [sizes[f"height_{row}"] for row in (1, 2, 3, 4)]
    return layer_mesh(columns, rows, heights, round(sizes["band"])), 2 * columns * rows


_PARAMETERS = {
    # The rings. With longer edges, the wall's vertices would be too far outside the circle for the
    # flows' check of their geometry.
    "front_length": Parameter(0.05, 0.12),  # Of the wall's edges, on the front half.
    "rear_length": Parameter(0.05, 0.125),
    "front_height": Parameter(0.025, 0.1),  # Of the first ring.
    "rear_height": Parameter(0.025, 0.12),
    "height_ratio": Parameter(1, 2.2, order=0),  # The second ring's height over the first's.
    "rim_stretch": Parameter(0.9, 1.5, order=0),  # The outer edges' angle over the wall's.
    # Gmsh's cells. A growth is the gain in size for each unit of distance.
    "growth": Parameter(0.15, 0.7),  # From the rings.
    "wake": Parameter(0.15, 0.8),  # The size in the near wake.
    "wake_length": Parameter(0.3, 8, order=0),  # Of the near wake, from the last cylinder's centre.
    "wake_width": Parameter(0.3, 2.5, order=0),  # From the x axis, at x = 0.
    "wake_growth": Parameter(0.003, 0.12),  # Downstream of the near wake.
    "side_growth": Parameter(0.05, 1.2),  # Beside the wake and ahead of it.
    "far": Parameter(0.3, 3),  # The greatest size.
}
_PARAMETERS_WITH_JETS = _PARAMETERS | {
    "jet_edges": Parameter(2, 8, order=1),  # Across a jet. It is rounded.
    "jet_height": Parameter(0.01, 0.08),  # Of the first ring, at a jet.
    "jet_growth": Parameter(0.2, 2),  # Of the rings' edges, from a jet.
}

_PARAMETERS_OF_LAYER = {  # Those of `layer_mesh`. The counts are rounded.
    "columns_per_heater": Parameter(2, 3),
    "rows": Parameter(8, 12),
    "height_1": Parameter(0.4, 1),
    "height_2": Parameter(0.5, 1.2),
    "height_3": Parameter(0.6, 1.4),
    "height_4": Parameter(0.6, 1.4),
    "band": Parameter(1, 5),
}

_PARAMETERS_OF_AIRFOIL = {  # Those of airfoil.geo.
    "wall": Parameter(0.018, 0.035),
    "nose": Parameter(0.005, 0.012),
    "tail": Parameter(0.006, 0.02),
    "wake": Parameter(0.028, 0.06),
    "far": Parameter(2, 5),
    "growth": Parameter(0.2, 0.45),
    "wake_growth": Parameter(0.04, 0.14),
    "side_growth": Parameter(0.25, 0.8),
}

FAMILIES = {
    "rotary": Family(
        ids=["CylinderRotary-v0"], build=partial(_wake, CYLINDER), parameters=_PARAMETERS
    ),
    "jets": Family(
        ids=["CylinderJets-v0"], build=partial(_wake, CYLINDER), parameters=_PARAMETERS_WITH_JETS
    ),
    "channel": Family(
        ids=["ChannelCylinderJets-v0"],
        build=partial(_wake, CHANNEL),
        parameters=_PARAMETERS_WITH_JETS,
    ),
    "pinball": Family(ids=["Pinball-v1"], build=partial(_wake, PINBALL), parameters=_PARAMETERS),
    "airfoil": Family(ids=["Airfoil-v1"], build=_airfoil, parameters=_PARAMETERS_OF_AIRFOIL),
    "layer": Family(ids=["RayleighBenard-v0"], build=_layer, parameters=_PARAMETERS_OF_LAYER),
}
