"""Assigning a mesh's boundary edges (facets) to the boundaries of a flow."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from hydroenv.geometry.contents import Contents
from hydroenv.geometry.defects import count_layers, place
from hydroenv.geometry.mesh import Label, Selector
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.checks import apply_test
from hydroenv.runtime.errors import InputError


def find_boundaries(
    mesh: Triangulation,
    contents: Contents,
    selectors: Mapping[Label, Sequence[Selector]],
    alike: Sequence[Collection[Label]],
) -> dict[Label, np.ndarray]:
    """Return the indices of the facets of each boundary.

    Every facet must belong to one boundary, or to several that are `alike`.

    Args:
        mesh: The triangles.
        contents: The mesh file's contents, with the points in the coordinates of `mesh`.
        selectors: For each boundary, the groups and tests that select its edges.
        alike: Sets of boundaries that may share facets.
    """
    _check_groups_exist(contents, selectors)
    masks = {}
    for label, boundary_selectors in selectors.items():
        mask = np.zeros(len(mesh.facets), dtype=bool)
        for selector in boundary_selectors:
            if callable(selector):
                mask |= _select_by_test(mesh, label, selector)
            else:
                mask |= _select_by_group(mesh, contents, label, selector)
        if not mask.any():
            low = place(mesh.nodes.min(axis=0))
            high = place(mesh.nodes.max(axis=0))
            raise InputError(
                f"no edge of its boundary, which spans {low} to {high}, belongs to {label!r}; "
                f"{contents.inventory()}"
            )
        masks[label] = mask
    _check_no_facet_is_shared(mesh, masks, alike)
    _check_every_facet_is_assigned(mesh, contents, masks)
    return {label: np.flatnonzero(mask) for label, mask in masks.items()}


def _check_groups_exist(contents: Contents, selectors: Mapping[Label, Sequence[Selector]]) -> None:
    """Raise an `InputError` if a selector names a group that the file lacks."""
    affected_labels = []
    missing_groups = []
    for label, boundary_selectors in selectors.items():
        for selector in boundary_selectors:
            if not callable(selector) and not contents.find(selector):
                affected_labels.append(label)
                is_name = isinstance(selector, str)
                missing_groups.append(f"named {selector!r}" if is_name else str(selector))
    if missing_groups:
        raise InputError(
            f"it has no group {' or '.join(missing_groups)}; {contents.inventory()}. Give the "
            "flow's boundaries by tag, name or position, as in "
            f"hydroenv.Mesh(file, boundaries={{{affected_labels[0]!r}: ...}})"
        )


def _select_by_test(
    mesh: Triangulation, label: Label, test: Callable[..., ArrayLike]
) -> np.ndarray:
    """Return a [facet] mask of the facets whose midpoints pass a user's test of x and y."""
    try:
        mask = apply_test(test, mesh.nodes[mesh.facets[:, 2]])
    except Exception as error:
        raise InputError(f"the test for {label!r} fails on x and y, with {error!r}") from error
    if mask.dtype != bool:
        raise InputError(f"the test for {label!r} must give True or False, not {mask.dtype}")
    return mask


def _select_by_group(
    mesh: Triangulation, contents: Contents, label: Label, group: Label
) -> np.ndarray:
    """Return a [facet] mask of the facets in one of the file's groups of edges.

    Edges of the group that lie outside the fluid are ignored. An edge inside it is an error.
    """
    edges = np.vstack([match.edges for match in contents.find(group)])
    if not len(edges):
        raise InputError(
            f"its group {group!r} has no edges, as when Gmsh saves all elements in format 2.2: "
            f"save it in format 4.1; {contents.inventory()}"
        )
    midpoint_nodes = mesh.midpoints(edges)
    is_facet = np.isin(midpoint_nodes, mesh.facets[:, 2])
    for midpoint in contents.points[edges[~is_facet]].mean(axis=1):
        if count_layers(mesh, midpoint[None])[0]:
            raise InputError(
                f"{label!r} has a line inside the fluid at {place(midpoint)}, and a boundary needs "
                "the fluid on one side only; give the wall a thickness and cut it out, or take the "
                "line out of the group"
            )
    return np.isin(mesh.facets[:, 2], midpoint_nodes)


def _check_no_facet_is_shared(
    mesh: Triangulation, masks: Mapping[Label, np.ndarray], alike: Sequence[Collection[Label]]
) -> None:
    """Raise an `InputError` if two boundaries that are not `alike` share a facet."""
    midpoints = mesh.nodes[mesh.facets[:, 2]]
    for first, second in combinations(masks, 2):
        is_shared = masks[first] & masks[second]
        may_share = any(first in labels and second in labels for labels in alike)
        if is_shared.any() and not may_share:
            raise InputError(
                f"its edge at {place(midpoints[is_shared][0])} belongs to both {first!r} and "
                f"{second!r}; leave it in one of them"
            )


def _check_every_facet_is_assigned(
    mesh: Triangulation, contents: Contents, masks: Mapping[Label, np.ndarray]
) -> None:
    """Raise an `InputError` if a facet belongs to no boundary."""
    is_assigned = np.any(list(masks.values()), axis=0)
    unassigned = np.flatnonzero(~is_assigned)
    if not len(unassigned):
        return
    node = mesh.facets[unassigned[0], 2]
    groups = [str(group) for group in contents.groups if node in mesh.midpoints(group.edges)]
    raise InputError(
        f"its boundary at {place(mesh.nodes[node])} belongs to none of: "
        f"{', '.join(map(str, masks))}. In the file that edge is in "
        f"{' and '.join(groups) or 'no group'}; {contents.inventory()}"
    )
