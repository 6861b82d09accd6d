"""A steady flow and its sensors, without the spin-up that an environment's reward needs."""

import numpy as np

from hydroenv import Flow
from hydroenv.analysis.model import LinearModel
from hydroenv.fem.physics import Physics
from hydroenv.fem.sampling import Points, in_fluid
from hydroenv.measures.quantity import Site
from hydroenv.measures.registry import QUANTITIES
from hydroenv.simulation.batch import Batch
from hydroenv.spec.meshing import chosen_mesh
from hydroenv.starts.steady import steady_flow, with_reaction


class Steady:
    def __init__(self, flow: Flow, mesh: object, reynolds: float | None = None) -> None:
        self.physics = Physics.of(flow, chosen_mesh(flow, mesh), reynolds)
        self.fields = with_reaction(self.physics, steady_flow(self.physics))
        self.velocity = self.fields["velocity"]
        self._site = Site(flow, self.physics, lambda: self.velocity)
        self._flow = flow
        self._keywords = {"mesh": mesh, "reynolds": reynolds}

    def linear_model(self, wavenumber: float = 0) -> LinearModel:
        batch = Batch.of(self._flow, self._keywords, shape=())
        return LinearModel("unregistered", batch, wavenumber=wavenumber)

    def forces(self) -> tuple[np.ndarray, np.ndarray]:
        """Each body's drag and lift."""
        return self.measure("drag"), self.measure("lift")

    def measure(self, quantity: str) -> np.ndarray:
        return QUANTITIES[quantity](self._site).rows() @ self.fields.values

    def at(self, x: np.ndarray | float, y: np.ndarray | float) -> Points:
        return in_fluid(self.physics.mesh, np.column_stack(np.broadcast_arrays(x, y)), "point")
