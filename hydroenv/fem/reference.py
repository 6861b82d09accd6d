"""The script that writes the tensors behind `Operators`: ./run python -m hydroenv.fem.reference

Firedrake assembles the forms on some separate triangles of random shapes. Each cell's matrix is
linear in the factors of its `Geometry`, so a least-squares fit gives that linear map exactly.
"""

import json

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem import forms
from hydroenv.fem.boundary import Boundary
from hydroenv.fem.operators import DENOMINATOR, TENSORS, Geometry, cell_unknowns
from hydroenv.fem.spaces import Spaces
from hydroenv.geometry.triangulation import Triangulation
from hydroenv.runtime.firedrake import fd

_TRIANGLES = 24  # Twice the largest number of factors that an operator has.


def assemble(spaces: Spaces, base_flow: np.ndarray) -> dict[str, csr_array]:
    """Assemble each operator with Firedrake, and return it in the `Triangulation`'s numbering."""
    f = fd.TrialFunction(spaces.S)
    g = fd.TestFunction(spaces.S)
    p = fd.TrialFunction(spaces.Q)
    q = fd.TestFunction(spaces.Q)
    operators = {
        "mass": forms.mass(f, g),
        "stiffness": forms.diffusion(f, g),
        "divergence": forms.divergence(fd.TrialFunction(spaces.V), q),
        "poisson": forms.poisson(p, q, spaces.anchor),
        "lumped_mass": forms.lumped_mass(p, q),
        "convection": forms.convection(spaces.function(spaces.V, base_flow), f, g),
    }
    return {name: spaces.matrix(form) for name, form in operators.items()}


def tensors() -> dict[str, list]:
    """Return each operator's tensor times `DENOMINATOR`, as nested lists of integers."""
    rng = np.random.default_rng(0)
    mesh = _random_triangles(rng)
    boundary = Boundary(mesh, walls=["walls"])
    geometry = Geometry(mesh)
    base_flow = rng.normal(size=mesh.nodes.shape)
    factors = {
        "mass": geometry.size,
        "stiffness": geometry.metric,
        "divergence": geometry.slopes,
        "poisson": np.hstack([geometry.metric, geometry.trace(boundary.anchor)]),
        "lumped_mass": geometry.size,
        "convection": geometry.transport(base_flow),
    }
    matrices = assemble(Spaces(boundary), base_flow)
    return {name: _fit_tensor(mesh, factors[name], matrix) for name, matrix in matrices.items()}


def _random_triangles(rng: np.random.Generator) -> Triangulation:
    """Return a mesh of separate random triangles. One edge of each has the label "walls"."""
    distortions = rng.uniform(-0.2, 0.2, (_TRIANGLES, 3, 2))
    offsets = 2 * np.arange(_TRIANGLES)[:, None, None]
    corners = np.eye(3, 2) + distortions + offsets
    triangles = np.arange(3 * _TRIANGLES).reshape(-1, 3)
    edges = np.array([rng.permutation(triangle)[:2] for triangle in triangles])
    return Triangulation(corners.reshape(-1, 2), triangles, {"walls": edges})


def _fit_tensor(mesh: Triangulation, factors: np.ndarray, matrix: csr_array) -> list:
    """Return the integer tensor that maps each cell's factors to its block of a matrix."""
    rows = cell_unknowns(mesh, matrix.shape[0] // _TRIANGLES)
    columns = cell_unknowns(mesh, matrix.shape[1] // _TRIANGLES)
    blocks = DENOMINATOR * matrix.toarray()[rows[:, :, None], columns[:, None]]
    fit = np.linalg.lstsq(factors, blocks.reshape(_TRIANGLES, -1))[0]
    tensor = fit.round().reshape(-1, *blocks.shape[1:])
    np.testing.assert_allclose(np.tensordot(factors, tensor, 1), blocks, atol=1e-7)
    return tensor.astype(int).tolist()


if __name__ == "__main__":
    lines = [f'"{name}": {json.dumps(tensor)}' for name, tensor in tensors().items()]
    TENSORS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
