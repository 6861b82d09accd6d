"""Each body's drag, lift and anticlockwise torque, as coefficients: twice the force or moment."""

import numpy as np

from hydroenv.flows.body import Body, as_body
from hydroenv.flows.inputs import labels
from hydroenv.measures.quantity import Site, WallLoad
from hydroenv.measures.survey import walls_of
from hydroenv.runtime.errors import InputError


def drag(site: Site) -> WallLoad:
    return _on_bodies(site, [(1, 0, 0, 0) for _ in _bodies(site, "drag")])


def lift(site: Site) -> WallLoad:
    return _on_bodies(site, [(0, 1, 0, 0) for _ in _bodies(site, "lift")])


def torque(site: Site) -> WallLoad:
    centres = [_centre(site, body) for body in _bodies(site, "torque")]
    return _on_bodies(site, [(y, -x, 1, 0) for x, y in centres])


def _bodies(site: Site, quantity: str) -> list[Body]:
    if not site.flow.bodies:
        raise InputError(f"This flow has no body, and so no {quantity}.")
    return [as_body(entry) for entry in site.flow.bodies]


def _on_bodies(site: Site, loads: list[tuple[float, ...]]) -> WallLoad:
    walls = [walls_of(site.physics, as_body(entry).boundary) for entry in site.flow.bodies]
    centres = np.array([_centre(site, as_body(entry)) for entry in site.flow.bodies])
    return WallLoad(site, 2 * np.einsum("bw,bl->bwl", walls, loads), centres)


def _centre(site: Site, body: Body) -> np.ndarray:
    """By default the centroid of what the body's outline encloses, closed by a chord if it is
    open; or for a straight plate, its middle."""
    if body.centre is not None:
        return np.array(body.centre, dtype=float)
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
