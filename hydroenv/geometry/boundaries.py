"""Which edges of a mesh make each of a flow's boundaries."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from hydroenv.geometry.contents import Contents
from hydroenv.geometry.defects import layers, place
from hydroenv.geometry.mesh import Label, Selector
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError


def find_boundaries(
    mesh: Triangulation,
    contents: Contents,
    selectors: Mapping[Label, Sequence[Selector]],
    alike: Sequence[Collection[Label]],
) -> dict[Label, np.ndarray]:
    """The facets of each boundary. Every facet is in one, or in several that are `alike`.

    Args:
        contents: With its points in the mesh's coordinates.
    """
    missing = [
        (label, one)
        for label, several in selectors.items()
        for one in several
        if not callable(one) and not contents.find(one)
    ]
    if missing:
        names = " or ".join(f"named {s!r}" if isinstance(s, str) else str(s) for _, s in missing)
        raise InputError(
            f"it has no group {names}; {contents.inventory()}. Give the flow's boundaries by tag, "
            f"name or position, as in hydroenv.Mesh(file, boundaries={{{missing[0][0]!r}: ...}})"
        )
    claims = {label: np.zeros(len(mesh.facets), dtype=bool) for label in selectors}
    for label, several in selectors.items():
        for one in several:
            if callable(one):
                claims[label] |= _passing(mesh, label, one)
            else:
                claims[label] |= _in_group(mesh, contents, label, one)
        if not claims[label].any():
            low, high = place(mesh.nodes.min(axis=0)), place(mesh.nodes.max(axis=0))
            raise InputError(
                f"no edge of its boundary, which spans {low} to {high}, belongs to {label!r}; "
                f"{contents.inventory()}"
            )
    _check_one_claim_each(mesh, contents, claims, alike)
    return {label: np.flatnonzero(claimed) for label, claimed in claims.items()}


def _passing(mesh: Triangulation, label: Label, test: Callable[..., Any]) -> np.ndarray:
    x, y = mesh.nodes[mesh.facets[:, 2]].T
    try:
        try:
            passes = np.broadcast_to(test(x, y), x.shape)
        except (TypeError, ValueError):  # With `and` or `math`, it takes one point at a time.
            passes = np.reshape([*map(test, x, y)], x.shape)
    except Exception as error:
        raise InputError(f"the test for {label!r} fails on x and y, with {error!r}") from error
    if passes.dtype != bool:
        raise InputError(f"the test for {label!r} must give True or False, not {passes.dtype}")
    return passes


def _in_group(mesh: Triangulation, contents: Contents, label: Label, group: Label) -> np.ndarray:
    edges = np.vstack([found.edges for found in contents.find(group)])
    if not len(edges):
        raise InputError(
            f"its group {group!r} has no edges, as when Gmsh saves all elements in format 2.2: "
            f"save it in format 4.1; {contents.inventory()}"
        )
    midpoints = mesh.midpoints(edges)
    others = contents.points[edges[~np.isin(midpoints, mesh.facets[:, 2])]].mean(axis=1)
    if inside := next((place(point) for point in others if layers(mesh, point[None])[0]), None):
        raise InputError(
            f"{label!r} has a line inside the fluid at {inside}, and a boundary needs the fluid on "
            "one side only; give the wall a thickness and cut it out, or take the line out of "
            "the group"
        )
    return np.isin(mesh.facets[:, 2], midpoints)


def _check_one_claim_each(
    mesh: Triangulation,
    contents: Contents,
    claims: Mapping[Label, np.ndarray],
    alike: Sequence[Collection[Label]],
) -> None:
    middles = mesh.nodes[mesh.facets[:, 2]]
    for one, other in combinations(claims, 2):
        shared = claims[one] & claims[other]
        if shared.any() and not any(one in labels and other in labels for labels in alike):
            raise InputError(
                f"its edge at {place(middles[shared][0])} belongs to both {one!r} and {other!r}; "
                "leave it in one of them"
            )
    if len(unclaimed := np.flatnonzero(~np.any([*claims.values()], axis=0))):
        node = mesh.facets[unclaimed[0], 2]
        holders = [str(group) for group in contents.groups if node in mesh.midpoints(group.edges)]
        raise InputError(
            f"its boundary at {place(mesh.nodes[node])} belongs to none of: "
            f"{', '.join(map(str, claims))}. In the file that edge is in "
            f"{' and '.join(holders) or 'no group'}; {contents.inventory()}"
        )
