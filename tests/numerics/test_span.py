"""Three dimensions, on spans that are as small as they can be."""

import dataclasses
import shutil

import gymnasium as gym
import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from support import batch_of, differences, episode, order, play, random_actions, total_of

import hydroenv
from hydroenv import Actuator, Agents, Body, Disturbance, Heat, InputError, Span, Spring
from hydroenv.fem.planes import Planes
from hydroenv.geometry.rectangle import rectangle
from hydroenv.runtime.cache import folder
from hydroenv.starts import volume

TURN = 2 * np.pi
SPAN = Span(length=2.0, planes=8, segments=2)


def gust(time, rng):
    return np.sin(5 * time)


def jet(x, y):
    return np.cos(TURN * x)


def duct(**changes):
    """Heated and closed, with a flow rate, jets, a heater, a force and a disturbance."""
    parts = {
        "meshes": {"duct": rectangle(np.linspace(0, 1, 5), np.linspace(0, 1, 4))},
        "reynolds": 20,
        "walls": ["bottom"],
        "slip": ["top"],
        "periodic": [("left", "right")],
        "flow_rate": 0.5,
        "span": SPAN,
        "heat": Heat(prandtl=0.7, temperatures={"bottom": 1, "top": 0}, buoyancy=(0, 0.3)),
        "actuators": [
            Actuator(boundary="bottom", profile=jet, limit=0.2, lag=0.05),
            Actuator(boundary="bottom", profile=jet, limit=0.5, acts_on="temperature"),
            Actuator(boundary=None, profile=lambda x, y: (y, jet(x, y)), limit=0.5),
        ],
        "disturbances": [
            Disturbance(boundary="bottom", profile=lambda x, y: np.sin(TURN * x) / 9, signal=gust)
        ],
        "probes": [(0.3, 0.4), (0.8, 0.2)],
        "observation": ["velocity", "fluctuation", "temperature", "vorticity", "pressure"],
        "action_interval": 0.1,
        "max_dt": 0.025,
        "settling_time": 0.5,
    }
    return hydroenv.Flow(**parts | changes)


def box(cells=6, planes=4, reynolds=10):
    lines = np.linspace(0, TURN, cells + 1)
    return hydroenv.Flow(
        meshes={"box": rectangle(lines, lines)},
        reynolds=reynolds,
        periodic=[("left", "right"), ("bottom", "top")],
        span=Span(length=TURN, planes=planes),
        actuators=[Actuator(boundary=None, profile=lambda x, y: (np.sin(y), 0), limit=1.0)],
        observation="velocity",
        probes=[(1, 2, 3)],
        action_interval=0.5,
    )


def beltrami(x, y, z):
    """Its vorticity is itself, so it only decays."""
    return 0.3 * np.array([np.sin(z) + np.cos(y), np.sin(x) + np.cos(z), np.sin(y) + np.cos(x)])


@pytest.fixture
def flows(small_flow):
    spring = Spring(mass_ratio=2.0, reduced_velocity=4.0)
    return {
        "duct": duct(),
        "cylinder": dataclasses.replace(small_flow, span=SPAN),
        "spring": dataclasses.replace(
            small_flow, span=SPAN, bodies=[Body(boundary="cylinder", spring=spring)]
        ),
    }


@pytest.fixture
def made(register):
    def environment(flow, num_envs=None, **keywords):
        id, keywords = register(flow), {"spin_up": False} | keywords
        return gym.make_vec(id, num_envs, **keywords) if num_envs else gym.make(id, **keywords)

    return environment


@pytest.mark.parametrize("count", [2, 5, 8])
def test_the_planes_hold_a_fourier_series(count):
    planes, z = Planes(3.0, count), np.linspace(-1, 4, 7)
    beta = TURN / 3 * ((count - 1) // 2)
    wave = np.sin(beta * planes.z + 1)
    assert_allclose(planes.modes @ planes.modes.T, np.eye(count), atol=1e-14)
    assert_allclose(planes.at(z) @ wave, np.sin(beta * z + 1), atol=1e-13)
    assert_allclose(planes.slope @ wave, beta * np.cos(beta * planes.z + 1), atol=1e-13)
    # Every mode is damped, the one without a sine too.
    damping = planes.modes @ planes.slope.T @ planes.slope @ planes.modes.T
    assert_allclose(damping, np.diag(planes.wavenumbers**2), atol=1e-12)


@pytest.mark.parametrize("name", ["duct", "cylinder", "spring"])
def test_a_flow_that_does_not_vary_along_z_is_the_two_dimensional_one(flows, made, name):
    # A lag so long that the span needs no shorter step for the power.
    keywords = {"quantities": ["power", "energy"], "start": "rest", "actuator_lag": 0.5}
    flat = made(dataclasses.replace(flows[name], span=None), **keywords)
    extruded, actions = made(flows[name], **keywords), 0.5 * random_actions(flat, 4)
    theirs, ours = episode(flat, actions), episode(extruded, np.tile(actions, 2))
    for key in set(theirs) - {"obs", "control", "cfl"}:
        assert_allclose(ours[key], theirs[key], rtol=1e-10, atol=1e-11, err_msg=key)
    (wanted,), (found,) = (env.unwrapped.get_state().fields for env in (flat, extruded))
    assert_allclose(found.values, found.layout.extruded(wanted).values, rtol=0, atol=1e-11)
    assert np.abs(wanted["velocity"]).max() > 0.5


def test_an_exact_solution_with_its_vorticity_and_its_energy(made):
    env = made(box(cells=16), start=beltrami, quantities="energy")
    run, sim, decay = episode(env, [0, 0]), env.unwrapped, np.exp(-1 / 10)
    exact = decay * beltrami(*sim.mesh.points.T).T
    assert_allclose(sim.field("velocity"), exact, atol=2e-3)
    assert_allclose(sim.field("vorticity"), exact, atol=1e-2)
    assert_allclose(run["obs"][-1], decay * beltrami(1, 2, 3), atol=1e-3)
    assert_allclose(run["energy"][-1], 1.5 * (0.3 * TURN * decay) ** 2, rtol=1e-3)
    points = np.random.default_rng(0).uniform(0, TURN, (9, 3))
    assert_allclose(sim.field("vorticity", points), decay * beltrami(*points.T).T, atol=1e-2)
    assert_allclose(sim.mesh.mass_matrix.sum(), TURN**3)


def test_a_stirred_span_is_of_second_order_in_time(made):
    velocities = []
    for substeps in (64, 128, 256):  # With fewer, an error of third order is the larger.
        env = made(duct(disturbances=[]), max_dt=0.1 / substeps, actuator_lag=0.1)
        episode(env, random_actions(env, 3), perturbation=0.2)
        velocities.append(env.unwrapped.field("velocity"))
    assert 1.8 < order(velocities) < 2.3


def test_on_a_grid_that_is_far_too_coarse_the_departures_make_no_energy_or_momentum(made):
    """Until they have built up a mean flow, which is carried as in two dimensions."""
    env = made(box(planes=6, reynolds=1e7), quantities="energy", action_interval=0.01, max_dt=0.001)
    env.reset(seed=0, options={"perturbation": 1})
    sim, (fields,) = env.unwrapped, env.unwrapped.get_state().fields
    stepper = batch_of(env).simulations.first.stepper()
    sim.set_state(
        stepper.restart(fields.with_added(velocity=-fields["velocity"].mean(-1)[..., None]))
    )
    before, energies = sim.field("velocity"), play(env, np.zeros(3))["energy"]
    assert np.abs(sim.field("velocity") - before).max() > 0.005
    assert_allclose(energies, energies[0], rtol=1e-5)
    assert np.abs(sim.mesh.mass_matrix.sum(axis=0) @ sim.field("velocity")).max() < 1e-7 * TURN**3


@pytest.mark.slow
@pytest.mark.parametrize(("planes", "precision"), [(6, "double"), (5, "single"), (32, "single")])
def test_any_number_of_planes_and_of_threads_gives_the_same(made, planes, precision):
    usual = episode(made(box(), start=beltrami, max_dt=0.025), [0.5])["obs"]
    flow, keywords = (
        box(planes=planes),
        {"start": beltrami, "precision": precision, "max_dt": 0.025},
    )
    runs = [episode(made(flow, num_threads=n, **keywords), [0.5]) for n in (1, 3)]
    assert_equal(*runs)
    assert_allclose(runs[0]["obs"], usual, atol=5e-3)


@pytest.mark.parametrize("name", ["duct", "cylinder", "spring"])
def test_the_gradient_equals_differences(flows, made, name):
    terms = ["nusselt", "friction"] if name == "duct" else ["drag", "lift", "torque"]
    cost = dict.fromkeys([*terms, "signed_power", "power", "energy", "control"], 1.0)
    env = made(flows[name], cost=cost, perturbation=0.3)
    env.reset(seed=0)
    sim, actions = env.unwrapped, 0.5 * random_actions(env, 2)
    direction = random_actions(env, 2, seed=1)
    expected = differences(lambda h: total_of(sim, actions + h * direction), np.zeros(1), 1e-5)
    assert_allclose(np.sum(sim.gradient(actions)[1] * direction), expected, rtol=1e-6)


def test_gradients_flow_through_the_sensors(made):
    import torch

    env = made(duct(), perturbation=0.3)
    env.reset(seed=0)
    weights = torch.tensor(np.random.default_rng(0).normal(size=env.observation_space.shape))

    def seen(action):
        return hydroenv.torch.DifferentiableFlow(env).step(action)[0] @ weights

    action = torch.tensor(0.5 * random_actions(env, 1)[0], requires_grad=True)
    assert torch.autograd.gradcheck(seen, action, atol=1e-7, rtol=1e-6)


def test_each_environment_of_a_batch_is_as_it_would_be_alone(made):
    envs, env = (made(duct(), n, perturbation=0.3, quantities="power") for n in (3, None))
    actions = random_actions(envs, 3)
    together, alone = episode(envs, actions), episode(env, actions[:, 2], seed=2)
    for key in alone:
        assert_equal(together[key][:, 2], alone[key], err_msg=key)
    assert_allclose(envs.gradient(actions)[1][:, 2], env.unwrapped.gradient(actions[:, 2])[1])


def test_an_action_moves_its_own_segment_alone(made):
    env = made(duct(disturbances=[]), actuator_lag=0)
    assert env.action_space.shape == (6,)
    episode(env, [[0, 0, 0, 1, 0, 0]])
    on_wall = np.column_stack([np.zeros((8, 2)), (np.arange(8) + 0.5) / 4])
    assert_allclose(
        env.unwrapped.field("velocity", on_wall),
        np.outer(range(8), [0, 1, 0]) // 4 * 0.2,
        atol=1e-12,
    )


def test_probes_without_a_z_repeat_in_each_segment(made):
    flat, whole = [(0.3, 0.4)], [(0.3, 0.4, 0.5), (0.3, 0.4, 1.5)]
    envs = [made(duct(), probes=probes, perturbation=0.3) for probes in (flat, whole)]
    (ours, _), (theirs, _) = (env.reset(seed=0) for env in envs)
    assert_equal(ours, theirs)
    assert " ".join(envs[0].unwrapped.observation_names[:8]) == "u_0 v_0 w_0 u_1 v_1 w_1 u'_0 v'_0"
    assert_allclose(ours[6:8], (ours[:2] - ours[3:5]) / 2, atol=1e-7)


def test_the_guard_counts_w_and_diffusion_along_z(made):
    def substeps(reynolds, w):
        env = made(box(planes=32, reynolds=reynolds), start=lambda x, y, z: (0, 0, w))
        run = episode(env, [0])
        assert not run["solver_failed"].any()
        return run["substeps"][0]

    assert substeps(1000, 0) == 10
    assert 0.5 / substeps(1000, 4) * 4 / (TURN / 32) < 0.16
    assert 0.5 / substeps(1, 0) * 16**2 < 12 / 17


def test_agents_on_a_grid_see_alike_and_are_paid_for_their_windows(made):
    flow = dataclasses.replace(
        hydroenv.get_flow("RayleighBenard3D", sensors=1),
        agents=Agents(window=(3, 1), local_weight=1),
    )
    envs = hydroenv.wrappers.AgentsAsEnvs(made(flow, 1, observation=["temperature", "control"]))

    def heated(number):
        envs.reset(seed=0)
        seen, rewards, *_, info = envs.step(np.eye(64)[number])
        assert_allclose(rewards.mean(), 1 - info["mean"]["nusselt"][0], atol=1e-12)
        return seen.reshape(8, 8, -1), rewards.reshape(8, 8)

    (seen, rewards), shifted = heated(0), heated(8 * 3 + 2)
    assert seen.shape[-1] == 3 * (8 + 1)
    for ours, theirs in zip((seen, rewards), shifted, strict=True):
        assert_allclose(np.roll(ours, (3, 2), axis=(0, 1)), theirs, atol=1e-6)
    assert_equal(np.argwhere(rewards < rewards.min() / 3), [(0, 0), (0, 1), (0, 7)])


def test_an_agent_sees_its_own_bodys_forces_in_every_segment(made):
    span, agents = Span(length=2.0, planes=2, segments=2), Agents(window=1)
    flow = dataclasses.replace(hydroenv.get_flow("Pinball-v1"), span=span, agents=agents)
    windows = batch_of(made(flow)).simulations.first.sensors.windows
    assert_equal(windows.entries, [[0, 3], [1, 4], [2, 5]] * 2)


@pytest.mark.parametrize("span", [None, SPAN])
def test_an_agent_without_cells_is_paid_for_the_whole_flow(made, span):
    flow = duct(span=span, agents=Agents(window=1, local_weight=1))
    envs = hydroenv.wrappers.AgentsAsEnvs(made(flow, 1))
    envs.reset(seed=0)
    rewards = envs.step(random_actions(envs, 1)[0])[1]
    assert np.isfinite(rewards).all() and rewards.all()


@pytest.mark.parametrize("span", [None, SPAN])
def test_a_state_with_a_disturbance_on_its_actuated_wall_serves_another_mesh(made, span):
    env = made(duct(span=span))
    episode(env, np.tile([0.5, 0, 0], (2, 2 if span else 1)))
    finer = {"finer": rectangle(np.linspace(0, 1, 9), np.linspace(0, 1, 7))}
    _, info = made(duct(span=span, meshes=finer), start=env.unwrapped.get_state()).reset()
    assert_allclose(info["time"], 0.2)


def test_a_checkpoint_goes_on_bit_for_bit_and_serves_other_planes(made, tmp_path):
    env, path = made(duct(), perturbation=0.3), tmp_path / "span.h5"
    actions = random_actions(env, 4)
    episode(env, actions[:2])
    env.unwrapped.save(path)
    points = [(0.3, 0.4, 0.7)]
    there, expected = env.unwrapped.field("velocity", points), play(env, actions[2:])
    assert_equal(episode(made(duct(), start=path), actions[2:]), expected)

    finer = made(duct(span=dataclasses.replace(SPAN, planes=12)), start=path)
    finer.reset()
    assert_allclose(finer.unwrapped.field("velocity", points), there, atol=0.02)
    for span, cause in {
        None: "other fields",
        Span(length=3.0, planes=8, segments=2): "length 2",
    }.items():
        with pytest.raises(InputError, match=cause):
            made(duct(span=span), start=path)
    with h5py.File(path, "r+") as file:
        file["span/planes"][()] = 10**9
    with pytest.raises(InputError, match="planes must be at most"):
        made(duct(), start=path)


@pytest.mark.slow
def test_an_interrupted_spin_up_goes_on_to_the_same_bits(made, tmp_path, monkeypatch):
    def spun_up():
        env = made(duct(homogeneous=True), spin_up=True)
        return env.reset(seed=1)[0], env.unwrapped.baseline

    def interrupted(physics, last, bar):
        windows.append(last)
        if len(windows) == 4:
            raise KeyboardInterrupt
        return window(physics, last, bar)

    (tmp_path / "hydroenv-kernels").symlink_to(folder("kernels"))
    monkeypatch.setenv("HYDROENV_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(volume, "_SAMPLES", 5)
    monkeypatch.setattr(volume, "_WINDOWS", 5)
    unbroken, window, windows = spun_up(), volume._window, []
    shutil.rmtree(folder("records"))
    monkeypatch.setattr(volume, "_window", interrupted)
    with pytest.raises(KeyboardInterrupt):
        spun_up()
    assert_equal(spun_up(), unbroken)
    assert len(windows) == volume._WINDOWS + 1


@pytest.mark.slow
def test_starts_are_drawn_from_patterns_of_two_or_three_coordinates(made, monkeypatch):
    monkeypatch.setattr(volume, "_SAMPLES", 1)
    patterns = [lambda x, y: (np.sin(y), 0), lambda x, y, z: (np.sin(z), np.sin(z), np.sin(x))]
    flow = dataclasses.replace(box(reynolds=1000), patterns=patterns, settling_time=0.01)
    env, sizes = made(flow, spin_up=True), set()
    for seed in range(6):
        env.reset(seed=seed)
        sizes.add(tuple(np.abs(env.unwrapped.field("velocity")).max(axis=0).round()))
    assert sizes == {(1, 0, 0), (1, 1, 1)}
    with pytest.raises(InputError, match="A pattern must take x, y and z, and give three"):
        made(dataclasses.replace(flow, patterns=[lambda x, y, z: (x, y)]))
    with pytest.raises(InputError, match="Without a span, each pattern"):
        dataclasses.replace(flow, span=None)


def test_a_surface_has_a_row_for_each_plane(made):
    env = made(duct(disturbances=[]), quantities="friction")
    _, info = env.reset(seed=0)
    friction = env.unwrapped.surface("bottom").friction
    assert_allclose(friction, np.full((8, 4), 2 * 3 * 0.5 / 20), rtol=1e-6)
    assert_allclose(info["friction"], friction.mean(), rtol=1e-6)


def test_what_a_span_cannot_do_is_refused_with_the_reason(made):
    with pytest.raises(InputError, match="firedrake engine steps two dimensions only"):
        made(duct(), engine="firedrake")
    with pytest.raises(InputError, match=r"would need about .* GB, and this machine has"):
        made(duct(span=Span(length=1.0, planes=256)), 10**7)
    with pytest.raises(InputError, match=r"diffusion between .* use fewer planes"):
        made(duct(span=Span(length=0.5, planes=64)))
    env = made(duct())
    env.reset(seed=0)
    with pytest.raises(InputError, match="linear model is two-dimensional"):
        env.unwrapped.linearize()
    with pytest.raises(InputError, match="for a span, use gradient"):
        env.unwrapped.reduced_functional(random_actions(env, 1))
    with pytest.raises(InputError, match="must take x, y and z"):
        env.reset(options={"start": lambda x, y: (x, y)})
    with pytest.raises(InputError, match=r"shape \(n, 3\)"):
        env.unwrapped.field("pressure", [(0.5, 0.5)])
    with pytest.raises(InputError, match="z of every probe"):
        made(duct(), probes=[(0.5, 0.5, np.nan)])
    assert batch_of(env).latest.state.time == 0


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Span(length=0, planes=8), "length must be a positive"),
        (lambda: Span(length=1, planes=1), "planes must be a whole number of at least 2"),
        (lambda: Span(length=1, planes=512), "at most 256"),
        (lambda: Span(length=1, planes=8, segments=3), "3 segments do not divide 8 planes"),
        (lambda: duct(span=4.0), "span must be a Span"),
        (lambda: duct(span=None, agents=Agents(window=(1, 3))), "a pair only where a span"),
        (lambda: Agents(window=(1, 2)), "window must be odd"),
        (lambda: Agents(window=(1, 3, 5)), "window must be a whole number"),
    ],
)
def test_a_bad_declaration_is_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
