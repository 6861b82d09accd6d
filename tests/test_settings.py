"""A mistake is refused by name, before any work."""

import pickle

import numpy as np
import pytest
from support import episode, make, make_vec

import hydroenv
from hydroenv.runtime import errors


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"reynold": 50}, "Did you mean 'reynolds'"),
        ({"same_sign": True}, "Unknown keyword 'same_sign'"),
        ({"mesh": "corse"}, "Did you mean 'coarse'"),
        ({"mesh": "nowhere.msh"}, "nowhere.msh"),
        ({"engine": "firedrak"}, "Did you mean 'firedrake'"),
        ({"precision": "singel"}, "Did you mean 'single'"),
        ({"engine": "firedrake", "precision": "single"}, "'double' only"),
        ({"observation": ["forces", "presure"]}, "Did you mean 'pressure'"),
        ({"observation": []}, "Unknown sensor"),
        ({"start": "stedy"}, "Did you mean 'steady'"),
        *(({"reynolds": bad}, "reynolds must be") for bad in (0, -1, np.nan, np.inf, "100", True)),
        ({"render_mode": "rgb"}, "Unknown render_mode"),
        ({"start": "lost.h5"}, "checkpoint that exists"),
        ({"action_interval": 0}, "action_interval must be"),
        ({"max_dt": -0.1}, "max_dt must be"),
        ({"max_dt": 1e-12}, "past the limits"),
        ({"action_interval": 1e30}, "past the limits"),
        ({"perturbation": 1e30}, "at most 100"),
        ({"reynolds": 10**400}, "at most"),
        ({"name": "Cavity", "lift_weight": 1}, "no lift"),
        ({"max_substeps": 2.5}, "max_substeps must be"),
        ({"perturbation": -1}, "perturbation must be"),
        ({"lift_weight": np.nan}, "lift_weight must be"),
        ({"num_threads": 0}, "num_threads must be"),
        ({"probes": [1, 2]}, r"shape \(n, 2\)"),
        ({"probes": [[1, 2], [3]]}, "probes must be"),
    ],
)
def test_a_bad_keyword_is_refused_before_any_work(keywords, message, tmp_path, monkeypatch):
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path))
    for build in (make, lambda **keywords: make_vec(2, **keywords)):
        with pytest.raises(hydroenv.InputError, match=message):
            build(**keywords)
    assert not any(tmp_path.iterdir())


def test_settings_that_are_unlikely_to_be_meant_warn():
    with pytest.warns(hydroenv.SolverWarning, match="noisy"):
        make(action_interval=1e-5)
    with pytest.warns(UserWarning, match="probes are not observed"):
        make(probes=[(2, 0)])


def test_a_state_passes_to_other_actuators_only_while_they_are_unused():
    rotary, jets = make(), make("CylinderJets")
    episode(rotary, [0.0])
    episode(jets, [1.0], start=rotary.unwrapped.get_state())
    jets.unwrapped.set_state(jets.unwrapped.get_state())
    with pytest.raises(hydroenv.InputError, match="other actuators"):
        rotary.unwrapped.set_state(jets.unwrapped.get_state())


def test_a_batch_suggests_its_own_names():
    with pytest.raises(TypeError, match="Did you mean 'autoreset_mode'"):
        make_vec(2, autoreset=True)
    with pytest.raises(ValueError, match="Did you mean 'reset_mask'"):
        make_vec(2).reset(options={"resetmask": [True, False]})


def test_a_misspelt_option_is_refused_and_the_episode_goes_on():
    env = make()
    episode(env, [0.0])
    with pytest.raises(hydroenv.InputError, match="Did you mean 'perturbation'"):
        env.reset(options={"pertubation": 0.1})
    assert env.step(0.0)[4]["time"] == 0.5


def test_a_state_from_another_mesh_is_refused():
    env = make()
    env.reset(seed=0)
    with pytest.raises(hydroenv.InputError, match="another mesh"):
        make(mesh="medium", start=env.unwrapped.get_state())
    with pytest.raises(hydroenv.InputError, match="get_state"):
        env.unwrapped.set_state("steady")


@pytest.mark.parametrize(
    "kind", [k for k in vars(errors).values() if isinstance(k, type) and issubclass(k, Exception)]
)
def test_an_error_survives_pickling(kind):
    error = pickle.loads(pickle.dumps(kind("the cause")))
    assert type(error) is kind and str(error) == "the cause"
