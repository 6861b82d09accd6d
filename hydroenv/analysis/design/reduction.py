"""A plant's stable rest, reduced to the least order that meets a tolerance."""

from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hydroenv.analysis.design.dense import Bilinear, Dense
from hydroenv.analysis.design.krylov import Krylov, Sample
from hydroenv.analysis.design.plant import Plant
from hydroenv.runtime.errors import SolverError
from hydroenv.runtime.progress import progress

# The frequencies are multiples of the Nyquist frequency. An action that is held for an interval has
# higher ones too, so the model must be right some way beyond it.
_FIRST_FREQUENCIES = np.array([1e-5, 3e-3, 0.03, 0.08, 0.2, 1, 10])
_GRID = np.concatenate(
    [np.geomspace(1e-5, 0.02, 40), np.linspace(0.02, 0.4, 150)[1:], np.geomspace(0.4, 10, 30)[1:]]
)
_SHARE_FOR_PROJECTION = 0.2  # Of the tolerance. The truncation may use the remainder.
_MAX_SIZE = 1000
_MAX_FREQUENCIES = 200


class Reduction(NamedTuple):
    """A plant's small model, whose first states are those of its undamped modes.

    Attributes:
        model: The small model.
        error: The greatest error of its frequency response, as a share of the response's peak.
        omegas: The angular frequencies at which the full equations were solved.
        untruncated: The larger and more accurate model from which the small one was cut.
    """

    model: Dense
    error: float
    omegas: np.ndarray
    untruncated: Dense


def reduced(plant: Plant, tolerance: float) -> Reduction:
    """Return the smallest balanced model whose error is within a tolerance.

    Raises:
        SolverError: If the projection does not converge.
    """
    search = _Search(plant)
    projected = search.converged(_SHARE_FOR_PROJECTION * tolerance)
    balanced = projected.balanced()

    # Between the frequencies that were solved, the projected model stands in for the full one.
    grid = plant.nyquist * _GRID
    omegas = np.append(search.omegas, grid)
    expected = np.concatenate([search.gains, projected.response(grid)])
    sizes = search.sizes_for(omegas, expected)

    def error_at(order: int) -> float:
        return float((_norms(balanced.truncated(order).response(omegas) - expected) / sizes).max())

    full_order = len(balanced.in_z.A)
    order = bisect_left(range(full_order), True, key=lambda order: error_at(order) <= tolerance)
    error = error_at(order)
    if error > tolerance:
        raise SolverError(f"Round-off keeps the reduced model's error at {error:.1e}.")
    return Reduction(
        model=plant.modal.in_parallel(balanced.truncated(order).in_continuous_time()),
        error=error,
        omegas=np.sort(search.omegas),
        untruncated=plant.modal.in_parallel(balanced.in_continuous_time()),
    )


class _Search:
    """The search for the frequencies that a Krylov space needs.

    The model is tried between each two frequencies that it holds. Where it misses the full
    response, the space takes that frequency in, and both halves of the gap are tried next.

    Attributes:
        omegas, gains: The frequencies solved so far, and the stable rest's gains at each.
    """

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._krylov = Krylov(plant)
        self.omegas: list[float] = []
        self.gains: list[np.ndarray] = []

    def converged(self, tolerance: float) -> Bilinear:
        """Return a stable model whose error is within a tolerance wherever it was tried."""
        first = (self._plant.nyquist * _FIRST_FREQUENCIES).tolist()
        gaps = list(pairwise(first))
        with progress("Reduced model", "frequencies") as bar:
            for omega in first:
                self._krylov.include(self._sample(omega))
                bar.update()
            while self._krylov.size <= _MAX_SIZE and len(self.omegas) <= _MAX_FREQUENCIES:
                solved = len(self.omegas)
                model = self._krylov.model()
                if gaps:
                    gaps = self._try_gaps(model, gaps, tolerance)
                else:
                    stable = model.made_stable()
                    omega, error = self._worst_frequency(model, stable)
                    if error <= tolerance:
                        return stable
                    self._krylov.include(self._sample(omega))
                bar.update(len(self.omegas) - solved)
        raise SolverError(
            f"The reduced model has not converged with {self._krylov.size} states, from "
            f"{len(self.omegas)} frequencies. Use a larger tolerance, or fewer inputs."
        )

    def sizes_for(self, omegas: np.ndarray, stable_gains: np.ndarray) -> np.ndarray:
        """Return [omega] the size of the response, against which an error is measured.

        It is the peak up to the Nyquist frequency: of the whole response, or of the stable rest if
        that is lower. Above that frequency, a greater gain takes the peak's place.
        """
        stable = _norms(stable_gains)
        whole = _norms(stable_gains + self._plant.modal.response(1j * omegas))
        is_in_band = omegas <= self._plant.nyquist
        peak = max(min(stable[is_in_band].max(), whole[is_in_band].max()), np.finfo(float).tiny)
        return np.where(is_in_band, peak, np.maximum(peak, stable))

    def _sample(self, omega: float) -> Sample:
        sample = Sample(self._plant, omega)
        self.omegas.append(omega)
        self.gains.append(sample.gains)
        return sample

    def _try_gaps(
        self, model: Bilinear, gaps: list[tuple[float, float]], tolerance: float
    ) -> list[tuple[float, float]]:
        """Try a model in the middle of each gap, and return the gaps that must be tried next."""
        middles = np.sqrt(np.prod(gaps, axis=1))
        next_gaps = []
        for (low, high), middle, gains in zip(gaps, middles, model.response(middles), strict=True):
            sample = self._sample(middle)
            size = self.sizes_for(np.array(self.omegas), np.array(self.gains))[-1]
            if _norms(gains - sample.gains) > tolerance * size:
                self._krylov.include(sample)
                next_gaps += [(low, middle), (middle, high)]
        return next_gaps

    def _worst_frequency(self, model: Bilinear, stable: Bilinear) -> tuple[float, float]:
        """Return where a model's stable form is least right, and its error there."""
        grid = self._plant.nyquist * _GRID
        omegas = np.append(self.omegas, grid)
        expected = np.concatenate([self.gains, model.response(grid)])
        errors = _norms(stable.response(omegas) - expected) / self.sizes_for(omegas, expected)
        return omegas[errors.argmax()], errors.max()


def _norms(gains: np.ndarray) -> np.ndarray:
    """Return the largest singular value of each matrix in `gains[..., output, input]`."""
    return np.linalg.norm(gains, 2, axis=(-2, -1))
