"""The runs that measure convection's accuracy and its work on one mesh.

The rolls can lie anywhere along the layer, and their error depends on where they lie among the
cells. So each run is a batch, with one pair of rolls and with two, each at eight positions.
"""

from functools import cache, cached_property
from typing import Any

import numpy as np

from hydroenv.control.laws import Controller
from hydroenv.envs.base import batch_of
from hydroenv.envs.vector import FlowVectorEnv
from hydroenv.flows.convection import rayleigh_benard
from hydroenv.runtime.errors import SolverError
from hydroenv.stepping.state import State
from meshes.cases import Case
from meshes.trial import RANDOM_STEPS, Figures, MeshChoice

_POSITIONS = 8
_SETTLED_STEPS = 15  # At the end of a run without control.


class ConvectionTrial:
    """Convection on one mesh. Each public method makes a run, and returns its figures.

    Args:
        spin_up: Whether the starts are spun up on this mesh, or interpolated from `medium`.
    """

    def __init__(self, case: Case, mesh: MeshChoice, spin_up: bool = False) -> None:
        self._case = case
        self._mesh = mesh
        self._starts = _developed_states(mesh if spin_up else "medium")

    def uncontrolled(self) -> Figures:
        """Measure the steady rolls."""
        infos = self._settled_infos
        nusselt = _means(infos, "nusselt")
        at_plates = np.abs(_means(infos, "wall_nusselt"))
        one_pair, two_pairs = np.split(nusselt, 2)
        return {
            "cells": len(batch_of(self._env).physics.mesh.cells),
            "substeps": np.mean([info["substeps"] for info in infos]),
            "lowest Nusselt number of one pair": one_pair.min(),
            "highest Nusselt number of one pair": one_pair.max(),
            "lowest Nusselt number of two pairs": two_pairs.min(),
            "highest Nusselt number of two pairs": two_pairs.max(),
            "plates' imbalance": np.abs(at_plates / nusselt[:, None] - 1).max(),
        }

    def violent(self) -> Figures:
        """Apply full-scale actions: random ones, and then alternating ones."""
        shape = self._env.action_space.shape
        random_actions = np.random.default_rng(0).uniform(-1, 1, (RANDOM_STEPS, *shape))
        alternating_actions = (-1) ** np.indices((4, *shape)).sum(axis=0)
        actions = iter([*random_actions, *alternating_actions])
        infos = self._run(lambda observations: next(actions), RANDOM_STEPS + 4)
        substeps = np.array([info["substeps"] for info in infos[:RANDOM_STEPS]])
        return {"random substeps": substeps.mean(), "batch substeps": substeps.max(axis=1).mean()}

    def controlled(self) -> Figures:
        """Measure what the classical controller saves in the last half of its run, in per cent."""
        controller = self._case.record.classical["easy"].make(self._env)
        infos = self._run(controller, self._case.controlled_steps)
        with_control = _means(infos[len(infos) // 2 :], "nusselt").mean()
        without_control = _means(self._settled_infos, "nusselt").mean()
        return {"saving": 100 * (1 - with_control / without_control)}

    @cached_property
    def _env(self) -> FlowVectorEnv:
        # Convection's base flow is zero, with a spin-up or without one.
        return FlowVectorEnv(
            rayleigh_benard,
            len(self._starts),
            max_episode_steps=-1,
            mesh=self._mesh,
            precision="single",
            spin_up=False,
            quantities=["wall_nusselt"],
            **self._case.record.classical["easy"].keywords,
        )

    @cached_property
    def _settled_infos(self) -> list[dict[str, Any]]:
        no_action = np.zeros(self._env.action_space.shape)
        infos = self._run(lambda observations: no_action, self._case.uncontrolled_steps)
        return infos[-_SETTLED_STEPS:]

    def _run(self, controller: Controller, steps: int) -> list[dict[str, Any]]:
        """Return the `info` of each step from the starts.

        Raises:
            SolverError: If a step fails.
        """
        observations, _ = self._env.reset(options={"start": self._starts})
        infos = []
        for _ in range(steps):
            observations, _, _, _, info = self._env.step(controller(observations))
            if info["solver_failed"].any():
                raise SolverError("A step ran out of substeps.")
            infos.append(info)
        return infos


def _means(infos: list[dict[str, Any]], name: str) -> np.ndarray:
    """Return [environment, ...] a quantity's mean over some steps."""
    return np.mean([info["mean"][name] for info in infos], axis=0)


@cache
def _developed_states(mesh: MeshChoice) -> State:
    """Return states with one pair of rolls, and then as many with two pairs."""
    states = []
    for rolls in (1, 2):
        env = FlowVectorEnv(rayleigh_benard, _POSITIONS, mesh=mesh, rolls=rolls)
        env.reset(seed=0)
        states.append(env.get_state())
    return State.join(states)
