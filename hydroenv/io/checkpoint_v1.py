"""Reading the parts of a state that a checkpoint of format 1 lacks, or holds in another way."""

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
from hydroenv.flows.levels import FORMER_COARSE
from hydroenv.io import hdf5
from hydroenv.measures import forces
from hydroenv.measures.quantity import Site
from hydroenv.runtime.cache import digest
from hydroenv.runtime.errors import InputError
from hydroenv.spec.body import as_body
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import labels
from hydroenv.spec.meshing import triangulate
from hydroenv.stepping.guard import EXTRA_SAFE_STEPS_AFTER_ROLLBACK
from hydroenv.stepping.ipcs import BDF2

Reader = Callable[..., np.ndarray]
"""A function `read(name, shape, dtype=float)` that returns a dataset's checked values."""


def read_parts(
    file: h5py.File, read: Reader, setup: Setup, physics: Physics
) -> tuple[Layout, dict[str, np.ndarray]]:
    """Return the layout, and the parts of a state that later formats store as datasets.

    If the file's physics is not this flow's at any known Reynolds number, then the stored key is
    kept and the reaction is zero. The Reynolds number is then NaN, unless the mesh is another one.
    """
    count = len(file["time"])
    layout = _find_layout(file, setup.flow, physics)
    # "calm" counted the safe steps. After a rollback, it started below 0, by the extra steps.
    calm = read("calm", (count,), int)
    rolled_back = calm < 0

    key = file.attrs["physics"].decode()
    stored_reynolds = _read_reynolds(file)
    has_other_mesh = layout.mesh is not physics.mesh
    reynolds = stored_reynolds[0] if has_other_mesh and stored_reynolds else np.nan
    reaction = np.zeros((count, *layout.shapes["reaction"]))
    for candidate in map(physics.at, {*setup.reynolds, *stored_reynolds}):
        if _format_1_key(setup.flow, candidate) == key:
            key = candidate.key
            reynolds = candidate.reynolds
            reaction = _rebuild_reaction(read, setup.flow, candidate, count)
            break
    return layout, {
        "rolled_back": rolled_back,
        "safe_steps": calm + EXTRA_SAFE_STEPS_AFTER_ROLLBACK * rolled_back,
        "physics": np.full(count, key),
        "reynolds": np.full(count, reynolds),
        "reaction": reaction,
    }


def _find_layout(file: h5py.File, flow: Flow, physics: Physics) -> Layout:
    """Return the file's layout. The file has only a key for its mesh, which the flow must have."""
    mesh_key = file.attrs["geometry"].decode()
    if mesh_key == physics.mesh.key:
        return physics.layout
    # Reading a fine mesh is slow, so the default of the release that wrote this format comes first.
    for name in sorted(flow.meshes, key=lambda name: name != FORMER_COARSE):
        with suppress(InputError):  # The file of a mesh that is not in use may be missing.
            mesh = triangulate(flow, flow.meshes[name])
            if mesh.key == mesh_key:
                return replace(physics.layout, mesh=mesh)
    raise InputError("it is from another mesh, or another flow")


def _read_reynolds(file: h5py.File) -> list[float]:
    """Return a list of the Reynolds number in the stored settings, if that is positive."""
    reynolds = json.loads(hdf5.dataset(file, "settings")[()])["keywords"]["reynolds"]
    return [reynolds] if reynolds > 0 else []


def _format_1_key(flow: Flow, physics: Physics) -> str:
    """Return the physics key as format 1 computed it, with the measured boundaries included."""
    mesh = physics.mesh
    boundary = physics.boundary
    midpoints = mesh.facets[:, 2]
    is_held = boundary.held[midpoints].diagonal(axis1=1, axis2=2) == 1
    noise_forces = np.reshape([noise.force for noise in physics.noises], (-1, *mesh.nodes.shape))
    noise_signals = np.array([noise.signal.key for noise in physics.noises], dtype=float)
    body_nodes = np.zeros((len(flow.bodies), len(mesh.nodes)), dtype=bool)
    for is_on_body, body in zip(body_nodes, flow.bodies, strict=True):
        facets = boundary.facets(labels(as_body(body).boundary))
        is_on_body[mesh.facets[facets]] = True
    return digest(
        mesh.key,
        physics.viscosity,
        is_held,
        physics.inflow.round(9) + 0.0,  # Adding zero turns -0.0 into 0.0.
        noise_forces.round(9) + 0.0,
        noise_signals,
        body_nodes,
        boundary.facets(labels(flow.shear)),
    )


def _rebuild_reaction(read: Reader, flow: Flow, physics: Physics, count: int) -> np.ndarray:
    """Return the reaction force on the boundary, as [environment, boundary node, 2].

    The file has each body's force, but not its distribution over the nodes. The velocity's history
    gives that distribution to second order in the time step. A least-norm correction then makes the
    bodies' forces equal to the stored ones.
    """
    shapes = physics.layout.shapes
    velocities = read("velocity", (count, LEVELS, *shapes["velocity"]))
    pressures = read("pressure", (count, *shapes["pressure"]))
    dts = read("dt", (count,))
    residuals = [
        momentum.residual(physics, u[0], p, np.tensordot(BDF2, u, 1) / dt)
        for u, p, dt in zip(velocities, pressures, dts, strict=True)
    ]
    reaction = -np.array(residuals)[:, physics.boundary.nodes].reshape(count, -1)
    if flow.bodies:
        site = Site(flow, physics, lambda: physics.inflow)
        force_rows = vstack([forces.drag(site).rows(), forces.lift(site).rows()]).tocsr()
        to_forces = force_rows[:, physics.layout.slices["reaction"]].toarray()
        # "readings" holds each body's drag, then each body's lift, and last the shear.
        stored_forces = read("readings", (count, len(to_forces) + 1))[:, :-1]
        reaction += (stored_forces - reaction @ to_forces.T) @ np.linalg.pinv(to_forces).T
    return reaction.reshape(count, -1, 2)
