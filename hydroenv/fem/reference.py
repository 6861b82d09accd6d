"""Firedrake finds the tensors behind `Operators`: ./run python -m hydroenv.fem.reference

It assembles the forms on some separate triangles of random shapes. Each cell's matrix is linear in
the factors of its `Geometry`, so a least-squares fit gives that map exactly.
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

_TRIANGLES = 24  # Twice the most factors.


def assemble(spaces: Spaces, base_flow: np.ndarray) -> dict[str, csr_array]:
    """Firedrake's own assembly of each operator, in our numbering."""
    f, g = fd.TrialFunction(spaces.S), fd.TestFunction(spaces.S)
    p, q = fd.TrialFunction(spaces.Q), fd.TestFunction(spaces.Q)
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
    """Each operator's tensor, times `DENOMINATOR`."""
    rng, numbers = np.random.default_rng(0), np.arange(_TRIANGLES)
    corners = np.eye(3, 2) + rng.uniform(-0.2, 0.2, (_TRIANGLES, 3, 2)) + 2 * numbers[:, None, None]
    triangles = np.arange(3 * _TRIANGLES).reshape(-1, 3)
    edges = np.array([rng.permutation(triangle)[:2] for triangle in triangles])
    mesh = Triangulation(corners.reshape(-1, 2), triangles, {"walls": edges})
    boundary, geometry = Boundary(mesh, walls=["walls"]), Geometry(mesh)
    base_flow = rng.normal(size=mesh.nodes.shape)
    factors = {
        "mass": geometry.size,
        "stiffness": geometry.metric,
        "divergence": geometry.slopes,
        "poisson": np.hstack([geometry.metric, geometry.trace(boundary.anchor)]),
        "lumped_mass": geometry.size,
        "convection": geometry.transport(base_flow),
    }

    found = {}
    for name, matrix in assemble(Spaces(boundary), base_flow).items():
        rows, columns = (cell_unknowns(mesh, size // _TRIANGLES) for size in matrix.shape)
        blocks = DENOMINATOR * matrix.toarray()[rows[:, :, None], columns[:, None]]
        tensor = np.linalg.lstsq(factors[name], blocks.reshape(_TRIANGLES, -1))[0].round()
        tensor = tensor.reshape(-1, *blocks.shape[1:])
        np.testing.assert_allclose(np.tensordot(factors[name], tensor, 1), blocks, atol=1e-7)
        found[name] = tensor.astype(int).tolist()
    return found


if __name__ == "__main__":
    lines = [f'"{name}": {json.dumps(tensor)}' for name, tensor in tensors().items()]
    TENSORS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
