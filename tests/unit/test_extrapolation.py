"""Richardson's errors and the averages' errors, on numbers whose limits are known."""

import numpy as np
import pytest
from pytest import approx

from hydroenv.checking.averages import Average, averaged
from hydroenv.checking.errors import Outcomes, errors_of
from hydroenv.checking.extrapolation import mesh_error, observed_order
from hydroenv.checking.trial import Outcome

FACTORS = (0.7, 1, 1.5)


def converging(order, error=0.1, factors=FACTORS):
    return {factor: 3 + error * factor**-order for factor in factors}


def outcome(drag, dt, noise=0.0):
    averages = {} if drag is None else {"drag": Average(drag, noise)}
    return Outcome(averages, cells=1, dt=dt, roughness=0, is_resolved=True, undersampled=[])


@pytest.mark.parametrize("factors", [FACTORS, (1, 2, 3)])
@pytest.mark.parametrize("order", [1, 1.5, 2, 3, 4])
def test_the_order_is_found_and_the_error_is_bounded_closely(order, factors):
    values = converging(order, -0.1, factors)
    assert observed_order(values) == approx(order)
    assert 0.1 < mesh_error(values, finest_resolves=True) < 0.25


def test_values_that_swing_or_diverge_show_no_order():
    assert np.isnan(observed_order({0.7: 3.1, 1: 2.95, 1.5: 3.01}))
    assert np.isnan(observed_order({0.7: 3.0, 1: 3.01, 1.5: 3.2}))
    assert np.isnan(observed_order({1: 3.1, 2: 3.0}))


def test_two_meshes_that_agree_by_chance_do_not_hide_the_error():
    assert mesh_error({0.7: 3.5, 1: 3.1, 1.5: 3.1}, finest_resolves=True) > 0.1


def test_weaker_evidence_gives_a_wider_error():
    three = mesh_error(converging(2), finest_resolves=True)
    two = mesh_error(converging(2, factors=(1, 1.5)), finest_resolves=True)
    unresolved = mesh_error(converging(2), finest_resolves=False)
    assert three < two < unresolved


def test_the_shorter_steps_of_a_finer_mesh_do_not_count_as_its_error():
    def at(dt):
        return outcome(3 + 10 * dt**2, dt)

    by_refinement = {factor: at(0.1 / factor) for factor in FACTORS}
    errors = errors_of("drag", Outcomes(by_refinement, at(0.05), larger_box=None))
    assert errors.mesh == approx(0, abs=1e-12)
    assert errors.step == approx(1.25 * 0.1)
    assert errors.total == approx(errors.step)


def test_a_result_that_vanishes_on_the_finer_mesh_has_an_infinite_error():
    by_refinement = {1: outcome(3, 0.1), 1.5: outcome(None, 0.1)}
    assert errors_of("drag", Outcomes(by_refinement, outcome(3, 0.05), None)).total == np.inf


def test_the_error_of_an_average_covers_noise_and_drift():
    rng = np.random.default_rng(0)
    window = range(200, 400)

    def average_of(series):
        return averaged(lambda part: series[:, part].mean(axis=1), window)

    noisy = [average_of(rng.normal(size=(4, 400))) for _ in range(200)]
    assert np.mean([abs(value) < error for value, error in noisy]) > 0.95
    assert np.median([error for _, error in noisy]) < 6 / np.sqrt(4 * 200)
    decaying = average_of(np.exp(-np.arange(400) / 100)[None])
    assert decaying.error == approx(decaying.value, rel=0.1)
