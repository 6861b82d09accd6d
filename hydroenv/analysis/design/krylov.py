"""The projection of a plant's stable rest onto its responses at some frequencies."""

import numpy as np

from hydroenv.analysis.design.dense import Bilinear, Dense
from hydroenv.analysis.design.plant import Plant

# A factorisation costs tens of solves, so it gives this many vectors, or one for each input.
_VECTORS_PER_FREQUENCY = 6
_NEGLIGIBLE_NEWS = 1e-9  # A unit vector with less than this outside the basis adds nothing.
_SHIFT_OVER_NYQUIST = 0.1  # About the frequency of the flow, for a typical action interval.


class Sample:
    """The response of a plant's stable rest at one angular frequency.

    Attributes:
        solve: The plant's `stable_solver` at that frequency.
        states: [entry of x, input] the response.
        gains: [output, input] the response of the outputs.
    """

    def __init__(self, plant: Plant, omega: float) -> None:
        self.solve = plant.stable_solver(complex(0, omega))
        self.states = self.solve(plant.B)
        self.gains = plant.C @ self.states + plant.D


class Krylov:
    """A rational Krylov space, and the model that a Galerkin projection onto it gives.

    With a real shift and T = (shift E - A)^-1 E, the response at s obeys (1 + (s - shift) T) x = b,
    where b is the response at the shift. This equation is projected, since it has no constraints
    left. The model is exact at each frequency whose response the space holds.
    """

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._shift = float(_SHIFT_OVER_NYQUIST * plant.nyquist)
        self._solve = plant.stable_solver(self._shift)
        # With these weights, a vector's length is close to its L2 norm. T does not read the
        # entries of weight 0, which are the pressures, so the basis leaves them out.
        weights = np.sqrt(abs(plant.E).max(axis=0).toarray())
        self._entries = np.flatnonzero(weights)
        self._weights = weights[self._entries, None]
        self._on_entries = plant.E[:, self._entries]

        self._at_shift = self._solve(plant.B)
        self._basis = np.zeros((len(self._entries), 0))  # Weighted and orthonormal.
        self._images = np.zeros((len(self._entries), 0))  # T times the basis, weighted.
        self._outputs = np.zeros((len(plant.D), 0))  # C T times the basis.
        self._projected = np.zeros((0, 0))  # T in the basis.
        self._extend(self._at_shift)

    @property
    def size(self) -> int:
        """The dimension of the space."""
        return self._basis.shape[1]

    def include(self, sample: Sample) -> None:
        """Add a frequency's response to the space, with its first derivatives by the frequency."""
        derivatives = [sample.states]
        while len(derivatives) < _VECTORS_PER_FREQUENCY // sample.states.shape[1]:
            derivatives.append(sample.solve(self._plant.E @ derivatives[-1]))
        vectors = np.hstack(derivatives)
        self._extend(np.hstack([vectors.real, vectors.imag]))

    def model(self) -> Bilinear:
        """Return the projected model. It may have unstable poles that hardly show in its output."""
        plant = self._plant
        in_z = Dense(
            A=2 * self._shift * self._projected - np.eye(self.size),
            B=self._basis.T @ self._weighted(self._at_shift),
            C=2 * self._shift * self._outputs,
            D=plant.C @ self._at_shift + plant.D,
        )
        return Bilinear(in_z, self._shift)

    def _weighted(self, states: np.ndarray) -> np.ndarray:
        return self._weights * states[self._entries]

    def _extend(self, states: np.ndarray) -> None:
        """Add the directions of some real vectors x that the basis lacks."""
        vectors = self._weighted(states)
        lengths = np.linalg.norm(vectors, axis=0)
        vectors = vectors[:, lengths > 0] / lengths[lengths > 0]
        # The second pass restores the orthogonality that the first loses to cancellation.
        for least_size in (_NEGLIGIBLE_NEWS, 0.5):
            vectors -= self._basis @ (self._basis.T @ vectors)
            directions, sizes, _ = np.linalg.svd(vectors, full_matrices=False)
            vectors = directions[:, sizes > least_size]

        images = self._solve(self._on_entries @ (vectors / self._weights))
        weighted_images = self._weighted(images)
        self._projected = np.block(
            [
                [self._projected, self._basis.T @ weighted_images],
                [vectors.T @ self._images, vectors.T @ weighted_images],
            ]
        )
        self._basis = np.hstack([self._basis, vectors])
        self._images = np.hstack([self._images, weighted_images])
        self._outputs = np.hstack([self._outputs, self._plant.C @ images])
