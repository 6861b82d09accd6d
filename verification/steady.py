"""A steady flow and its sensors, without the spin-up that an environment's reward needs."""

from pathlib import Path

import numpy as np

from hydroenv import Flow
from hydroenv.fem.operators import Operators
from hydroenv.fem.problem import Problem
from hydroenv.fem.sampling import Points
from hydroenv.starts.steady import steady_flow
from hydroenv.stepping.engines.compiled import CompiledEngine


class Steady:
    def __init__(self, flow: Flow, mesh: str | Path, reynolds: float | None = None) -> None:
        path = Path(flow.meshes.get(str(mesh), mesh))
        self.problem = Problem(flow, path, reynolds or flow.reynolds)
        self.fields = steady_flow(self.problem)
        self.velocity = self.fields.velocity[0]

    def forces(self) -> tuple[np.ndarray, np.ndarray]:
        """Each body's drag and lift, as the engine reads them in one step."""
        problem, u = self.problem, self.velocity
        engine = CompiledEngine(problem, Operators(problem), u, u, np.dtype(float), batch_size=1)
        (readings,) = engine.begin([self.fields], 0.01).advance(np.zeros((1, len(problem.limits))))
        drag, lift = readings[:-1].reshape(2, -1)
        return drag, lift

    def at(self, x: np.ndarray | float, y: np.ndarray | float) -> Points:
        return Points(self.problem.mesh, np.column_stack(np.broadcast_arrays(x, y))).require_fluid(
            "point"
        )
