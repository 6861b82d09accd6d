"""Reading a user's mesh into the solver's triangles.

Throughout `geometry`, the message of an `InputError` about a mesh's contents is only a clause, such
as "it has no groups of edges". `naming` turns the clause into a sentence that names the file.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import meshio

from hydroenv.geometry.around.generation import generated
from hydroenv.geometry.around.recipe import Recipe
from hydroenv.geometry.boundaries import find_boundaries
from hydroenv.geometry.cells import normal_axis, triangles_of
from hydroenv.geometry.contents import Contents
from hydroenv.geometry.defects import check_conforming
from hydroenv.geometry.mesh import Label, Mesh, Selector, selectors
from hydroenv.geometry.readers.registry import read_contents
from hydroenv.geometry.readers.tags import with_tags
from hydroenv.geometry.readers.with_meshio import from_meshio
from hydroenv.geometry.readers.xdmf import XDMF_SUFFIXES
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.errors import InputError


def read_mesh(
    mesh: Mesh,
    labels: Sequence[Label],
    aliases: Mapping[Label, Label] | None = None,
    alike: Sequence[Collection[Label]] = (),
) -> Triangulation:
    """Read and check a mesh, and assign each of its boundary edges to one of a flow's boundaries.

    Args:
        mesh: The user's mesh.
        labels: The flow's boundaries.
        aliases: A second name for some labels, which is used if the file lacks the first.
        alike: Sets of labels with the same boundary condition, whose groups may therefore overlap.
    """
    with naming(mesh):
        user_selectors = selectors(mesh)
        for label in user_selectors:
            if label not in labels:
                known = ", ".join(map(repr, labels))
                raise InputError(f"the flow has no boundary {label!r}; it has {known}")
        contents, triangulation = load(mesh)
        check_conforming(triangulation)

        all_selectors = {}
        for label in labels:
            default_group = _label_in_file(contents, label, aliases or {})
            all_selectors[label] = user_selectors.get(label, (default_group,))
        _check_tags_are_unambiguous(contents, all_selectors)
        # Where the user selects the edges, an overlap is a mistake.
        may_overlap = [set(alike_labels) - set(user_selectors) for alike_labels in alike]
        triangulation.boundaries = find_boundaries(
            triangulation, contents, all_selectors, may_overlap
        )
        return triangulation


def load(mesh: Mesh) -> tuple[Contents, Triangulation]:
    """Return a mesh's contents and its triangles, both in the flow's coordinates.

    The triangles have no boundaries yet, and are not checked for cracks or overlaps.
    """
    contents = _contents(mesh)
    points, triangles = triangles_of(contents)
    points = points * mesh.scale + mesh.shift
    return contents._replace(points=points), Triangulation(points, triangles, {})


def dropped_axis(mesh: Mesh) -> int:
    """Return the axis of a mesh's file that the flow's plane lacks: 0 for x, 1 for y, 2 for z."""
    if isinstance(mesh.source, Recipe):
        return 2
    with naming(mesh):
        contents = _contents(mesh)
        triangles_of(contents)  # This checks the cells.
        return normal_axis(contents)


@contextmanager
def naming(mesh: Mesh) -> Iterator[None]:
    """Begin the message of any `InputError` in a block with "Cannot use the mesh" and its path."""
    try:
        yield
    except InputError as error:
        name = f" '{mesh.source}'" if isinstance(mesh.source, Path) else ""
        raise InputError(f"Cannot use the mesh{name}: {error}.") from error.__cause__


def _contents(mesh: Mesh) -> Contents:
    """Return the contents of a mesh's source, with the groups of its file of tags if it has one."""
    if isinstance(mesh.source, meshio.Mesh):
        contents = from_meshio(mesh.source)
    elif isinstance(mesh.source, Recipe):
        contents = generated(mesh.source, mesh.refine)
    else:
        path = Path(mesh.source)
        contents = read_contents(path)
        has_cells = any(len(block) for block in contents.cell_blocks)
        if path.suffix.lower() in XDMF_SUFFIXES and contents.groups and not has_cells:
            raise InputError("it has only edges; give it as `tags`, beside the file of the cells")
    return contents if mesh.tags is None else with_tags(contents, Path(mesh.tags))


def _label_in_file(contents: Contents, label: Label, aliases: Mapping[Label, Label]) -> Label:
    """Return a label's alias if the file has only that, and the label otherwise."""
    alias = aliases.get(label, label)
    if not contents.find(label) and contents.find(alias):
        return alias
    return label


def _check_tags_are_unambiguous(
    contents: Contents, all_selectors: Mapping[Label, Sequence[Selector]]
) -> None:
    """Raise an `InputError` if tags that are meant as physical groups may select single curves.

    A user who lists several tags for one boundary is taken to know that they number curves.
    """
    if not contents.may_number_curves:
        return
    tag_counts = []
    for boundary_selectors in all_selectors.values():
        tag_counts.append(sum(isinstance(selector, int) for selector in boundary_selectors))
    if max(tag_counts) == 1:
        raise InputError(
            "Gmsh numbers a Medit file's edges by their curves, and not by their physical groups, "
            "so these numbers may pick the wrong boundaries; save it as .msh, or give each "
            "boundary by a test of x and y"
        )
