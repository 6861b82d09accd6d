"""What an environment observes."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from hydroenv.fem.problem import Problem
from hydroenv.fem.sampling import Points
from hydroenv.stepping.state import Fields, State

PROBE_SENSORS = ("velocity", "pressure", "vorticity")
SENSOR_NAMES = ("forces", "shear", *PROBE_SENSORS, "control")

_Reader = Callable[[State], np.ndarray]


class Sensors:
    """Sensors joined into one flat observation.

    Attributes:
        names: One for each entry of the observation.
    """

    def __init__(self, problem: Problem, sensors: Sequence[str], probes: Points | None) -> None:
        self.names: list[str] = []
        self._readers: list[_Reader] = []
        bodies = len(problem.bodies)
        for sensor in sensors:
            match sensor, probes:
                case "forces", _:
                    names = _numbered("drag", bodies) + _numbered("lift", bodies)
                    self._add(names, lambda state: state.readings[:, : 2 * bodies])
                case "shear", _:
                    self._add(["shear"], lambda state: state.readings[:, [2 * bodies]])
                case "control", _:
                    names = _numbered("control", len(problem.profiles))
                    self._add(names, lambda state: state.control)
                case "velocity", Points() as points:
                    self._add_probes(["u", "v"], points.velocity(), _velocity)
                case "pressure", Points() as points:
                    self._add_probes(["p"], points.pressure(), lambda fields: fields.pressure)
                case "vorticity", Points() as points:
                    self._add_probes(["vorticity"], points.vorticity(), _velocity)

    def read(self, state: State) -> np.ndarray:
        """[environment, entry] a new array."""
        values = np.hstack([reader(state) for reader in self._readers])
        return values.astype(np.float32, order="C")

    def _add(self, names: list[str], reader: _Reader) -> None:
        self.names += names
        self._readers.append(reader)

    def _add_probes(
        self, symbols: list[str], rows: csr_array, field: Callable[[Fields], np.ndarray]
    ) -> None:
        probes = range(rows.shape[0] // len(symbols))
        touched = np.unique(rows.indices)  # A few values, of fields that hold many.
        reader = partial(_sample, rows[:, touched], touched, field)
        self._add([f"{symbol}_{i}" for i in probes for symbol in symbols], reader)


def _numbered(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}_{i}" for i in range(count)]


def _velocity(fields: Fields) -> np.ndarray:
    return fields.velocity[0].ravel()


def _sample(
    rows: csr_array, touched: np.ndarray, field: Callable[[Fields], np.ndarray], state: State
) -> np.ndarray:
    return np.array([rows @ field(fields)[touched] for fields in state.fields])
