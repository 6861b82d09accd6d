"""The equations of a small wave along z, on a steady two-dimensional flow.

w varies as sin(beta z), and all else as cos(beta z), which keeps every matrix real. Such a wave has
no mean over the span, so it neither moves a body nor changes a flow rate or the pressure's level.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import block_array, csr_array, diags_array, hstack

from hydroenv.fem import equations
from hydroenv.fem.fields import Fields
from hydroenv.fem.linear import Pencil
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE, Planes
from hydroenv.fem.saddle import Saddle


def one_wavelength(physics: Physics, wavenumber: float) -> Physics:
    """Extruded by that much. Three planes would hold the wave, but four fill a vector."""
    return physics.extruded(Planes(2 * np.pi / wavenumber, 4))


def wave_pencil(physics: Physics, steady: Fields, wavenumber: float) -> Pencil:
    """Its unknowns are those of a `Saddle` with w, and last any pressure that this leaves out."""
    plane = replace(one_wavelength(physics, wavenumber).plane, flow_rate=None)
    saddle, operators, nodes = Saddle(plane), plane.operators, len(plane.mesh.nodes)
    free = saddle.stack[:, : -saddle.pressure.nnz]

    base = {name: steady[name] for name in physics.transported} | {SPANWISE: np.zeros(nodes)}
    nu, mass = plane.viscosity, equations.mass(plane)
    along_z = diags_array(wavenumber**2 * np.repeat([nu, *plane.diffusivities], nodes)) @ mass
    transport = free.T @ (equations.small_departures(plane, base) + along_z) @ free

    slope_of_w = wavenumber * operators.linear_at_nodes.T @ operators.mass
    divergence = csr_array(hstack([saddle.constraints[:, :-nodes], slope_of_w])) @ free
    divergence = divergence[np.roll(np.arange(divergence.shape[0]), -int(plane.is_closed))]
    A = csr_array(block_array([[-transport, divergence.T], [divergence, None]]))

    stack = csr_array(hstack([free, csr_array((free.shape[0], divergence.shape[0]))]))
    uv, w = np.arange(2 * nodes).reshape(-1, 2), np.arange(-nodes, 0)
    velocity = stack[np.column_stack([uv, w]).ravel()]
    return Pencil(csr_array(stack.T @ mass @ stack), A, velocity, 3, saddle)
