"""Each body's drag, lift and anticlockwise torque, as coefficients: twice the force or moment."""

import numpy as np

from hydroenv.measures.history import LOADS, wall_mask
from hydroenv.measures.quantity import Site, WallLoad
from hydroenv.measures.surface import facets_in_order
from hydroenv.runtime.errors import InputError
from hydroenv.spec.body import Body, as_body
from hydroenv.spec.inputs import labels


def drag(site: Site) -> WallLoad:
    """Return each body's drag coefficient: twice the force along x."""
    return _load_on_bodies(site, [(1, 0, 0, 0) for _ in _bodies(site, "drag")])


def lift(site: Site) -> WallLoad:
    """Return each body's lift coefficient: twice the force along y."""
    return _load_on_bodies(site, [(0, 1, 0, 0) for _ in _bodies(site, "lift")])


def torque(site: Site) -> WallLoad:
    """Return each body's torque coefficient: twice the anticlockwise moment about its centre."""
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
    return _load_on_bodies(site, [(y, -x, 1, 0) for x, y in centres])


def _bodies(site: Site, quantity: str) -> list[Body]:
    """Return the flow's bodies, or raise an error that names the quantity if it has none."""
    if not site.flow.bodies:
        raise InputError(f"This flow has no body, and so no {quantity}.")
    return [as_body(entry) for entry in site.flow.bodies]


def _load_on_bodies(site: Site, load_weights: list[tuple[float, ...]]) -> WallLoad:
    """Return twice a weighted sum of the loads on each body.

    Args:
        load_weights: For each body, the weight of each of the `LOADS`.
    """
    bodies = [as_body(entry) for entry in site.flow.bodies]
    walls = [wall_mask(site.physics, body.boundary) for body in bodies]
    centres = np.array([_centre(site, body) for body in bodies])
    drive_loads = [_loads_per_drive(site, body) for body in bodies]
    per_drive = 2 * np.einsum("bl,bl->b", drive_loads, load_weights)
    weights = 2 * np.einsum("bw,bl->bwl", walls, load_weights)
    return WallLoad(site, weights, centres, per_drive)


def _loads_per_drive(site: Site, body: Body) -> np.ndarray:
    """Return the `LOADS` on a body from a mean pressure gradient of 1.

    The uniform force that holds a flow rate stands for such a gradient. Like a hydrostatic one,
    the gradient pushes on a body as it would on the fluid that the body displaces.
    """
    if not site.physics.flow_rate:
        return np.zeros(len(LOADS))
    force = _displaced_area(site, body) * site.physics.flow_rate.direction
    x, y = _centroid(site, body)
    return np.array([*force, x * force[1] - y * force[0], 0])


def _displaced_area(site: Site, body: Body) -> float:
    """Return the area that the body's outline encloses. An open outline is closed by a chord.

    The outline is followed edge by edge, so it may cross periodic sides. A wall that runs along a
    whole period encloses nothing.
    """
    boundary = site.physics.boundary
    mesh = boundary.mesh
    area = 0.0
    for chain in boundary.chains(boundary.facets(labels(body.boundary))):
        facets = facets_in_order(mesh, chain)
        edges = mesh.facet_points[facets, 1] - mesh.facet_points[facets, 0]
        # The end of each edge, from the chain's start. With that origin, a chord adds no area.
        x, y = edges.cumsum(axis=0).T
        is_loop = mesh.facets[facets[0], 0] == mesh.facets[facets[-1], 1]
        # A loop that ends away from its start has run along a whole period.
        if not is_loop or np.allclose([x[-1], y[-1]], 0):
            # The shoelace formula. With the fluid on its left, an outline runs clockwise.
            area += np.sum(y * edges[:, 0] - x * edges[:, 1]) / 2
    return area


def _centre(site: Site, body: Body) -> np.ndarray:
    """Return the centre that the body declares, or else its centroid."""
    return _centroid(site, body) if body.centre is None else np.array(body.centre, dtype=float)


def _centroid(site: Site, body: Body) -> np.ndarray:
    """Return the centroid of the area that the body's outline encloses.

    An open outline is closed by a chord. A straight plate encloses nothing, and gives its middle.
    """
    mesh = site.physics.mesh.cut
    facets = np.unique(np.hstack([mesh.boundaries[label] for label in labels(body.boundary)]))
    edges = mesh.facets[facets, :2]
    # The area is a fan of triangles about an origin. With that on the chord, the chord adds none.
    loose_ends = np.setxor1d(*edges.T)
    origin = mesh.nodes[loose_ends if len(loose_ends) else edges[:, 0]].mean(axis=0)
    starts, ends = mesh.nodes[edges.T] - origin
    doubled_areas = starts[:, 0] * ends[:, 1] - starts[:, 1] * ends[:, 0]
    lengths = np.hypot(*(ends - starts).T)
    if abs(doubled_areas.sum()) < 1e-9 * lengths.sum() ** 2:
        return origin + np.average(starts + ends, axis=0, weights=lengths) / 2
    return origin + np.average(starts + ends, axis=0, weights=doubled_areas) / 3
