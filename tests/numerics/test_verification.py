"""The quick forms of the verification suite."""

import pytest

from verification import bodies, convection, convection_3d, flows, openings, power, squares
from verification.check import Check


@pytest.mark.parametrize(
    ("case", "mesh"),
    [
        (squares.orders_in_space, "16"),
        (squares.lid_driven_cavity, "40"),
        (openings.poiseuille_between_open_ends, "8"),
        (openings.womersley, "12"),
        (openings.stratified_stream, "10"),
        (openings.square_array, "96"),
        (flows.steady_channel, "medium"),
        (flows.periodic_channel, "coarse"),
        (flows.periodic_channel, "medium"),
        (flows.pulsed_channel, "coarse"),
        (power.taylor_couette, "16"),
        (power.jets_energy, "medium"),
        (flows.cavity_growth, "coarse"),
        (flows.cylinder_eigenvalue, "coarse"),
        (flows.steady_pinball, "coarse"),
        (flows.step_bubbles, "coarse"),
        (bodies.airfoil_forces, "coarse"),
        (convection.onset, "coarse"),
        (convection.steady_rolls, "coarse"),
        (convection.heat_balance, "coarse"),
        (convection.side_heated_cavity, "24"),
        (convection_3d.rolls_along_z, "coarse"),
    ],
)
def test_the_published_values_are_met(case, mesh):
    checks = [each for each in case(mesh) if isinstance(each, Check)]
    assert checks
    assert [check.row() for check in checks if not check.passes] == []


def test_a_miss_shows():
    assert Check("drag", 2.03, 2, 0.01).row() == "| drag | 2.03 | 2 | +1.50 % MISSED | 1 % |"
    assert not Check("drag", float("nan"), 2, 0.01).passes
