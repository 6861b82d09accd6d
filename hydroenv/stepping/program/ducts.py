"""The part of a step that holds the profile at pressure inlets: see `fem/inlets.py`."""

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack
from scipy.sparse.linalg import splu

from hydroenv.fem.physics import Physics
from hydroenv.stepping.ipcs import BDF2
from hydroenv.stepping.program.factors import DROP_TOLERANCE
from hydroenv.stepping.program.operations import Operation
from hydroenv.stepping.program.slots import Slots

# A response is cut off further out than the factors are, because many responses add up.
_DROP_SHARE = 0.01


class DuctTerm:
    """The ducts' term in the momentum equation, which is implicit.

    The term is large and couples all nodes of an inlet, so it stays out of the factors. A step is
    first solved without it. The responses to a load on each of the inlets' values are computed once
    for each dt. The combination of them that satisfies the whole equation is then added.
    """

    def __init__(self, physics: Physics, slots: Slots) -> None:
        ducts = physics.ducts
        unknowns = slots.order["velocity"]
        self._slots = slots
        self._rows = np.flatnonzero(ducts.mass.diagonal()[unknowns])
        values = unknowns[self._rows]
        self._mass = ducts.mass[values][:, unknowns]
        self._diffusion = physics.viscosity * ducts.stiffness[values][:, unknowns]
        self._loads = ducts.loads[values][:, values].toarray()
        self._residual = slots.take(len(values))
        self._amplitudes = slots.take(len(values))

    def predict(self, u: range, acceleration: range) -> list[Operation]:
        """Return the operations that find du/dt - nu d2u/ds2 at the extrapolated velocity `u`."""
        return [*self._slots.sum(self._residual, {acceleration: self._mass, u: self._diffusion})]

    def solve(
        self, dt: float, correction: range, system: csr_array, onto_free: csr_array
    ) -> list[Operation]:
        """Return the operations that add the term's effect to the velocity's correction.

        Args:
            correction: The slots of the velocity's correction, solved without the term.
            system: The matrix with which the correction was solved.
            onto_free: The projection onto the directions that are not prescribed.
        """
        slots = self._slots
        responses = self._responses(system, onto_free)

        # The amplitudes are minus the term, at the correction that includes their own responses.
        residual_change = BDF2[0] / dt * self._mass + self._diffusion
        feedback = np.eye(len(self._rows)) + self._loads @ (residual_change @ responses).toarray()
        gain = csr_array(-np.linalg.solve(feedback, self._loads))
        amplitude_terms = {self._residual: gain, correction: gain @ residual_change}
        correction_terms = {correction: eye_array(len(correction)), self._amplitudes: responses}
        reached_rows = np.flatnonzero(np.diff(responses.indptr))
        return [
            *slots.sum(self._amplitudes, amplitude_terms, dt=dt),
            *slots.sum(correction, correction_terms, rows=reached_rows, dt=dt),
        ]

    def _responses(self, system: csr_array, onto_free: csr_array) -> csr_array:
        """Return [velocity slot, inlet's value] the response to a load of 1 on each value."""
        solve = splu(system.tocsc()).solve
        tolerance = _DROP_SHARE * DROP_TOLERANCE[self._slots.dtype.name]
        responses = []
        for row in self._rows:
            response = solve(onto_free[[row]].toarray().ravel())
            response[np.abs(response) < tolerance * np.abs(response).max()] = 0
            responses.append(csr_array(response[None]))
        return csr_array(vstack(responses).T)
