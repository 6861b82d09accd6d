"""Flows that are written once for any units, and the comparison of each with its scaled twin."""

from dataclasses import replace
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from numpy.testing import assert_allclose, assert_equal
from support import episode, random_actions

import hydroenv
from hydroenv import (
    Actuator,
    Body,
    Disturbance,
    Flow,
    Heat,
    Measure,
    Mesh,
    Noise,
    Scales,
    Span,
    Spring,
)
from hydroenv.geometry.rectangle import rectangle

ROUND_OFF = 1e-9


class Units(NamedTuple):
    """A reference length and speed."""

    L: float
    U: float

    @property
    def T(self):
        return self.L / self.U

    def fluid(self, reynolds):
        """The keywords of a Flow that has this Reynolds number."""
        if self == SCALED:
            return {"reynolds": reynolds}
        scales = Scales(length=self.L, speed=self.U)
        return {"viscosity": self.U * self.L / reynolds, "scales": scales}


SCALED = Units(1, 1)
METRES = Units(0.013, 0.37)
MILLIMETRES = Units(23.0, 170.0)


def cylinder_with_jets(path, units):
    """The small cylinder, with a pair of jets, a spinning wall, a body force and a gust."""
    L, U = units
    T = units.T
    places = {
        "inlet": lambda x, y: x < -2.999 * L,
        "sides": lambda x, y: abs(y) > 1.999 * L,
        "outlet": lambda x, y: x > 4.999 * L,
        "cylinder": lambda x, y: np.hypot(x, y) < L,
    }

    def slots(x, y):
        return np.sign(y) * np.maximum(0, 1 - (x / (0.2 * L)) ** 2)

    def push(x, y):
        return 0, U / T * np.exp(-((x - L) ** 2 + y**2) / L**2)

    gust = Disturbance(
        boundary="inlet",
        profile=lambda x, y: (0, np.cos(np.pi * y / (4 * L))),
        signal=lambda time, rng: rng.uniform(0.1, 0.2) * U * np.sin(3 * time / T),
    )
    return Flow(
        meshes={"small": Mesh(path, places, scale=L)},
        **units.fluid(reynolds=20),
        inflow={"inlet": lambda x, y: (U, 0)},
        walls=["cylinder"],
        slip=["sides"],
        outlets=["outlet"],
        actuators=[
            Actuator(boundary="cylinder", profile=slots, flux=2, limit=0.05 * U * L, lag=0.1 * T),
            Actuator(boundary="cylinder", profile=lambda x, y: (-y, x), limit=1 / T, lag=0.05 * T),
            Actuator(boundary=None, profile=push, limit=0.5),
        ],
        disturbances=[gust],
        noise=Noise(profile=push, deviation=0.1, correlation_time=0.3 * T),
        bodies=[Body(boundary="cylinder", centre=(0.1 * L, 0.2 * L))],
        shear="cylinder",
        probes=L * np.array([(1, 0.3), (2, -0.4)]),
        observation="forces",
        lift_weight=0.2,
        action_interval=0.1 * T,
        max_dt=0.025 * T,
        settling_time=5 * T,
        window=L * np.array([-1, 3, -1.5, 1.5]),
    )


def jet_controls(units):
    """The units of the three controls of `cylinder_with_jets`: a flux, a rate and a number."""
    return np.array([units.U * units.L, 1 / units.T, 1])


def cylinder_on_a_spring(path, units):
    spring = Spring(mass_ratio=2, damping=0.1, reduced_velocity=3)
    body = Body(boundary="cylinder", spring=spring)
    flow = cylinder_with_jets(path, units)
    return replace(flow, bodies=[body], disturbances=[], action_interval=None, max_dt=None)


def channel_mesh(length, units):
    return rectangle(units.L * np.linspace(0, length, 9), units.L * np.linspace(0, 1, 7))


def driven_span(units):
    """A periodic channel with a span, a flow rate, a steady force and a sliding wall."""
    L, U = units
    T = units.T

    def slide(x, y):
        return 1 + np.sin(np.pi * x / L), 0

    return Flow(
        meshes={"only": channel_mesh(2, units)},
        **units.fluid(reynolds=15),
        walls=["bottom", "top"],
        periodic=[("left", "right")],
        span=Span(length=1.5 * L, planes=4, segments=2),
        flow_rate=0.9 * U * L,
        force=lambda x, y: (U / T * y / L, 0),
        actuators=[Actuator(boundary="bottom", profile=slide, limit=0.3 * U)],
        probes=L * np.array([(0.7, 0.3, 0.4), (1.2, 0.6, 1.1)]),
        observation="velocity",
        action_interval=0.1 * T,
    )


def heated_channel(units):
    """A buoyant channel that a pulsing pressure drives, with heaters, a cold jet and measures."""
    L, U = units
    T = units.T

    def slot(x, y):
        return np.maximum(0, 1 - (2 * x / L - 2) ** 2)

    def blob(x, y):
        return np.exp(-((x / L - 2) ** 2) - y / L)

    pulse = Disturbance(
        boundary="left",
        acts_on="pressure",
        profile=lambda x, y: 1 + y / L,
        signal=lambda time, rng: 0.3 * U**2 * np.sin(4 * time / T),
    )
    return Flow(
        meshes={"only": channel_mesh(4, units)},
        **units.fluid(reynolds=15),
        walls=["bottom", "top"],
        outlets={"left": 2.5 * U**2, "right": 0.4 * U**2},
        heat=Heat(
            prandtl=0.7,
            temperatures={"left": lambda x, y: 3 * y / L, "top": 3.0},
            fluxes={"bottom": lambda x, y: (1 + x / L) / L},
            buoyancy=(0.02 * U / T, 0.1 * U / T),
        ),
        actuators=[
            Actuator(boundary="bottom", profile=slot, limit=0.3 * U, lag=0.1 * T, temperature=-1.0),
            Actuator(
                boundary="right", acts_on="pressure", profile=lambda x, y: 1, limit=0.2 * U**2
            ),
            Actuator(boundary="top", acts_on="temperature", profile=slot, limit=2, lag=0.2 * T),
            Actuator(boundary=None, acts_on="temperature", profile=blob, limit=3 / T),
        ],
        disturbances=[pulse],
        measures={
            "tap": Measure("pressure", at=(1.3 * L, 0.4 * L)),
            "outflow": Measure("u", over="right"),
            "swirl": Measure("vorticity", over=lambda x, y: y < 0.5 * L, target=-2 / T),
            "wake": Measure("velocity", over="right", target=lambda x, y: (U * y / L, 0)),
            "mixing": Measure("temperature", over=lambda x, y: x > 2 * L, target=1.5),
        },
        cost={
            "tap": U**-2,
            "outflow": 1 / U,
            "swirl": T**2,
            "wake": U**-2,
            "mixing": 1,
            "nusselt": 1,
        },
        probes=L * np.array([(0.7, 0.3), (3.1, 0.6)]),
        observation=["tap", "outflow", "swirl", "wake", "mixing", "temperature", "control"],
        action_interval=0.1 * T,
    )


def units_of_values(units, control=1.0):
    """The unit of each entry of `info`, each kind of sensor and each field that has one."""
    L, U = units
    T = units.T
    speeds = ["u", "v", "w", "u'", "v'", "velocity", "shear", "body_velocity"]
    rates = ["vorticity", "vorticity-x", "vorticity-y", "vorticity-z"]
    return {
        **dict.fromkeys(speeds, U),
        **dict.fromkeys(rates, 1 / T),
        "p": U**2,
        "pressure": U**2,
        "time": T,
        "displacement": L,
        "energy": U**2 * L**2,
        "dissipation": U**3 / L,
        "control": control,
    }


def observation_units(env, unit_by_name):
    """[entry] the unit of each entry of an observation."""
    entries = []
    for name in env.unwrapped.observation_names:
        kind, _, number = name.rpartition("_")
        unit = unit_by_name.get(kind if number.isdigit() else name, 1)
        entries.append(unit[int(number)] if np.ndim(unit) else unit)
    return np.array(entries)


def made(flow, id, num_envs=None, **keywords):
    """An environment or a batch of a flow, under an id that does not stay registered."""
    hydroenv.register(id, flow)
    try:
        keywords = {"spin_up": False} | keywords
        return gym.make_vec(id, num_envs, **keywords) if num_envs else gym.make(id, **keywords)
    finally:
        del gym.registry[id]


def assert_round_off(ours, twins, share=ROUND_OFF, name=""):
    assert_allclose(ours, twins, rtol=0, atol=share * np.abs(twins).max(), err_msg=name)


def assert_twins(ours, twin, units, unit_by_name, cost_unit=1.0):
    """Run both environments, and compare all that they give, with the gradient of the reward."""
    actions = random_actions(twin, 3)
    run = episode(ours, actions, perturbation=0.1 * units.U)
    twins_run = episode(twin, actions, perturbation=0.1)

    observations = run.pop("obs") / observation_units(ours, unit_by_name)
    assert_allclose(observations, twins_run.pop("obs"), rtol=1e-6, atol=1e-9)  # They are float32.
    for name in ("substeps", "solver_failed", "truncated"):
        assert_equal(run.pop(name), twins_run[name])
    unit_by_name = unit_by_name | {"cost": cost_unit, "reward": cost_unit}
    for name, values in run.items():
        if not name.startswith(("_", "mean__")):
            unit = unit_by_name.get(name.removeprefix("mean_"), 1)
            assert_round_off(values / unit, twins_run[name], name=name)
    for name, mean in ours.unwrapped.baseline.items():
        expected = twin.unwrapped.baseline[name]
        assert_allclose(mean / unit_by_name.get(name, 1), expected, rtol=ROUND_OFF, atol=1e-11)

    total, gradient = ours.unwrapped.gradient(actions)
    twins_total, twins_gradient = twin.unwrapped.gradient(actions)
    assert np.abs(twins_gradient).min() > 0
    assert_round_off(total / cost_unit, twins_total)
    assert_round_off(gradient / cost_unit, twins_gradient)
