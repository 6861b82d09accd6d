"""A small wave along z, on a two-dimensional flow.

w varies as sin(beta z), and all else as cos(beta z), which keeps every matrix real. Such a wave has
no mean over the span, so it neither moves a body nor changes a flow rate or the pressure's level.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, diags_array

from hydroenv.fem import equations
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import Planes


def one_wavelength(physics: Physics, wavenumber: float) -> Physics:
    """Return a two-dimensional flow, extruded over one wavelength.

    Three planes would resolve the wave, but four fill a vector register.
    """
    return physics.extruded(Planes(2 * np.pi / wavenumber, 4))


def wave_physics(physics: Physics, wavenumber: float) -> Physics:
    """Return the physics of a wave's amplitudes: one plane, with w as one more scalar."""
    plane = one_wavelength(physics, wavenumber).plane
    return replace(plane, flow_rate=None, spring_coupling=None, balanced=False)


def diffusion_along_z(wave: Physics, wavenumber: float) -> csr_array:
    """Return the matrix of the diffusion along z, on the stacked values of `wave_physics`."""
    # The viscosity comes twice, for u and for v.
    diffusivities = np.repeat([wave.viscosity, *wave.diffusivities], len(wave.mesh.nodes))
    return diags_array(wavenumber**2 * diffusivities) @ equations.mass(wave)
