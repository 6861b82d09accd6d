"""Each body's drag, lift and anticlockwise torque, as coefficients: twice the force or moment."""

import numpy as np

from hydroenv.measures.history import LOADS, walls_of
from hydroenv.measures.quantity import Site, WallLoad
from hydroenv.measures.surface import in_order
from hydroenv.runtime.errors import InputError
from hydroenv.spec.body import Body, as_body
from hydroenv.spec.inputs import labels


def drag(site: Site) -> WallLoad:
    return _on_bodies(site, [(1, 0, 0, 0) for _ in _bodies(site, "drag")])


def lift(site: Site) -> WallLoad:
    return _on_bodies(site, [(0, 1, 0, 0) for _ in _bodies(site, "lift")])


def torque(site: Site) -> WallLoad:
    bodies = _bodies(site, "torque")
    mesh = site.physics.mesh
    for body in bodies:
        facets = site.physics.boundary.facets(labels(body.boundary))
        if not np.allclose(mesh.nodes[mesh.facets[facets]], mesh.facet_points[facets]):
            raise InputError(
                f"The body {body.boundary!r} crosses a periodic side, and so has no one centre for "
                "a torque: move the mesh's sides off it."
            )
    centres = [_centre(site, body) for body in bodies]
    return _on_bodies(site, [(y, -x, 1, 0) for x, y in centres])


def _bodies(site: Site, quantity: str) -> list[Body]:
    if not site.flow.bodies:
        raise InputError(f"This flow has no body, and so no {quantity}.")
    return [as_body(entry) for entry in site.flow.bodies]


def _on_bodies(site: Site, loads: list[tuple[float, ...]]) -> WallLoad:
    walls = [walls_of(site.physics, as_body(entry).boundary) for entry in site.flow.bodies]
    centres = np.array([_centre(site, as_body(entry)) for entry in site.flow.bodies])
    pushes = [_push_of_drive(site, as_body(entry)) for entry in site.flow.bodies]
    per_drive = 2 * np.einsum("bl,bl->b", pushes, loads)
    return WallLoad(site, 2 * np.einsum("bw,bl->bwl", walls, loads), centres, per_drive)


def _push_of_drive(site: Site, body: Body) -> np.ndarray:
    """Return the `LOADS` on a body from a mean pressure gradient of 1.

    The uniform force that holds a flow rate stands for such a gradient. Like gravity's, it pushes
    on a body as it would on the fluid that the body displaces.
    """
    if not site.physics.flow_rate:
        return np.zeros(len(LOADS))
    force = _displaced_area(site, body) * site.physics.flow_rate.direction
    x, y = _centroid(site, body)
    return np.array([*force, x * force[1] - y * force[0], 0])


def _displaced_area(site: Site, body: Body) -> float:
    """Return what the body's outline encloses, closed by a chord if it is open.

    The outline is followed edge by edge, so it may cross periodic sides. A wall that runs along a
    whole period encloses nothing.
    """
    boundary = site.physics.boundary
    mesh = boundary.mesh
    area = 0.0
    for chain in boundary.chains(boundary.facets(labels(body.boundary))):
        facets = in_order(mesh, chain)
        edges = mesh.facet_points[facets, 1] - mesh.facet_points[facets, 0]
        x, y = edges.cumsum(axis=0).T
        is_loop = mesh.facets[facets[0], 0] == mesh.facets[facets[-1], 1]
        if not is_loop or np.allclose([x[-1], y[-1]], 0):
            area += np.sum(y * edges[:, 0] - x * edges[:, 1]) / 2
    return area


def _centre(site: Site, body: Body) -> np.ndarray:
    return _centroid(site, body) if body.centre is None else np.array(body.centre, dtype=float)


def _centroid(site: Site, body: Body) -> np.ndarray:
    """Return the centroid of what the body's outline encloses, closed by a chord if it is open;
    or for a straight plate, its middle."""
    mesh = site.physics.mesh.cut
    ends = mesh.facets[
        np.unique(np.hstack([mesh.boundaries[b] for b in labels(body.boundary)])), :2
    ]
    loose = np.setxor1d(*ends.T)
    origin = mesh.nodes[loose if len(loose) else ends[:, 0]].mean(axis=0)
    a, b = mesh.nodes[ends.T] - origin
    areas, lengths = a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0], np.hypot(*(b - a).T)
    if abs(areas.sum()) < 1e-9 * lengths.sum() ** 2:
        return origin + np.average(a + b, axis=0, weights=lengths) / 2
    return origin + np.average(a + b, axis=0, weights=areas) / 3
