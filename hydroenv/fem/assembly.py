"""Firedrake assembles a mesh's operators into plain arrays. This runs in a worker."""

import numpy as np
from FIAT import create_quadrature
from scipy.sparse import csr_array, triu

from hydroenv.fem import forms
from hydroenv.fem.operators import as_record
from hydroenv.fem.problem import Problem
from hydroenv.fem.spaces import Spaces
from hydroenv.runtime.firedrake import fd

from ufl import div, dx, grad, inner  # isort: skip


def assemble_operators(problem: Problem) -> dict[str, np.ndarray]:
    """The record behind `Operators`, in our numbering."""
    spaces = Spaces(problem)
    scalars = fd.FunctionSpace(spaces.mesh, "CG", 2)
    u, v = fd.TrialFunction(scalars), fd.TestFunction(scalars)
    p, q = fd.TrialFunction(spaces.Q), fd.TestFunction(spaces.Q)
    nodes, vertices = np.argsort(spaces.nodes), np.argsort(spaces.vertices)
    unknowns = _unknowns(spaces)

    symmetric = {
        "mass": _matrix(u * v * dx, nodes, nodes),
        "stiffness": _matrix(inner(grad(u), grad(v)) * dx, nodes, nodes),
        "poisson": _matrix(forms.poisson(p, q, spaces.anchor), vertices, vertices),
    }
    halves = {name: triu(matrix, format="csr") for name, matrix in symmetric.items()}
    divergence = _matrix(div(fd.TrialFunction(spaces.V)) * q * dx, vertices, unknowns)
    return as_record(divergence=divergence, **halves) | {
        "lumped_mass": fd.assemble(q * dx).dat.data_ro[vertices],
        "transport": _transport_tensor(scalars),
        "node_order": _nested_dissection(symmetric["mass"]),
        "vertex_order": _nested_dissection(symmetric["poisson"]),
    }


def assemble_jacobian(problem: Problem, velocity: np.ndarray) -> dict[str, np.ndarray]:
    """The derivative of the steady momentum equation by the velocity, with no condition."""
    spaces = Spaces(problem)
    u, v = spaces.velocity(velocity), fd.TestFunction(spaces.V)
    residual = forms.steady_momentum(u, 0, v, fd.Constant(problem.viscosity), spaces.outlet)
    return as_record(jacobian=_matrix(fd.derivative(residual, u), *[_unknowns(spaces)] * 2))


def _unknowns(spaces: Spaces) -> np.ndarray:
    """Firedrake's number of each of our velocity's values."""
    return (2 * np.argsort(spaces.nodes)[:, None] + np.arange(2)).ravel()


def _matrix(form: fd.Form, rows: np.ndarray, columns: np.ndarray) -> csr_array:
    matrix = fd.assemble(form, mat_type="aij").petscmat
    ours = csr_array(matrix.getValuesCSR()[::-1], shape=matrix.size)[rows][:, columns]
    return ours.sorted_indices()


def _transport_tensor(space: fd.FunctionSpace) -> np.ndarray:
    """[i, k, j, d]: the mean over a cell of f_i f_k df_j/db_d, for barycentric b_1 and b_2."""
    element = space.finat_element.fiat_equivalent
    # The element numbers its functions in its own way: find the one that is 1 at each of our nodes.
    our_nodes = [(0, 0), (1, 0), (0, 1), (0.5, 0.5), (0, 0.5), (0.5, 0)]
    ours = element.tabulate(0, our_nodes)[0, 0].argmax(axis=0)
    rule = create_quadrature(element.ref_el, 5)
    table = {d: values[ours] for d, values in element.tabulate(1, rule.get_points()).items()}
    f, df = table[0, 0], np.array([table[1, 0], table[0, 1]])
    return np.einsum("q,iq,kq,djq->ikjd", 2 * rule.get_weights(), f, f, df)


def _nested_dissection(matrix: csr_array) -> np.ndarray:
    arrays = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data
    graph = fd.PETSc.Mat().createAIJ(matrix.shape, csr=arrays, comm=fd.COMM_SELF)
    return np.array(graph.getOrdering("metisnd")[0].getIndices())
