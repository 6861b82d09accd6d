"""What `run`, `evaluate` and `check` print of a user's flow that has no body."""

from dataclasses import replace

import pytest
from pipe import DYE, FREQUENCY, PIPE
from pytest import approx
from support import figure


def test_the_strouhal_number_is_that_of_a_measure_and_not_of_the_energy(register, cli):
    printed = cli(f"run {register(PIPE)} --no-spin-up --time 16")
    assert figure("Strouhal number", printed) == approx(FREQUENCY, rel=0.01)
    assert figure("mean outflow", printed) == approx(2 / 3, rel=0.01)

    printed = cli(f"run {register(replace(PIPE, measures={}))} --no-spin-up --time 16")
    assert "Strouhal" not in printed
    assert figure("energy frequency times L/U", printed) == approx(2 * FREQUENCY, rel=0.01)


@pytest.mark.parametrize("fluxes", [{}, {"top": 1.0}])
def test_only_a_flow_with_a_heated_wall_prints_a_nusselt_number(register, cli, fluxes):
    id = register(replace(PIPE, heat=replace(DYE, fluxes=fluxes)))
    assert ("nusselt" in cli(f"run {id} --no-spin-up --time 1")) == bool(fluxes)
