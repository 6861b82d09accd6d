"""The built-in flows against the literature."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np

import hydroenv
from hydroenv.analysis.model import linear_model
from hydroenv.analysis.shedding import Shedding
from hydroenv.envs.single import FlowEnv
from hydroenv.flows.channel import channel_cylinder_jets
from hydroenv.flows.cylinder import cylinder_rotary
from hydroenv.flows.pinball import pinball
from hydroenv.flows.step import backward_step
from hydroenv.starts.oscillation import dominant_period
from meshes.build import SIZES, SOURCES
from meshes.gmsh_files import build
from meshes.stored import WINNERS, load
from meshes.wakes import PINBALL, build_wake
from verification.check import Check, Note
from verification.steady import Steady


def _uncontrolled(name: str, steps: int, keys: list[str], **keywords: object) -> np.ndarray:
    """[key, step] entries of `info` in a run without control."""
    env = gym.make(f"hydroenv/{name}-v0", max_episode_steps=-1, **keywords)
    env.reset(seed=0)
    infos = [env.step(np.zeros(env.action_space.shape))[4] for _ in range(steps)]
    return np.array([[info[key] for info in infos] for key in keys])


def open_cylinder(mesh: str) -> list[Check]:
    """Open cylinder, Re 100 (Taylor-Hood elements on 17,258 cells; no published value)"""
    (drag,), _ = Steady(cylinder_rotary(), mesh).forces()
    wake = Shedding.of(*_uncontrolled("CylinderRotary", 134, ["drag", "lift"], mesh=mesh), 0.25)
    return [
        Check("steady drag", drag, 1.286, 0.005),
        Check("mean drag", wake.mean, 1.488, 0.005),
        Check("lift amplitude", wake.amplitude, 0.3586, 0.015),
        Check("Strouhal number", wake.strouhal, 0.1791, 0.005),
    ]


def steady_channel(mesh: str) -> list[Check]:
    """Schaefer-Turek 2D-1, Re 20"""
    steady, strict = Steady(channel_cylinder_jets(), mesh, reynolds=20), mesh != "coarse"
    (drag,), (lift,) = steady.forces()
    front, back = steady.at(np.array([-0.5, 0.5]), 0).pressure() @ steady.fields["pressure"]
    return [
        Check("drag", drag, 5.57953523, 0.001 if strict else 0.005),
        Check("lift", lift, 0.01061895, 0.005 if strict else 0.025),
        Check("pressure drop", front - back, 2.938004, 0.002 if strict else 0.005),
    ]


def periodic_channel(mesh: str) -> list[Check]:
    """Schaefer-Turek 2D-2, Re 100 (FeatFlow, level 6)"""
    keywords = {"mesh": mesh, "action_interval": 0.05}
    drag, lift = _uncontrolled("ChannelCylinderJets", 400, ["drag", "lift"], **keywords)
    strict = mesh != "coarse"
    return [
        Check("maximum drag", drag.max(), 3.2274, 0.005 if strict else 0.015),
        Check("maximum lift", lift.max(), 0.9866, 0.02),
        Check(
            "Strouhal number",
            Shedding.of(drag, lift, 0.05).strouhal,
            0.30184,
            0.005,
        ),
    ]


def pulsed_channel(mesh: str) -> list[Check | Note]:
    """Schaefer-Turek 2D-3: the inflow is a `Disturbance`, times sin(pi t / 80) (John 2004)"""
    channel = channel_cylinder_jets()
    pulse = hydroenv.Disturbance(
        boundary="inlet",
        profile=channel.inflow["inlet"],
        signal=lambda time, rng: np.sin(np.pi * time / 80),
    )
    flow = replace(channel, inflow={"inlet": lambda x, y: (0, 0)}, disturbances=[pulse])
    sensors = ["forces", {"pressure": [(-0.5, 0), (0.5, 0)]}, "time"]
    env = FlowEnv(flow, mesh=mesh, spin_up=False, observation=sensors, action_interval=0.05)
    env.reset()
    drag, lift, front, back, time = np.transpose([env.step(0.0)[0] for _ in range(1600)])
    strict = mesh != "coarse"
    return [
        Check("maximum drag", drag.max(), 2.950922, 0.01),
        Check("its time", time[drag.argmax()], 39.3625, 0.01),
        Check("maximum lift", lift.max(), 0.47795, 0.03)
        if strict
        else Note("maximum lift", lift.max(), 0.47795),
        Check("its time", time[lift.argmax()], 56.93125, 0.01),
        Check("last pressure drop", front[-1] - back[-1], -0.1116, 0.01 if strict else 0.02),
    ]


def cavity_growth(mesh: str) -> list[Check]:
    """Open cavity, Re 7500 (Sipp and Lebedev 2007; Barbagallo et al. 2009)"""
    keywords = {"mesh": mesh, "start": "steady", "perturbation": 1e-10}
    time, energy, shear = _uncontrolled("Cavity", 900, ["time", "energy", "shear"], **keywords)
    # After the other modes have fallen behind, and before the growth slows.
    linear = (time > 11) & (np.maximum.accumulate(energy) < 1e-7)
    rate = np.polyfit(time[linear], np.log(energy[linear]), 1)[0] / 2
    swing = np.diff(shear[linear], 2) * np.exp(-rate * time[linear][2:])
    period = dominant_period(swing / swing.std(), 0.04)
    # The energy would not do: it creeps on as the oscillation speeds up the cavity's vortex.
    earlier, later = shear[-200:].reshape(2, -1).std(axis=1)
    late_rate = np.log(later / earlier) / 4
    return [
        Check("growth rate", rate, 0.889, 0.1),
        Check("angular frequency", 2 * np.pi / period, 10.899, 0.01),
        Check("growth rate of the shear at t = 32", late_rate, 0, 0.02, absolute=True),
    ]


def _eigenvalues(name: str, mesh: str, count: int) -> np.ndarray:
    return np.array([mode.eigenvalue for mode in linear_model(name, mesh=mesh).modes(count)])


def cylinder_eigenvalue(mesh: str) -> list[Check]:
    """Open cylinder, Re 100: the leading eigenvalue (17,258 cells; no published value)"""
    leading = _eigenvalues("CylinderRotary", mesh, 1)[0]
    return [
        Check("growth rate", leading.real, 0.1511, 0.002, absolute=True),
        Check("angular frequency", leading.imag, 0.8667, 0.002, absolute=True),
    ]


def cavity_eigenvalues(mesh: str) -> list[Check]:
    """Open cavity, Re 7500: the unstable eigenvalues (Barbagallo et al. 2009)"""
    found, strict, checks = _eigenvalues("Cavity", mesh, 4), mesh != "coarse", []
    for pair, theirs in enumerate(
        [0.889 + 10.899j, 0.727 + 13.8j, 0.461 + 7.881j, 0.032 + 16.726j], 1
    ):
        ours = found[np.abs(found - theirs).argmin()]
        checks += [
            Check(
                f"growth rate {pair}",
                ours.real,
                theirs.real,
                0.01 if strict else round(0.005 * abs(theirs), 3),
                absolute=True,
            ),
            Check(f"angular frequency {pair}", ours.imag, theirs.imag, 0.003 if strict else 0.005),
        ]
    return checks


def steady_pinball(mesh: str) -> list[Check]:
    """Pinball with its rear pair at x = 1.3995, steady, Re 30 (HydroGym 1.0's tests)"""
    rear = 1.3995
    with TemporaryDirectory() as folder:
        path = Path(folder) / "pinball.msh"
        if mesh == "coarse":
            centres = {"front": (0, 0), "top": (rear, 0.75), "bottom": (rear, -0.75)}
            build_wake(replace(PINBALL, cylinders=centres), load(WINNERS)["pinball"], path)
        else:
            build(SOURCES / "pinball.geo", SIZES["pinball"][mesh] | {"rear": rear}, path)
        drag, lift = Steady(pinball(), path).forces()
    published = {"drag": (drag, [1.451, 1.566, 1.566]), "lift": (lift, [0, 0.521, -0.521])}
    return [
        Check(f"{body} {force}", ours, theirs, 0.01, absolute=True)
        for force, values in published.items()
        for body, ours, theirs in zip(pinball().bodies, *values, strict=True)
    ]


def step_bubbles(mesh: str) -> list[Check]:
    """Backward-facing step, Re 600, in step heights (Boujo and Gallaire 2015)"""
    steady, x = Steady(backward_step(), mesh), np.linspace(1, 20, 1901)

    def reversals(y: float) -> np.ndarray:
        shear = steady.at(x, y).vorticity() @ steady.velocity.ravel()
        before = np.flatnonzero(np.diff(np.sign(shear)))
        return 2 * (x[before] - shear[before] * np.diff(x)[before] / np.diff(shear)[before])

    lower, upper = reversals(-0.5), reversals(0.5)
    return [
        Check("lower reattachment", lower[-1], 11.82, 0.02),
        Check("upper separation", upper[0], 9.34, 0.02),
        Check("upper reattachment", upper[-1], 20.59, 0.02),
    ]
