"""The torch engine's graphs and Triton kernels, against plain references. They need a GPU."""

import sys

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from support import assert_near, make_vec, physics_of, play, random_actions

from hydroenv.runtime.devices import Place
from hydroenv.stepping.engines.torch.cuda.graphs import Graphs
from hydroenv.stepping.engines.torch.toolkit import PORTABLE, toolkit_for

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")
ROUND_OFF = {"double": 1e-13, "single": 1e-5}


@pytest.fixture(params=ROUND_OFF)
def precision(request):
    return request.param


@pytest.fixture
def place(precision):
    return Place.of("cuda", precision)


@pytest.fixture
def triton_toolkit(place):
    toolkit = toolkit_for(place)
    assert toolkit != PORTABLE
    return toolkit


@pytest.fixture
def both_cells(triton_toolkit, place):
    mesh = physics_of(make_vec(1)).mesh
    return [toolkit.cells(mesh, place) for toolkit in (triton_toolkit, PORTABLE)], mesh


def random_rows(rng, lengths, columns):
    matrix = np.zeros((len(lengths), 700))
    for row, length in zip(matrix, lengths, strict=True):
        row[rng.choice(columns, length, replace=False)] = rng.normal(size=length)
    return matrix


@pytest.mark.parametrize("lanes", [1, 6, 192])
@pytest.mark.parametrize("longest", [9, 128, 129, 300])
def test_a_product_in_place_reads_only_the_old_values(
    triton_toolkit, place, precision, lanes, longest
):
    rng = np.random.default_rng(0)
    lengths = [0, longest, 0, *rng.integers(10, size=300), 0]
    targets = rng.permutation(len(lengths))
    values = rng.normal(size=(700, lanes))
    for columns in (np.arange(700), np.arange(len(lengths), 700)):
        matrix = random_rows(rng, lengths, columns)
        expected = values.copy()
        expected[targets] = matrix @ values
        slots = place.real(values)
        triton_toolkit.product(targets, csr_array(matrix), place, False).write(slots, slots)
        assert_near(slots.numpy(force=True), expected, ROUND_OFF[precision])

        expected[targets] += values[targets]
        slots = place.real(values)
        triton_toolkit.product(targets, csr_array(matrix), place, True).write(slots.clone(), slots)
        assert_near(slots.numpy(force=True), expected, ROUND_OFF[precision])


@pytest.mark.parametrize("lanes", [1, 6, 32])
@pytest.mark.parametrize("carried", [slice(2), slice(2, 3)], ids=["velocity", "scalar"])
def test_the_fused_convection_and_its_transpose(both_cells, place, precision, carried, lanes):
    pair, mesh = both_cells
    rng = np.random.default_rng(0)
    fields = place.real(rng.normal(size=(6, carried.stop, len(mesh.cells), lanes)))
    to_result = place.real(rng.normal(size=fields[:, carried].shape))
    results = [cells.convection(carried, fields.requires_grad_()) for cells in pair]
    to_fields = [torch.autograd.grad(result, fields, to_result)[0] for result in results]
    for fused, portable in (results, to_fields):
        assert_near(fused.numpy(force=True), portable.numpy(force=True), ROUND_OFF[precision])


@pytest.mark.parametrize(("layers", "rows", "columns", "length"), [(1, 7, 6, 999), (50, 34, 33, 3)])
def test_a_dense_product_and_its_transpose(
    triton_toolkit, place, precision, layers, rows, columns, length
):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(rows, columns))
    stack = rng.normal(size=(layers, columns, length))
    to_result = rng.normal(size=(layers, rows, length))
    taped = place.real(stack).requires_grad_()
    result = triton_toolkit.matmul(place.real(matrix), taped)
    result.backward(place.real(to_result))
    assert_near(result.numpy(force=True), matrix @ stack, ROUND_OFF[precision])
    assert_near(taped.grad.numpy(force=True), matrix.T @ to_result, ROUND_OFF[precision])


@pytest.mark.parametrize("name", ["CylinderJets", "RayleighBenard", "TurbulentChannel"])
def test_no_bit_depends_on_an_environments_lane_or_on_the_width_of_its_group(name, precision):
    alone, batch = (make_vec(size, name, device="cuda", precision=precision) for size in (1, 131))
    alone.reset(seed=0)
    batch.reset(options={"start": alone.get_state()})
    actions = random_actions(batch, 2)
    actions[:, ::3] = actions[:, :1]
    expected = play(alone, actions[:, :1])
    found = play(batch, actions)
    for key in ("obs", "reward", "cfl"):
        assert (found[key][:, ::3] == expected[key]).all()


def test_the_fused_crossing_rate_keeps_a_nan_in_its_lane(both_cells, place, precision):
    pair, mesh = both_cells
    rng = np.random.default_rng(0)
    base_flow = pair[0].constant(rng.normal(size=mesh.nodes.shape))
    velocity = place.real(rng.normal(size=(6, 2, len(mesh.cells), 5)))
    velocity[2, 1, 17, 3] = np.nan
    fused, portable = (cells.crossing_rate(base_flow, velocity) for cells in pair)
    assert fused.isnan().tolist() == [False, False, False, True, False]
    torch.testing.assert_close(fused, portable, rtol=ROUND_OFF[precision], atol=0, equal_nan=True)


def test_a_graph_has_its_effect_once_in_each_call_and_its_results_stay():
    total = torch.zeros((), device="cuda")
    runs_in_python = []
    other_graphs = [Graphs(total.device)(lambda term: [term + 1])]
    other_graphs[0](total)

    def add(term):
        runs_in_python.append(term)
        if len(runs_in_python) == 2:  # In the capture, as the garbage collector might.
            other_graphs.clear()
        return [2 * total.add_(term)]

    replay = Graphs(total.device)(add)
    results = [replay(term)[0] for term in torch.tensor([1.0, 10, 100, 1000], device="cuda")]
    assert torch.stack(results).tolist() == [2, 22, 222, 2222]
    assert len(runs_in_python) == 2


def test_without_triton_the_engine_says_so_and_gives_the_same_steps(monkeypatch, capsys):
    def rewards_and_gradient():
        envs = make_vec(2, device="cuda")
        envs.reset(seed=0)
        return envs.gradient(random_actions(envs, 2))

    with_triton = rewards_and_gradient()
    monkeypatch.setitem(sys.modules, "hydroenv.stepping.engines.torch.cuda.cells", None)
    toolkit_for.cache_clear()
    try:
        without_triton = rewards_and_gradient()
    finally:
        toolkit_for.cache_clear()
    assert "Triton does not work here" in capsys.readouterr().err
    for portable, fused in zip(without_triton, with_triton, strict=True):
        assert_near(portable, fused, 1e-9)
