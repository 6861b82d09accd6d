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
    """Return a two-dimensional flow, extruded over one wavelength.

    Three planes would resolve the wave, but four fill a vector register.
    """
    return physics.extruded(Planes(2 * np.pi / wavenumber, 4))


def wave_pencil(physics: Physics, steady: Fields, wavenumber: float) -> Pencil:
    """Return the linearised equations of a wave with this wavenumber along z.

    The unknowns begin with those of a `Saddle` that includes w. In a closed flow the `Saddle` omits
    the first pressure, to fix the pressure's level. A wave's pressure has no free level, so that
    pressure is needed here, and is the last unknown.

    Args:
        physics: The two-dimensional flow.
        steady: The steady solution of that flow.
        wavenumber: 2 pi over the wavelength along z.
    """
    # One plane is the two-dimensional flow, with w as one more scalar.
    plane = replace(one_wavelength(physics, wavenumber).plane, flow_rate=None)
    saddle = Saddle(plane)
    operators = plane.operators
    num_nodes = len(plane.mesh.nodes)
    num_saddle_pressures = saddle.pressure.nnz  # The matrix holds a 1 for each unknown pressure.
    # This matrix gives the stacked values (u and v, the scalars, and w) from the free ones.
    free_values = saddle.stack[:, :-num_saddle_pressures]

    base_state = {name: steady[name] for name in physics.transported}
    base_state[SPANWISE] = np.zeros(num_nodes)
    mass = equations.mass(plane)
    # The viscosity comes twice, for u and for v.
    diffusivities = np.repeat([plane.viscosity, *plane.diffusivities], num_nodes)
    diffusion_along_z = diags_array(wavenumber**2 * diffusivities) @ mass
    jacobian = equations.perturbation_jacobian(plane, base_state) + diffusion_along_z
    transport = free_values.T @ jacobian @ free_values

    # The last of the stacked values are those of w.
    in_plane_divergence = saddle.constraints[:, :-num_nodes]
    dwdz = wavenumber * operators.linear_at_nodes.T @ operators.mass
    divergence = csr_array(hstack([in_plane_divergence, dwdz])) @ free_values
    num_pressures = divergence.shape[0]
    pressure_order = np.roll(np.arange(num_pressures), -1 if plane.is_closed else 0)
    divergence = divergence[pressure_order]
    A = csr_array(block_array([[-transport, divergence.T], [divergence, None]]))

    zeros_for_pressures = csr_array((free_values.shape[0], num_pressures))
    stack = csr_array(hstack([free_values, zeros_for_pressures]))
    E = csr_array(stack.T @ equations.inertia(plane) @ stack)
    uv_rows = np.arange(2 * num_nodes).reshape(-1, 2)
    w_rows = np.arange(-num_nodes, 0)
    velocity = stack[np.column_stack([uv_rows, w_rows]).ravel()]
    return Pencil(E, A, velocity, components=3, saddle=saddle)
