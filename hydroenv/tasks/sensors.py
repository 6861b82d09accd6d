"""What an environment observes: the rows of one sparse matrix, on its fields and a few numbers."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from hydroenv.fem.linear import LinearModel
from hydroenv.fem.readout import Readout
from hydroenv.fem.sampling import Points, in_fluid
from hydroenv.measures import QUANTITIES
from hydroenv.measures.quantity import Site
from hydroenv.runtime.errors import InputError
from hydroenv.stepping.adjoint import Sensitivity
from hydroenv.stepping.state import State

# The variable that each reads at its probes, the rows for that, and the symbols of its entries.
PROBED = {
    "velocity": ("velocity", Points.velocity, ("u", "v")),
    "pressure": ("pressure", Points.pressure, ("p",)),
    "vorticity": ("velocity", Points.vorticity, ("vorticity",)),
}
# Quantities that are rows on the fields.
_LINEAR = {"forces": ("drag", "lift"), "torque": ("torque",), "shear": ("shear",)}
# Attributes of the state.
_NUMBERS = ("control", "time", "reynolds")
SENSOR_NAMES = (*_LINEAR, *PROBED, *_NUMBERS)


MAX_PROBES = 100_000


class Sensor(NamedTuple):
    name: str
    probes: np.ndarray | None = None


class Sensors:
    """Sensors joined into one flat observation.

    Attributes:
        names: One for each entry of the observation.
    """

    def __init__(self, site: Site, sensors: Sequence[Sensor]) -> None:
        layout, self._actuators = site.physics.layout, len(site.physics.controls)
        owners = np.repeat(_NUMBERS, [self._actuators, 1, 1])
        self.names: list[str] = []
        on_fields, on_numbers, probed = [], [], Counter[str]()
        for name, probes in sensors:
            numbers = eye_array(len(owners), format="csr")[np.flatnonzero(owners == name)]
            if probes is not None:
                variable, rows_of, symbols = PROBED[name]
                rows = layout.rows(**{variable: rows_of(in_fluid(layout.mesh, probes, "probe"))})
                count = range(probed[name], probed[name] + len(probes))
                self.names += [f"{symbol}_{i}" for i in count for symbol in symbols]
                probed[name] = count.stop
            elif name in _LINEAR:
                parts = {each: _rows_of(site, each, name) for each in _LINEAR[name]}
                rows = vstack(list(parts.values()))
                self.names += [n for each, part in parts.items() for n in _each(each, part)]
            else:
                rows = csr_array((numbers.shape[0], layout.size))
                self.names += _each(name, rows)
            numbers.resize(rows.shape[0], len(owners))
            on_fields.append(rows)
            on_numbers.append(numbers)
        self._readout = Readout(csr_array(vstack(on_fields)))
        self._on_numbers = csr_array(vstack(on_numbers))

    def read(self, state: State) -> np.ndarray:
        """[environment, entry] in double precision."""
        numbers = np.column_stack([getattr(state, name) for name in _NUMBERS])
        return self._readout.linear(state.fields) + (self._on_numbers @ numbers.T).T

    def pull_back(self, to_observations: np.ndarray) -> Sensitivity:
        """The adjoint of `read`."""
        to_control = (to_observations @ self._on_numbers)[:, : self._actuators]
        return Sensitivity(to_observations @ self._readout.rows, to_control)

    def linearized(self, model: LinearModel) -> tuple[csr_array, csr_array]:
        """The matrices that give the observation's departure from a linear model's x and input."""
        on_x, on_input = model.outputs(self._readout.rows)
        return on_x + self._on_numbers[:, : self._actuators] @ model.control, on_input


def _rows_of(site: Site, quantity: str, sensor: str) -> csr_array:
    try:
        return QUANTITIES[quantity](site).rows()
    except InputError:
        raise InputError(
            f"This flow has no sensor {sensor!r}, as it names no wall for it."
        ) from None


def _each(name: str, rows: csr_array) -> list[str]:
    return [name] if rows.shape[0] == 1 else [f"{name}_{i}" for i in range(rows.shape[0])]
