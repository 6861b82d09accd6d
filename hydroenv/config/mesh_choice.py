"""The mesh that a name stands for, at the Reynolds numbers of an environment.

A coarse mesh has just enough cells for one Reynolds number. A flow may therefore list several, with
names such as "coarse-re100" and "coarse-re250". Its "coarse" is the one for the lowest number, and
gives way to another if an environment's Reynolds number is much higher.
"""

import re

import numpy as np

from hydroenv.config.config import MeshChoice, Numbers
from hydroenv.geometry.mesh import as_mesh
from hydroenv.spec.flow import Flow

COARSE = "coarse"
_TUNED_NAME = re.compile(r"coarse-re(\d+)")
# A coarse mesh serves up to this multiple of the Reynolds number that it was made for.
_MAX_REYNOLDS_RATIO = 1.5


def mesh_at(flow: Flow, keyword: MeshChoice | None, reynolds: Numbers) -> MeshChoice:
    """Return the keyword `mesh` with its default filled in, and with "coarse" resolved.

    "coarse" becomes the name of the first coarse mesh that serves the highest Reynolds number, or
    of the last one if none does. It stays "coarse" if the flow's own coarse mesh serves.
    """
    if keyword is None:
        keyword = next(iter(flow.meshes))
    if not _is_coarse(keyword) or has_replaced_coarse_mesh(flow):
        return keyword
    tuned_meshes = _tuned_meshes(flow)
    names = list(tuned_meshes)
    highest = np.max(reynolds)
    too_coarse = [name for name in names if highest > _MAX_REYNOLDS_RATIO * tuned_meshes[name]]
    if not too_coarse or len(names) == 1:
        return COARSE
    return names[min(len(too_coarse), len(names) - 1)]


def same_mesh_at(flow: Flow, keyword: MeshChoice, reynolds: Numbers) -> MeshChoice:
    """Return a keyword that keeps a resolved mesh, even if "coarse" would give way to another."""
    if _is_coarse(keyword) and mesh_at(flow, COARSE, reynolds) != COARSE:
        return next(iter(_tuned_meshes(flow)))
    return keyword


def is_tuned(keyword: object) -> bool:
    """Return whether a keyword names the coarse mesh for one Reynolds number."""
    return isinstance(keyword, str) and bool(_TUNED_NAME.fullmatch(keyword))


def has_replaced_coarse_mesh(flow: Flow) -> bool:
    """Return whether a flow has a "coarse" of its own, beside the coarse meshes of another flow."""
    tuned_names = list(_tuned_meshes(flow))
    if not tuned_names or COARSE not in flow.meshes:
        return False
    return as_mesh(flow.meshes[COARSE]) != as_mesh(flow.meshes[tuned_names[0]])


def _is_coarse(keyword: MeshChoice) -> bool:
    return isinstance(keyword, str) and keyword == COARSE


def _tuned_meshes(flow: Flow) -> dict[str, int]:
    """Return the Reynolds number of each coarse mesh by the mesh's name, from the lowest up."""
    reynolds_by_name = {}
    for name in flow.meshes:
        match = _TUNED_NAME.fullmatch(str(name))
        if match:
            reynolds_by_name[name] = int(match[1])
    return dict(sorted(reynolds_by_name.items(), key=lambda item: item[1]))
