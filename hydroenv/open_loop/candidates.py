"""The signals that the search tries, with the most promising first.

The search takes as many from the front of each sequence as its budget allows.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import merge
from itertools import count, cycle, product

import numpy as np

from hydroenv.open_loop.signal import Signal
from hydroenv.spec.flow import Flow

# In cycles per action. At 0.5, a signal would only flip its sign at every step.
_HIGHEST_FREQUENCY = 0.4
_HIGHEST_WAVE_FREQUENCY = 0.2
# Forcing locks a flow's oscillation on, or detunes it, within these multiples of its frequency.
_NEAR_FLOW_FREQUENCY = (0.6, 3.5)
# With more actuators than this, there are too many combinations of signs to try.
_FEW_ACTUATORS = 4
_MOST_WAVELENGTHS = 4
# The multiples of this pair, modulo 1, fill the unit square evenly however many are taken. The
# numbers are 1 / p and 1 / p^2, where p^3 = p + 1.
_EVEN_STEPS = (0.7548776662, 0.5698402910)
# Amplitudes as shares of the useful size. Those above 1 become 1, as the limit is often the best.
_SHARES_OF_SIZE = (0.25, 1.3)


@dataclass(frozen=True, kw_only=True)
class Candidates:
    """The constants, sinusoids and waves that suit one flow.

    Attributes:
        interval: The simulated time of an action.
        trial_steps: The actions in a trial, which limit how slow a signal can be.
        flow_frequency: The dominant frequency of the uncontrolled flow, or None if it has none.
    """

    flow: Flow
    interval: float
    trial_steps: int
    flow_frequency: float | None

    def survey(self, size: float) -> Iterator[Signal]:
        """Yield signals of every kind in turn, without end, with amplitudes of up to `size`."""
        families = [
            self._constants(),
            self._sinusoids(),
            self._waves(travels=True),
            self._waves(travels=False),
        ]
        actuators = len(self.flow.actuators)
        if actuators > _FEW_ACTUATORS:
            ranks = [3, 3, 1, 4]  # A row of actuators is made for waves.
        elif actuators > 1:
            ranks = [1, 2, 6, 12]  # The constants have many directions to cover.
        else:
            ranks = [2, 1, 3, 6]
        for signal in by_priority(families, ranks):
            yield _rounded(replace(signal, amplitude=size * signal.amplitude))

    def neighbours(self, signal: Signal, step: float) -> Iterator[Signal]:
        """Yield signals that differ a little from one, and much if `step` is 1."""
        amplitudes = [min(signal.amplitude * 1.7**step, 1), signal.amplitude / 1.7**step]
        # A slow signal is far from any resonance, so its frequency matters less.
        is_slow = abs(signal.frequency) * self.interval < 0.02
        ratio = (1.8 if is_slow else 1.2) ** step
        frequencies = [signal.frequency * ratio, signal.frequency / ratio]

        changed = [replace(signal, amplitude=amplitude) for amplitude in amplitudes]
        changed += [replace(signal, frequency=frequency) for frequency in frequencies]
        changed += [replace(signal, weights=weights) for weights in self._tilted(signal, step)]
        for amplitude, frequency in product(amplitudes, frequencies):
            changed.append(replace(signal, amplitude=amplitude, frequency=frequency))
        for neighbour in changed:
            if self._has_allowed_frequency(neighbour):
                yield _rounded(neighbour)

    def _constants(self) -> Iterator[Signal]:
        shapes = [Signal(weights=weights) for weights in self._directions()]
        shapes += [Signal(waves=mode) for mode in self._modes()[:3]]
        for share, shape in product([1, 0.35], shapes):
            yield replace(shape, amplitude=share)

    def _sinusoids(self) -> Iterator[Signal]:
        # The opposite direction gives the same sinusoid, half a period later.
        directions = [weights for weights in self._directions() if weights > _negated(weights)]
        whole_range = (self._lowest_frequency(travels=False), _HIGHEST_FREQUENCY / self.interval)
        near_range = whole_range
        if self.flow_frequency:
            low, high = np.clip(
                np.multiply(_NEAR_FLOW_FREQUENCY, self.flow_frequency), *whole_range
            )
            near_range = (low, high)
        ranges = cycle([near_range, near_range, whole_range])
        for index, weights in enumerate(cycle(directions), start=1):
            yield replace(_spread(index, next(ranges)), weights=weights)

    def _waves(self, travels: bool) -> Iterator[Signal]:
        """Yield waves of many frequencies. The longer a wave is, the more often it comes."""
        lowest = self._lowest_frequency(travels)
        highest = _HIGHEST_WAVE_FREQUENCY / self.interval

        def waves_of(mode: tuple[int, int]) -> Iterator[Signal]:
            signs = cycle([1, -1, -1, 1, -1, 1] if travels else [1])
            for index, sign in enumerate(signs, start=3):  # The first is slow and strong.
                signal = _spread(index, (lowest, highest))
                yield replace(
                    signal, frequency=sign * signal.frequency, waves=mode, travels=travels
                )

        return by_priority([waves_of(mode) for mode in self._modes()])

    def _directions(self) -> list[tuple[float, ...]]:
        """Return the weights for constants and sinusoids, each direction beside its opposite."""
        actuators = len(self.flow.actuators)
        if actuators <= _FEW_ACTUATORS:
            combinations = [signs for signs in product([1, 0, -1], repeat=actuators) if any(signs)]
            # Pairs come first: any two of them span what one actuator does alone.
            combinations.sort(key=lambda signs: abs(np.count_nonzero(signs) - 2))
        else:
            combinations = [(1,) * actuators]
            if not self.flow.homogeneous:  # Otherwise the waves cover all that is distinct.
                combinations += map(tuple, np.eye(actuators))
        directions = []
        for combination in combinations:
            weights = self._normalised(np.array(combination, dtype=float))
            if any(weights):
                directions += [weights, _negated(weights)]
        return list(dict.fromkeys(directions))

    def _modes(self) -> list[tuple[int, int]]:
        """Return the numbers of wavelengths along the actuators and along z, the longest first."""
        actuators = len(self.flow.actuators)
        most_along_list = min(actuators // 2, _MOST_WAVELENGTHS) if actuators > 2 else 0
        most_along_z = min(self.flow.segments // 2, _MOST_WAVELENGTHS)
        modes = product(range(most_along_list + 1), range(most_along_z + 1))
        return sorted(filter(any, modes), key=lambda mode: (np.hypot(*mode), mode[1]))

    def _tilted(self, signal: Signal, step: float) -> Iterator[tuple[float, ...]]:
        """Yield a signal's weights with one of them raised or lowered."""
        if len(signal.weights) < 2:
            return
        for unit, sign in product(np.eye(len(signal.weights)), [1, -1]):
            weights = self._normalised(signal.weights + 0.4 * step * sign * unit)
            if any(weights):
                yield weights

    def _normalised(self, weights: np.ndarray) -> tuple[float, ...]:
        """Return weights whose largest size is 1, without the mean that a balanced flow removes."""
        if self.flow.balanced:
            weights = weights - weights.mean()
        largest = np.abs(weights).max() or 1
        return tuple((np.round(weights / largest, 2) + 0.0).tolist())

    def _lowest_frequency(self, travels: bool) -> float:
        """Return the frequency below which a trial cannot tell a signal from a constant.

        The half of a trial that counts must hold a whole period. A travelling wave keeps its shape,
        so part of a period is enough for it.
        """
        periods_in_trial = 0.5 if travels else 2
        return periods_in_trial / (self.trial_steps * self.interval)

    def _has_allowed_frequency(self, signal: Signal) -> bool:
        lowest = self._lowest_frequency(signal.travels)
        highest = _HIGHEST_FREQUENCY / self.interval
        return not signal.frequency or 0.99 * lowest <= abs(signal.frequency) <= 1.01 * highest


def by_priority(
    sequences: Sequence[Iterable[Signal]], ranks: Sequence[int] | None = None
) -> Iterator[Signal]:
    """Merge sequences, so that one of rank r gives a signal in every r-th turn.

    Args:
        ranks: The rank of each sequence. By default, they are 1, 2, 3 and so on.
    """
    ranks = ranks or range(1, len(sequences) + 1)
    with_turns = [
        zip(count(rank, rank), sequence) for rank, sequence in zip(ranks, sequences, strict=True)
    ]
    return (signal for _, signal in merge(*with_turns, key=lambda entry: entry[0]))


def are_alike(first: Signal, second: Signal) -> bool:
    """Return whether two signals have one shape and about one frequency, whatever their sizes."""
    if first.waves != second.waves or first.travels != second.travels:
        return False
    largest_frequency = max(abs(first.frequency), abs(second.frequency))
    if abs(first.frequency - second.frequency) > 0.25 * largest_frequency:
        return False
    if not first.weights or not second.weights:
        return first.weights == second.weights
    norms = np.linalg.norm(first.weights) * np.linalg.norm(second.weights)
    return bool(np.dot(first.weights, second.weights) > 0.8 * norms)


def _spread(index: int, frequencies: tuple[float, float]) -> Signal:
    """Return a member of a sequence that covers the amplitudes and a range of frequencies evenly.

    Both have a logarithmic scale.
    """
    lows, highs = np.transpose([frequencies, _SHARES_OF_SIZE])
    frequency, share = lows * (highs / lows) ** (np.multiply(index, _EVEN_STEPS) % 1)
    return Signal(amplitude=min(float(share), 1.0), frequency=float(frequency))


def _negated(weights: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(0.0 - weight for weight in weights)


def _rounded(signal: Signal) -> Signal:
    """Return a signal with three significant digits, so that its title states it exactly."""
    amplitude = float(f"{signal.amplitude:.3g}")
    frequency = float(f"{signal.frequency:.3g}")
    return replace(signal, amplitude=amplitude, frequency=frequency)
