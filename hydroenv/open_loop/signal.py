"""An action that is a given function of time: a constant, a sinusoid or a wave."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any, Self

import numpy as np

from hydroenv.control.laws import Controller
from hydroenv.envs.base import FlowBase, batch_of


@dataclass(frozen=True, kw_only=True)
class Signal:
    """An action signal that reads no sensor. The default is no control.

    Actuator i of N, in segment k of K along z, has the angle `theta = 2 pi (m i / N + n k / K)`,
    where `(m, n)` is `waves`. With `phase = 2 pi frequency t`, its action is `amplitude` times its
    weight, times `cos(theta - phase)` if the signal travels, or else `cos(theta) cos(phase)`.

    Attributes:
        amplitude: The largest action, from 0 to 1.
        frequency: The cycles in unit time. It is 0 for a constant. It is negative for a wave that
            travels towards the first actuator.
        weights: A factor from -1 to 1 for each actuator. If it is empty, every factor is 1.
        waves: The numbers of wavelengths along the list of actuators, and along z.
        travels: Whether a wave travels, or stands.
    """

    amplitude: float = 0.0
    frequency: float = 0.0
    weights: tuple[float, ...] = ()
    waves: tuple[int, int] = (0, 0)
    travels: bool = False

    @property
    def title(self) -> str:
        """A short description, with the signal's numbers."""
        if not self.amplitude:
            return "no control"
        if any(self.waves):
            return self._wave_title()
        peaks = [f"{self.amplitude * weight + 0.0:.3g}" for weight in self.weights or (1,)]
        peak = peaks[0] if len(peaks) == 1 else f"[{', '.join(peaks)}]"
        if not self.frequency:
            return f"constant {peak}"
        return f"sinusoid, amplitude {peak}, frequency {self.frequency:.3g}"

    def controller(self, envs: FlowBase) -> Controller:
        """Return a batch's controller for one episode. It counts its own steps from the first."""
        batch = batch_of(envs)
        flow = batch.setup.flow
        steps = count()

        def act(observations: np.ndarray) -> np.ndarray:
            time = next(steps) * batch.setup.action_interval
            action = self.action(time, len(flow.actuators), flow.segments)
            return np.tile(action, (batch.size, 1))

        return act

    def action(self, time: float | np.ndarray, actuators: int, segments: int = 1) -> np.ndarray:
        """Return the action at a time. An array of times gives [time, entry]."""
        along_list = self.waves[0] * np.arange(actuators) / actuators
        along_z = self.waves[1] * np.arange(segments) / segments
        theta = 2 * np.pi * np.add.outer(along_z, along_list).ravel()
        phase = 2 * np.pi * self.frequency * np.asarray(time)[..., None]
        shape = np.cos(theta - phase) if self.travels else np.cos(theta) * np.cos(phase)
        weights = np.tile(self.weights, segments) if self.weights else 1
        return self.amplitude * weights * shape

    def to_json(self) -> dict[str, Any]:
        """Return the attributes as values that JSON can hold."""
        return asdict(self) | {"weights": list(self.weights), "waves": list(self.waves)}

    @classmethod
    def from_json(cls, entries: Mapping[str, Any]) -> Self:
        """Return the signal that `to_json` wrote."""
        tuples = {"weights": tuple(entries["weights"]), "waves": tuple(entries["waves"])}
        return cls(**{**entries, **tuples})

    def _wave_title(self) -> str:
        along_list, along_z = self.waves
        mode = f"({along_list}, {along_z})" if along_z else str(along_list)
        numbers = f"of mode {mode}, amplitude {self.amplitude:.3g}"
        if not self.frequency:
            return f"steady wave {numbers}"
        kind = "travelling" if self.travels else "standing"
        return f"{kind} wave {numbers}, frequency {self.frequency:.3g}"


NO_CONTROL = Signal()
