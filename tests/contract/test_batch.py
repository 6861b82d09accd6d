"""The native batch, and its Stable-Baselines3 adapter."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_allclose, assert_equal
from stable_baselines3.common.env_util import make_vec_env as sb3_make_vec_env
from support import NAMES, brisk, episode, make, make_vec, play, random_actions, stirring

import hydroenv
from hydroenv.stepping.engines.compiled.engine import CompiledEngine

ID = "hydroenv/CylinderRotary-v0"


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("precision", "round_off"), [("double", 1e-11), ("single", 1e-4)])
def test_an_environment_in_a_batch_equals_the_same_one_alone(name, precision, round_off):
    keywords = {"precision": precision, "perturbation": stirring(name)} | (
        brisk(name) if name == "Pinball" else {}
    )
    if name == "CylinderRotary":  # At its own limit, every action takes the same substeps.
        keywords["actuator_limit"] = 6
    envs, env = make_vec(9, name, **keywords), make(name, **keywords)
    actions = random_actions(envs, 4)
    together = episode(envs, actions, seed=5)
    assert len(set(together["substeps"].ravel())) > 1
    for i in (0, 3, 8):
        alone = episode(env, actions[:, i], seed=5 + i)
        assert_equal(together["substeps"][:, i], alone["substeps"])
        assert_allclose(together["reward"][:, i], alone["reward"], rtol=0, atol=round_off)


@pytest.mark.parametrize("precision", ["double", "single"])
def test_neighbours_and_threads_do_not_change_a_bit(precision):
    keywords = {"precision": precision, "observation": ["forces", "vorticity"]}
    envs, threaded = make_vec(10, **keywords), make_vec(10, num_threads=3, **keywords)
    actions = random_actions(envs, 5)
    mixed = episode(envs, actions)
    assert_equal(episode(threaded, actions), mixed)
    for others in (0.0, 1.0, actions[:, 6:7]):
        changed = np.where(np.arange(10)[:, None] == 6, actions, others)
        run = episode(envs, changed)
        assert_equal({k: v[:, 6] for k, v in run.items()}, {k: v[:, 6] for k, v in mixed.items()})


def test_one_environment_fails_and_the_others_go_on():
    envs = make_vec(3, "CylinderJets", max_substeps=15)
    idle = episode(envs, np.zeros((2, 3)))
    with pytest.warns(hydroenv.SolverWarning):
        run = episode(envs, [[0, 1, 0], [0, 0, 0]])
    assert_equal(run["truncated"], [[False, True, False], [False, False, False]])
    assert_equal(run["time"][:, 1], [0, 0])
    assert_equal(run["reward"][:, ::2], idle["reward"][:, ::2])


def test_a_failing_environment_costs_its_batch_no_more_than_the_budget(monkeypatch):
    envs = make_vec(3, "CylinderJets", max_substeps=30)
    envs.reset(seed=0)
    # The guard is not told of the trouble in the second, and so finds it by trying.
    state = envs.get_state()
    first, second, third = state.fields
    envs.set_state(
        state.changed(fields=[first, second.with_added(velocity=20 * second["velocity"]), third])
    )
    steps = []
    attempt = CompiledEngine.attempt

    def counted_attempt(*arguments):
        result = attempt(*arguments)
        steps.append(result.steps_taken.max())
        return result

    monkeypatch.setattr(CompiledEngine, "attempt", counted_attempt)
    with pytest.warns(hydroenv.SolverWarning):
        assert envs.step([0, 0, 0])[3].tolist() == [False, True, False]
    assert 10 < sum(steps) <= 10 + 30


def test_seeds_make_environments_differ_and_runs_repeat():
    envs = make_vec(4)
    first, _ = envs.reset(seed=10)
    assert len(np.unique(first, axis=0)) == 4
    assert_equal(envs.reset(seed=[10, 11, 12, 13])[0], first)
    assert_equal(envs.reset(seed=np.array([13, 12, 11, 10]))[0], first[::-1])
    assert not np.isin(envs.reset()[0], first).any()
    assert not np.isin(make_vec(4).reset()[0], make_vec(4).reset()[0]).any()
    assert_equal(hydroenv.sb3.make_vec_env(ID, n_envs=4, seed=10).reset(), first)
    with pytest.raises(ValueError, match="seed must be"):
        envs.reset(seed=[1, 2])


@pytest.mark.slow
@pytest.mark.parametrize("context", ["fork", "forkserver", "spawn"])
def test_workers_differ_without_a_seed_repeat_with_one_and_leave_no_child(context):
    expected = episode(make_vec(2, num_threads=2), [[0.5, -0.5]])
    workers = make_vec(2, vectorization_mode="async", vector_kwargs={"context": context})
    observations, _ = workers.reset()
    assert not np.isin(observations[0], observations[1]).any()
    assert_allclose(episode(workers, [[[0.5], [-0.5]]])["reward"], expected["reward"], atol=1e-11)
    workers.close()
    workers.close()
    assert not any(process.is_alive() for process in workers.processes)


def assert_close(ours, theirs):
    if isinstance(theirs, dict):
        assert set(ours) == set(theirs)
        for key in theirs:
            assert_close(ours[key], theirs[key])
    elif isinstance(theirs, tuple | list) or np.asarray(theirs).dtype == object:
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair)
    else:
        assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), atol=1e-6, strict=True)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_episodes_end_and_restart_as_in_gymnasiums_own_batch(mode):
    keywords = {"max_episode_steps": 2, "action_interval": 0.05}
    ours = make_vec(2, autoreset_mode=mode, **keywords)
    theirs = make_vec(
        2, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **keywords
    )
    assert ours.metadata["autoreset_mode"] is mode
    assert_close(ours.reset(seed=0), theirs.reset(seed=0))
    for actions in random_actions(ours, 6):
        result = ours.step(actions)
        assert_close(result, theirs.step(actions))
        if mode is AutoresetMode.DISABLED and result[3].any():
            with pytest.raises(gym.error.ResetNeeded):
                ours.step(actions)
            assert_close(
                *(envs.reset(options={"reset_mask": result[3]}) for envs in (ours, theirs))
            )


def test_each_of_gymnasiums_batches_has_metadata_of_its_own():
    batches = {
        mode: make_vec(1, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})
        for mode in AutoresetMode
    }
    assert all(envs.metadata["autoreset_mode"] is mode for mode, envs in batches.items())
    assert "autoreset_mode" not in make().metadata


def test_a_reset_restarts_the_count_and_calls_off_an_autoreset():
    envs = make_vec(2, max_episode_steps=3, action_interval=0.05)
    actions = random_actions(envs, 3)
    expected = episode(envs, actions)
    assert_equal(expected["truncated"][:, 0], [False, False, True])
    assert_equal(episode(envs, actions), expected)  # Just after a truncation.
    episode(envs, actions[:2])
    assert_equal(episode(envs, actions), expected)  # In mid-episode.


def test_a_mask_resets_some_and_leaves_the_others():
    envs = make_vec(2, max_episode_steps=3, action_interval=0.05)
    before = episode(envs, np.zeros((2, 2)))["obs"][-1]
    options = {"reset_mask": np.array([False, True]), "start": "steady"}
    observations, info = envs.reset(options=options)
    assert "reset_mask" in options
    assert_equal(observations[0], before[0])
    assert_equal([info["time"], info["_time"]], [[0.1, 0], [False, True]])
    assert_equal(envs.step([0, 0])[3], [True, False])


def test_a_bad_action_changes_no_environment():
    envs = make_vec(2)
    expected = episode(envs, [[0.1, 0.2]])
    envs.reset(seed=0)
    for bad in ([0.1, np.nan], [0.1], 0.1, [[0.1, 0.2]]):
        with pytest.raises(ValueError, match="action"):
            envs.step(bad)
    assert_equal(play(envs, [[0.1, 0.2]]), expected)


def test_a_batch_goes_on_from_its_state_or_from_one_for_all():
    envs, env = make_vec(3), make()
    actions = random_actions(envs, 2)
    episode(envs, actions)
    state, twin = envs.get_state(), pickle.loads(pickle.dumps(envs))
    expected = play(envs, actions)
    envs.set_state(state)
    assert_equal(play(envs, actions), expected)
    assert_equal(play(twin, actions), expected)

    assert_allclose(episode(env, actions[:, 1], start=state[1])["reward"], expected["reward"][:, 1])
    episode(env, [0.5])
    envs.set_state(env.unwrapped.get_state())
    assert_allclose(envs.step([0.2] * 3)[1], env.step(0.2)[1], atol=1e-11)
    with pytest.raises(ValueError, match="3 environments cannot start 1"):
        env.unwrapped.set_state(state)


def test_a_batch_and_its_controller_work_when_their_arrays_arrive_read_only():
    def as_through_ray(things):
        stream = pickle.dumps(things, protocol=5, buffer_callback=(buffers := []).append)
        return pickle.loads(stream, buffers=[bytes(buffer.raw()) for buffer in buffers])

    def go_on(envs, controller):
        envs.unwrapped.set_state(envs.unwrapped.get_state())
        controller.reset([True, False])
        observations, _ = envs.reset(options={"reset_mask": np.array([True, False])})
        return [envs.step(controller(observations))[:4] for _ in range(3)]

    envs = make_vec(2, max_episode_steps=2, action_interval=0.05)
    envs = hydroenv.wrappers.VectorSensorDelay(hydroenv.wrappers.VectorSensorNoise(envs, 0.1), 1)
    controller = hydroenv.PDController(envs, kp=0.1, kd=0.1)
    envs.step(controller(envs.reset(seed=0)[0]))
    assert_equal(go_on(*as_through_ray((envs, controller))), go_on(envs, controller))


def test_gymnasiums_vector_wrappers_work():
    wrappers = gym.wrappers.vector
    envs = wrappers.NormalizeObservation(make_vec(2, max_episode_steps=2, action_interval=0.05))
    envs = wrappers.DictInfoToList(wrappers.RecordEpisodeStatistics(envs))
    envs.reset(seed=0)
    results = [envs.step(actions) for actions in random_actions(envs, 2)]
    assert results[1][4][1]["episode"]["r"] == pytest.approx(results[0][1][1] + results[1][1][1])


@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_the_sb3_adapter_behaves_as_sb3s_own_batch():
    keywords = {"max_episode_steps": 2, "action_interval": 0.05}
    ours = hydroenv.sb3.make_vec_env(ID, n_envs=3, seed=4, **keywords)
    theirs = sb3_make_vec_env(ID, n_envs=3, seed=4, env_kwargs=keywords)
    for venv in (ours, theirs):
        venv.set_options([{"start": "steady"}, {}, {"perturbation": 0.1}])
    assert_close(ours.reset(), theirs.reset())
    for actions in np.random.default_rng(0).uniform(-1, 1, (5, 3, 1)):
        results = [venv.step(actions) for venv in (ours, theirs)]
        for info in [*results[0][3], *results[1][3]]:
            info.get("episode", {}).pop("t", None)
        assert_close(*results)
    assert_close(ours.reset_infos, theirs.reset_infos)
    assert ours.get_attr("actuator_lag", [0, 2]) == [0.0556, 0.0556]


def test_a_batch_without_a_limit_says_so_in_its_specification():
    envs = make_vec(2, max_episode_steps=-1, action_interval=0.025)
    assert envs.spec.max_episode_steps is None and make_vec(2).spec.max_episode_steps == 160
    assert not episode(gym.make_vec(envs.spec), np.zeros((161, 2)))["truncated"].any()


def test_a_batch_without_a_limit_plans_for_ever_from_one_state():
    env, planner = (
        make(action_interval=0.025),
        make_vec(2, action_interval=0.025, max_episode_steps=-1),
    )
    env.reset(seed=0)
    planner.reset()
    plans = []
    for _ in range(90):
        planner.set_state(env.unwrapped.get_state())
        plans.append(play(planner, [[0.1, -0.1], [0.2, 0]])["reward"])
    assert_equal(plans, [plans[0]] * 90)
