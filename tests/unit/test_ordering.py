"""The order of elimination fills as little as METIS's, and its cuts really part the mesh."""

import numpy as np
import pytest
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from support import flow_of

from hydroenv.fem.dissection import separator_heights
from hydroenv.fem.ordering import order_nodes, order_vertices
from hydroenv.fem.physics import Physics


def mesh_of(flow_name, mesh_name):
    flow = flow_of(flow_name)
    return Physics.of(flow, flow.meshes[mesh_name]).mesh


def graph_of(cells):
    rows = cells.repeat(cells.shape[1], axis=1).ravel()
    columns = np.tile(cells, cells.shape[1]).ravel()
    return csr_array((np.ones(len(rows)), (rows, columns)))


# The entries of the lower factor on the nodes, in the order of pymetis 2025.2.2.
@pytest.mark.parametrize(
    ("flow_name", "mesh_name", "metis_entries"),
    [
        ("CylinderRotary", "coarse", 53_857),
        ("BackwardStep", "coarse", 246_278),
        ("RayleighBenard", "coarse", 18_619),
        ("Kolmogorov", "coarse", 152_229),
        ("Kolmogorov", "medium", 384_993),
    ],
)
def test_the_fill_is_at_most_three_per_cent_above_that_of_metis(
    flow_name, mesh_name, metis_entries
):
    mesh = mesh_of(flow_name, mesh_name)
    order = order_nodes(mesh, order_vertices(mesh))
    assert sorted(order) == list(range(len(mesh.nodes)))
    graph = graph_of(np.argsort(order)[mesh.cells])
    matrix = (diags_array(graph.sum(axis=1) + 1) - graph).tocsc()
    factors = splu(matrix, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    assert factors.L.nnz < 1.03 * metis_entries


@pytest.mark.parametrize("flow_name", ["Cavity", "Kolmogorov"])
def test_the_first_cut_parts_a_mesh_even_across_periodic_sides(flow_name):
    mesh = mesh_of(flow_name, "coarse")
    graph = graph_of(mesh.cells[:, :3])
    heights = separator_heights(graph, np.rint(1e9 * mesh.nodes[: mesh.num_vertices]))
    is_left = heights < heights.max()
    _, parts = connected_components(graph[is_left][:, is_left])
    assert np.bincount(parts).max() <= 0.76 * mesh.num_vertices
    assert np.count_nonzero(~is_left) <= 2 * np.sqrt(mesh.num_vertices)
