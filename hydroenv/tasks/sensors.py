"""What an environment observes: the rows of one sparse matrix, on its fields and a few numbers."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, vstack

from hydroenv.fem.fields import Layout
from hydroenv.fem.linear import LinearModel
from hydroenv.fem.mount import MOTION
from hydroenv.fem.readout import Readout
from hydroenv.fem.sampling import Points, in_fluid
from hydroenv.measures import QUANTITIES
from hydroenv.measures.quantity import Site
from hydroenv.runtime.checks import choice
from hydroenv.runtime.errors import InputError
from hydroenv.stepping.adjoint import Sensitivity
from hydroenv.stepping.state import State
from hydroenv.tasks.windows import Windows

# The variable that each reads at its probes, the rows for that, and the symbols of its entries.
PROBED = {
    "velocity": ("velocity", Points.velocity, ("u", "v")),
    "pressure": ("pressure", Points.pressure, ("p",)),
    "vorticity": ("velocity", Points.vorticity, ("vorticity",)),
    "temperature": ("temperature", Points.quadratic, ("T",)),
}
# Quantities that are rows on the fields.
_LINEAR: dict[str, tuple[str, ...]] = {"forces": ("drag", "lift")}
_LINEAR |= {name: (name,) for name in ("lift", "torque", "shear", "displacement", "body_velocity")}
# Attributes of the state.
_NUMBERS = ("control", "time", "reynolds")
SENSOR_NAMES = (*_LINEAR, *PROBED, *_NUMBERS)
MAX_PROBES = 100_000
_NOWHERE = np.full((1, 2), np.nan)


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
        self._site, self._places = site, list[np.ndarray]()
        on_fields, on_numbers, probed = [], [], Counter[str]()
        for name, probes in sensors:
            numbers = eye_array(len(owners), format="csr")[np.flatnonzero(owners == name)]
            if probes is not None:
                variable, rows_of, symbols = PROBED[check_field(name, layout)]
                self._places.append(probes.repeat(len(symbols), axis=0))
                rows = layout.rows(**{variable: rows_of(in_fluid(layout.mesh, probes, "probe"))})
                count = range(probed[name], probed[name] + len(probes))
                self.names += [f"{symbol}_{i}" for i in count for symbol in symbols]
                probed[name] = count.stop
            elif name in _LINEAR:
                parts = {each: _rows_of(site, each, name) for each in _LINEAR[name]}
                self._places += [_places(site, each, parts[each].shape[0]) for each in parts]
                rows = vstack(list(parts.values()))
                self.names += [n for each, part in parts.items() for n in _each(each, part)]
            else:
                rows = csr_array((numbers.shape[0], layout.size))
                self.names += _each(name, rows)
                self._places.append(site.segments.centres if name == "control" else _NOWHERE)
            numbers.resize(rows.shape[0], len(owners))
            on_fields.append(rows)
            on_numbers.append(numbers)
        self._readout = Readout(csr_array(vstack(on_fields)))
        self._on_numbers = csr_array(vstack(on_numbers))

    @cached_property
    def windows(self) -> Windows:
        kinds = [name.partition("_")[0] for name in self.names]
        return Windows.of(self._site.segments, kinds, np.vstack(self._places))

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


def fields_of(layout: Layout) -> list[str]:
    return [name for name, (variable, *_) in PROBED.items() if variable in layout.shapes]


def check_field(name: str, layout: Layout) -> str:
    if choice("field", name, PROBED) not in fields_of(layout):
        raise InputError(f"This flow has no {name}.")
    return name


def _places(site: Site, quantity: str, count: int) -> np.ndarray:
    places = QUANTITIES[quantity](site).places
    return _NOWHERE.repeat(count, axis=0) if places is None else places


def _rows_of(site: Site, quantity: str, sensor: str) -> csr_array:
    try:
        return QUANTITIES[quantity](site).rows()
    except InputError:
        lack = "has no body on a spring" if quantity in MOTION else "names no wall for it"
        raise InputError(f"This flow has no sensor {sensor!r}, as it {lack}.") from None


def _each(name: str, rows: csr_array) -> list[str]:
    return [name] if rows.shape[0] == 1 else [f"{name}_{i}" for i in range(rows.shape[0])]
