"""Flows that run although Newton's method does not reach their steady flow."""

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx
from support import episode, physics_of

import hydroenv
from hydroenv.fem import newton
from hydroenv.geometry.rectangle import rectangle
from hydroenv.starts.steady import nearest_steady_reynolds

STILL = np.zeros((3, 1))


@pytest.fixture
def gives_up(monkeypatch):
    """Makes the search give up at Re 10, and keeps its solutions from the other tests."""

    def after_first_solve():
        monkeypatch.setattr(newton, "_is_hopeless", lambda share, failures: share > 0.2)
        monkeypatch.setattr("hydroenv.starts.steady._VERSION", "given up")

    return after_first_solve


@pytest.mark.filterwarnings("ignore::hydroenv.SolverWarning")
def test_a_cylinder_at_re_3900_starts_from_rest_after_few_solves(small, monkeypatch):
    solves = []
    solve = newton._newton
    monkeypatch.setattr(newton, "_newton", lambda *given: solves.append(1) or solve(*given))
    env = small(reynolds=3900, start="rest", spin_up=False, render_mode="rgb_array")
    run = episode(env, STILL)
    assert not run["solver_failed"].any() and (run["drag"] > 0).all()
    assert len(solves) < 20 and env.render().std() > 0
    assert nearest_steady_reynolds(physics_of(env)) < 3900


def test_what_needs_the_steady_flow_says_why(small, monkeypatch):
    monkeypatch.setattr(newton, "_MAX_SOLVES", 0)  # The continuation stays at its start, Re 10.
    keywords = {"reynolds": 25.67, "spin_up": False}  # No other test meets this solution.
    env = small(start="rest", **keywords)
    env.reset(seed=0)
    at_re_10 = small(reynolds=10, spin_up=False).unwrapped.baseline
    assert env.unwrapped.baseline["drag"] == approx(at_re_10["drag"], rel=1e-3)
    needs = {
        "A linear model": env.unwrapped.linearize,
        "The start 'steady'": lambda: env.reset(options={"start": "steady"}),
        "default with spin_up=False": small(**keywords).reset,
    }
    for reason, needing in needs.items():
        with pytest.raises(
            hydroenv.SolverError, match=rf"up to Re 10, but not to 25\.67.*{reason}"
        ):
            needing()


def test_a_flow_without_a_body_measures_its_energy_from_the_mean_flow(register, monkeypatch):
    monkeypatch.setattr(newton, "_MAX_SOLVES", 1)  # That reaches Re 30.
    lines = np.linspace(0, 1, 9)
    stirred_box = hydroenv.Flow(
        meshes={"only": rectangle(lines, lines)},
        reynolds=41.7,
        walls=["left", "right", "bottom", "top"],
        force=lambda x, y: (8 * y, 0),
        settling_time=2,
    )
    id = register(stirred_box)
    with pytest.warns(hydroenv.SolverWarning, match="'energy' is measured from the uncontrolled"):
        env = gym.make(id)
        developed = episode(env, np.zeros((3, 0)))
    # This flow is stable, so its mean is the flow itself, and far from the steady flow at Re 30.
    assert developed["energy"] == approx(0, abs=1e-8)
    assert developed["reward"] == approx(0, abs=1e-8)
    assert episode(env, np.zeros((1, 0)), start="rest")["energy"] > 1e-3

    with pytest.warns(hydroenv.SolverWarning, match="from the last steady flow found"):
        from_rest = episode(gym.make(id, start="rest", spin_up=False), np.zeros((30, 0)))
    assert from_rest["energy"][-1] > 1e-3


def test_a_spin_up_from_a_lower_reynolds_number_finds_the_same_flow(small, gives_up):
    keywords = {"reynolds": 25, "cost": {"drag": 1, "energy": 1}}
    usual = small(spin_up=False, **keywords).unwrapped.baseline
    gives_up()
    env = small(**keywords)
    assert nearest_steady_reynolds(physics_of(env)) == approx(10)
    # The energy is still the distance from the true steady flow, which is found on demand.
    assert env.unwrapped.baseline["cost"] == approx(usual["cost"], abs=1e-4)
    assert episode(env, STILL)["reward"] == approx(0, abs=1e-4)
    assert small(spin_up=False, **keywords).unwrapped.baseline == approx(usual)
