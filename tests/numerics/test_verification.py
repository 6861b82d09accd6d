"""The quick forms of the verification suite."""

import pytest

from verification import (
    bodies,
    convection,
    convection_3d,
    flows,
    heat_fluxes,
    openings,
    power,
    pressures,
    squares,
)
from verification.check import Check

QUICK_CASES = [
    (squares.orders_in_space, "16"),
    (openings.poiseuille_between_open_ends, "8"),
    (openings.womersley, "12"),
    (openings.stratified_stream, "10"),
    (pressures.poiseuille_under_pressure, "8"),
    (pressures.womersley_under_pressure, "12"),
    (heat_fluxes.plates_at_one_flux, "8"),
    (power.taylor_couette, "16"),
    (convection.onset, "coarse"),
]
SLOW_CASES = [
    (squares.lid_driven_cavity, "40"),
    (openings.square_array, "96"),
    (flows.steady_channel, "medium"),
    (flows.periodic_channel, "coarse"),
    (flows.periodic_channel, "medium"),
    (flows.pulsed_channel, "coarse"),
    (power.jets_energy, "medium"),
    (flows.cavity_growth, "coarse"),
    (flows.cylinder_eigenvalue, "coarse"),
    (flows.steady_pinball, "coarse"),
    (flows.step_bubbles, "coarse"),
    (bodies.airfoil_forces, "coarse"),
    (convection.steady_rolls, "coarse"),
    (convection.heat_balance, "coarse"),
    (convection.side_heated_cavity, "24"),
    (convection_3d.rolls_along_z, "coarse"),
]


@pytest.mark.parametrize(
    ("case", "mesh"),
    [*QUICK_CASES, *(pytest.param(*case, marks=pytest.mark.slow) for case in SLOW_CASES)],
)
def test_the_published_values_are_met(case, mesh):
    checks = [each for each in case(mesh) if isinstance(each, Check)]
    assert checks
    assert [check.row() for check in checks if not check.passes] == []


def test_a_miss_shows():
    assert Check("drag", 2.03, 2, 0.01).row() == "| drag | 2.03 | 2 | +1.50 % MISSED | 1 % |"
    assert not Check("drag", float("nan"), 2, 0.01).passes
