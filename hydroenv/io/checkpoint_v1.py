"""What a checkpoint of format 1 lacks, or holds in another way."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import h5py
import numpy as np
from scipy.sparse import vstack

from hydroenv.config.setup import Setup
from hydroenv.fem import momentum
from hydroenv.fem.fields import LEVELS, Layout
from hydroenv.fem.physics import Physics
from hydroenv.io import hdf5
from hydroenv.measures import forces
from hydroenv.measures.quantity import Site
from hydroenv.runtime.cache import digest
from hydroenv.runtime.errors import InputError
from hydroenv.spec.body import as_body
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import labels
from hydroenv.spec.meshing import triangulate
from hydroenv.stepping.guard import WARINESS
from hydroenv.stepping.ipcs import BDF2

Reader = Callable[..., np.ndarray]


def read_parts(
    file: h5py.File, read: Reader, setup: Setup, physics: Physics
) -> tuple[Layout, dict[str, np.ndarray]]:
    """The layout, and those parts of a state that format 2 reads from datasets of their own."""
    count, layout = len(file["time"]), _layout(file, setup.flow, physics)
    patience = read("calm", (count,), int)  # Below zero, it counted a wary guard's further wait.
    parts = {"rolled_back": patience < 0, "safe_steps": patience + WARINESS * (patience < 0)}

    key, reynolds = file.attrs["physics"].decode(), np.nan
    reaction = np.zeros((count, *layout.shapes["reaction"]))
    for candidate in map(physics.at, {*setup.reynolds, *_stated_reynolds(file)}):
        if _key(setup.flow, candidate) == key:
            key, reynolds = candidate.key, candidate.reynolds
            reaction = _reaction(read, setup.flow, candidate, count)
            break
    stated = {"physics": np.full(count, key), "reynolds": np.full(count, reynolds)}
    return layout, parts | stated | {"reaction": reaction}


def _layout(file: h5py.File, flow: Flow, physics: Physics) -> Layout:
    """The file does not hold its mesh, so another than ours must be one of the flow's own."""
    if (key := file.attrs["geometry"].decode()) == physics.mesh.key:
        return physics.layout
    for source in flow.meshes.values():
        with suppress(InputError):  # One that is not in use need not be at hand.
            if (mesh := triangulate(flow, source)).key == key:
                return replace(physics.layout, mesh=mesh)
    raise InputError("it is from another mesh, or another flow")


def _stated_reynolds(file: h5py.File) -> list[float]:
    stated = json.loads(hdf5.dataset(file, "settings")[()])["keywords"]["reynolds"]
    return [stated] if stated > 0 else []


def _key(flow: Flow, physics: Physics) -> str:
    """The key of format 1, which took in what was measured too."""
    mesh, facets = physics.mesh, physics.boundary.facets
    held = physics.boundary.held[mesh.facets[:, 2]].diagonal(axis1=1, axis2=2) == 1
    forcings = np.reshape([noise.force for noise in physics.noises], (-1, *mesh.nodes.shape))
    data = (values.round(9) + 0.0 for values in (physics.inflow, forcings))
    times = np.array([noise.signal.key for noise in physics.noises], dtype=float)
    bodies = np.zeros((len(flow.bodies), len(mesh.nodes)), dtype=bool)
    for on, body in zip(bodies, flow.bodies, strict=True):
        on[mesh.facets[facets(labels(as_body(body).boundary))]] = True
    return digest(
        mesh.key, physics.viscosity, held, *data, times, bodies, facets(labels(flow.shear))
    )


def _reaction(read: Reader, flow: Flow, physics: Physics, count: int) -> np.ndarray:
    """The file has each body's force, but not its spread over the nodes. The history gives that to
    second order in the time step, and the least change makes the forces the file's."""
    shapes, where = physics.layout.shapes, physics.layout.slices["reaction"]
    levels = read("velocity", (count, LEVELS, *shapes["velocity"]))
    pressures, dts = read("pressure", (count, *shapes["pressure"])), read("dt", (count,))
    residuals = [
        momentum.residual(physics, u[0], p, np.tensordot(BDF2, u, 1) / dt)
        for u, p, dt in zip(levels, pressures, dts, strict=True)
    ]
    reaction = -np.array(residuals)[:, physics.boundary.nodes].reshape(count, -1)
    if flow.bodies:
        site = Site(flow, physics, lambda: physics.inflow)
        rows = (
            vstack([forces.drag(site).rows(), forces.lift(site).rows()]).tocsr()[:, where].toarray()
        )
        stored = read("readings", (count, len(rows) + 1))[:, :-1]
        reaction += (stored - reaction @ rows.T) @ np.linalg.pinv(rows).T
    return reaction.reshape(count, -1, 2)
