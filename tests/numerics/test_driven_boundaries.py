"""Given pressures, heat fluxes and jets' temperatures together, with every other feature.

`test_open_boundaries.py` holds the engines equal on them.
"""

import gymnasium as gym
import numpy as np
from numpy.testing import assert_allclose, assert_equal
from support import assert_near, differences, episode, linear_response, play, total_of

import hydroenv
from hydroenv import Actuator, Disturbance, Heat, Span
from verification.openings import ID, channel, environment

ACTIONS = np.array([[0.8, 0.6], [-0.5, -0.3], [0.2, 0.9]])
PROBES = [(0.5, 0.3), (1.2, 0.1), (3, 0.6)]
COST = {"energy": 1, "nusselt": 0.1, "wall_nusselt": 1, "drag": 1, "lift": 0.1, "power": 1}


def slot(x, y):
    return np.maximum(0, 1 - 4 * (x - 1) ** 2)


def pulse(time, rng):
    return np.sin(5 * time)


def duct(keywords=None, **declared):
    """Return a buoyant flow that a pressure drives past a heated floor, with a pump and a jet."""
    parts = {
        "reynolds": 20,
        "walls": ["bottom", "top"],
        "outlets": {"left": 1.5, "right": 0.5},
        "bodies": ["bottom"],
        "heat": Heat(
            prandtl=1,
            temperatures={"left": 0.2},
            fluxes={"bottom": lambda x, y: x / 4},
            buoyancy=(0, 0.3),
        ),
        "actuators": [
            Actuator(boundary="left", acts_on="pressure", profile=lambda x, y: 1 + y, limit=0.5),
            Actuator(boundary="bottom", profile=slot, limit=0.3, lag=0.05, temperature=-1),
        ],
        "disturbances": [
            Disturbance(boundary="right", acts_on="pressure", profile=lambda x, y: 1, signal=pulse)
        ],
        "observation": ["velocity", "pressure", "temperature", "forces"],
        "probes": PROBES,
        "action_interval": 0.05,
        "cost": COST,
    }
    return environment(channel(4, slant=0.5), keywords, **parts | declared)


def test_the_gradient_is_exact():
    env = duct()
    episode(env, ACTIONS[:1], perturbation=0.3)
    by_differences = differences(lambda x: total_of(env, x), ACTIONS, 1e-5)
    assert_near(env.gradient(ACTIONS)[1], by_differences, 1e-6)


def test_the_linear_model_answers_small_actions_as_the_environment_does():
    """The mean of the answers to opposite actions is the one that the model gives for a jet."""
    env = duct({"max_dt": 0.05 / 100}, disturbances=[])
    actions = 0.01 * ACTIONS
    ahead, back = (episode(env, sign * actions)["obs"] for sign in (1, -1))
    predicted = linear_response(env, actions, interval=0.05)
    sizes = np.abs(predicted).max(axis=0)
    assert (np.abs((ahead - back) / 2 - predicted) < 0.02 * sizes + 1e-6).all()


def test_each_environment_of_a_batch_runs_as_it_would_alone():
    alone = duct()
    batch = gym.make_vec(ID, num_envs=3, spin_up=False)
    actions = ACTIONS[:, None] * np.array([1, -1, 0.3])[:, None]
    together = episode(batch, actions)["reward"]
    for number in range(3):
        assert_allclose(
            together[:, number], episode(alone, actions[:, number])["reward"], atol=1e-9
        )


def test_a_checkpoint_goes_on_to_the_bit(tmp_path):
    env = duct()
    episode(env, ACTIONS)
    env.save(tmp_path / "duct.h5")
    loaded = hydroenv.load_checkpoint(tmp_path / "duct.h5")
    assert_equal(play(loaded, ACTIONS)["obs"], play(env, ACTIONS)["obs"])


def test_a_new_history_keeps_the_pressure_that_the_inputs_give():
    env = duct()
    episode(env, ACTIONS)
    state = env.get_state()
    expected = play(env, ACTIONS[-1:])["obs"]
    restarted = episode(env, ACTIONS[-1:], start=state, perturbation=1e-9)["obs"]
    assert_allclose(restarted, expected, atol=0.01)


def in_span(segments, keywords=None):
    span = Span(length=2, planes=4, segments=segments)
    return duct(keywords, span=span, probes=[(x, y, 0.25) for x, y in PROBES])


def test_a_span_that_is_driven_alike_along_z_is_the_flat_flow():
    flat = duct({"max_dt": 0.05 / 100})
    flat_run = episode(flat, ACTIONS)
    spanned = in_span(2, {"max_dt": 0.05 / 100})
    span_run = episode(spanned, np.tile(ACTIONS, 2))
    for name in ("drag", "lift", "nusselt", "wall_nusselt", "power"):
        assert_allclose(span_run[name], flat_run[name], atol=1e-8)


def test_the_gradient_is_exact_where_the_segments_of_a_span_differ():
    env = in_span(2)
    env.reset(seed=0)
    actions = np.hstack([ACTIONS[:2], -ACTIONS[1:]])
    direction = np.random.default_rng(0).normal(size=actions.shape)
    slope = differences(lambda step: total_of(env, actions + step * direction), np.zeros(1), 1e-5)
    assert_allclose((env.gradient(actions)[1] * direction).sum(), slope, rtol=1e-6)
