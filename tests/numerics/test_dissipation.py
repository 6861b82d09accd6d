"""The dissipation, and Kolmogorov's flow."""

import numpy as np
import pytest
from pytest import approx
from support import episode, make

import hydroenv

AREA = (2 * np.pi) ** 2


@pytest.mark.parametrize("reynolds", [8, 40])
def test_the_laminar_flow_dissipates_re_over_32(reynolds):
    _, info = make("Kolmogorov", reynolds=reynolds, spin_up=False).reset(seed=0)
    assert info["dissipation"] == approx(reynolds / 32, rel=0.002)


def test_the_chaotic_flow_dissipates_what_chandler_and_kerswell_found():
    # Their 0.09 of the laminar value has one digit.
    assert make("Kolmogorov").unwrapped.baseline["dissipation"] / 1.25 == approx(0.09, abs=0.01)


def test_in_a_steady_flow_the_dissipation_is_the_forces_work():
    # At Re 2 the flow settles. The force a cos y adds the flow Re a cos y, and works on it.
    env = make("Kolmogorov", reynolds=2, spin_up=False, actuator_limit=0.25)
    run = episode(env, [[0, 0, 1, 0]] * 40)
    work = 2 * 0.25**2 / 2
    assert run["power"][-1] / (2 * AREA) == approx(work, rel=0.001)
    assert run["dissipation"][-1] == approx(2 / 32 + work, rel=0.002)
    assert run["reward"][-1] == approx(-2 * work, rel=0.001)


def test_a_span_is_refused():
    with pytest.raises(hydroenv.InputError, match="only in two dimensions"):
        make("TurbulentChannel", quantities=["dissipation"]).reset(seed=0)
