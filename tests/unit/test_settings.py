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
        ({"max_substeps": 9}, "at least 10, or every step would fail"),
        ({"cost": {"drga": 1}}, "Did you mean 'drag'"),
        ({"cost": {"drag": np.nan}}, "weight of 'drag' must be a number"),
        ({"cost": "drag"}, "dictionary of weights, or a function"),
        ({"cost": "os:getcwd"}, "only the name of a function"),
        ({"cost": {"lift": 1}, "lift_weight": 1}, "both weigh 'lift'"),
        ({"cost": lambda q: q["darg"]}, "Did you mean 'drag'"),
        ({"cost": lambda q: q["drag"].mean()}, "one real number for each"),
        ({"cost": lambda q: q["control"]}, r"gave the shape \(101, 1\)"),
        ({"cost": lambda q: 1 / 0}, "raised ZeroDivisionError"),
        ({"quantities": ["torqe"]}, "Did you mean 'torque'"),
        ({"name": "Cavity", "quantities": ["torque"]}, "no body"),
        ({"reynolds": []}, "reynolds must be"),
        ({"reynolds": [100, -1]}, "reynolds must be"),
        ({"spin_up": "no"}, "True or False"),
        ({"spin_up": False, "start": "developed"}, "needs the spin-up"),
        ({"actuator_limit": [1, 2]}, "one for each of 1 actuators"),
        ({"actuator_lag": -1}, "actuator_lag must be"),
        ({"observation": [{"forces": [(1, 0)]}]}, "takes no probes"),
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


def test_a_very_short_time_step_warns():
    with pytest.warns(hydroenv.SolverWarning, match="noisy"):
        make(action_interval=1e-5)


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


def test_a_control_that_has_died_away_counts_as_unused():
    rotary = make()
    assert 0 < episode(rotary, [1.0] + [0.0] * 19)["control"][-1] < 1e-30
    assert not episode(make("CylinderJets"), [0.0], start=rotary.unwrapped.get_state())["truncated"]


@pytest.mark.parametrize("name", ["reynolds", "lift_weight", "action_interval", "same_sign"])
def test_a_keyword_cannot_be_set_afterwards(name):
    env, envs = make("CylinderJets", same_sign=True), make_vec(2, "CylinderJets", same_sign=True)
    for change in (
        lambda: setattr(env.unwrapped, name, 5),
        lambda: setattr(envs, name, 5),
        lambda: env.set_wrapper_attr(name, 5),
        lambda: env.set_wrapper_attr(name, 5, force=False),
    ):
        with pytest.raises(AttributeError, match=rf"gymnasium.make\(id, {name}=...\)"):
            change()


def test_a_state_from_another_domain_is_refused():
    env = make()
    env.reset(seed=0)
    with pytest.raises(hydroenv.InputError, match="another mesh"):
        make("ChannelCylinderJets", start=env.unwrapped.get_state())
    with pytest.raises(hydroenv.InputError, match="get_state"):
        env.unwrapped.set_state("steady")


@pytest.mark.parametrize(
    "kind", [k for k in vars(errors).values() if isinstance(k, type) and issubclass(k, Exception)]
)
def test_an_error_survives_pickling(kind):
    error = pickle.loads(pickle.dumps(kind("the cause")))
    assert type(error) is kind and str(error) == "the cause"
