"""What `check` reports of a flow with measures, and of a steady flow."""

from dataclasses import replace

import numpy as np
import pytest
from pipe import DYE, FREQUENCY, PIPE, PULSE
from pytest import approx

import hydroenv

SHORT = {"refinements": [2], "episodes": 1, "spin_up": False}


def test_a_measure_has_womersleys_amplitude_and_a_dye_has_no_nusselt_number(register):
    report = hydroenv.check(register(replace(PIPE, heat=DYE)), steps=128, **SHORT)
    omega = 2 * np.pi * FREQUENCY
    womersley = np.sqrt(1j * omega * PIPE.reynolds) / 2
    pressure_gradient = 0.5
    amplitude = pressure_gradient / omega * abs(1 - np.tanh(womersley) / womersley)
    assert report.estimates["outflow_amplitude"].value == approx(amplitude, rel=0.005)
    assert report.estimates["strouhal"].value == approx(FREQUENCY, rel=0.01)
    assert "nusselt" not in report.estimates


def test_round_off_in_a_steady_flow_is_no_oscillation(small_flow, register):
    report = hydroenv.check(register(small_flow), steps=16, **SHORT)
    assert not any("oscillation" in source for source in report.not_checked)


def test_a_signal_without_its_second_argument_is_refused_before_anything_runs():
    with pytest.raises(hydroenv.InputError, match="a function of time and rng"):
        replace(PULSE, signal=lambda time: 1.0)
