"""What an environment observes: sparse products with its fields, and a few numbers."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array, eye_array, hstack, vstack

from hydroenv.fem.fields import Layout
from hydroenv.fem.linear import LinearModel
from hydroenv.fem.probes import FIELDS, Components, Probe, Probes, components_of
from hydroenv.fem.readout import Readout
from hydroenv.fem.spring_coupling import MOTION
from hydroenv.measures.quantity import Site
from hydroenv.measures.registry import quantity_at
from hydroenv.runtime.arrays import Array
from hydroenv.runtime.errors import InputError
from hydroenv.stepping.adjoint import Sensitivity
from hydroenv.stepping.state import State
from hydroenv.tasks.windows import Windows

# The last is u and v, each less its mean over the sensor's probes.
PROBED = (*FIELDS, "fluctuation")
# Quantities that are rows on the fields.
_LINEAR: dict[str, tuple[str, ...]] = {"forces": ("drag", "lift")}
_LINEAR |= {name: (name,) for name in ("lift", "torque", "shear", "displacement", "body_velocity")}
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
        layout, self._actions = site.physics.layout, site.physics.num_actions
        owners = np.repeat(_NUMBERS, [self._actions, 1, 1])
        nowhere = np.full((1, layout.span.dimensions), np.nan)
        self.names: list[str] = []
        self._site, self._places, self._centred = site, list[np.ndarray](), list[slice]()
        on_fields, on_numbers, probed = [], [], Counter[str]()
        for name, probes in sensors:
            numbers = eye_array(len(owners), format="csr")[np.flatnonzero(owners == name)]
            if probes is not None:
                symbols, first = _components(name, layout), len(self.names)
                probe = Probes(layout, probes, "probe").of(symbols)
                self._places.append(probes.repeat(len(symbols), axis=0))
                count = range(probed[name], probed[name] + len(probes))
                self.names += [f"{symbol}_{i}" for i in count for symbol in symbols]
                probed[name] = count.stop
                if name == "fluctuation":
                    self._centred += [slice(first + k, len(self.names), 2) for k in range(2)]
            elif name in _LINEAR:
                parts = {each: _rows_of(site, each, name) for each in _LINEAR[name]}
                for each, rows in parts.items():
                    places = quantity_at(site, each).places
                    self._places += [nowhere] * rows.shape[0] if places is None else [places]
                    self.names += _each(each, rows.shape[0])
                probe = Probe.of_means(csr_array(vstack(list(parts.values()))), layout)
            else:
                probe = Probe(csr_array((0, layout.size)), csr_array((numbers.shape[0], 0)))
                self.names += _each(name, numbers.shape[0])
                self._places.append(site.segments.centres if name == "control" else nowhere)
            numbers.resize(probe.mix.shape[0], len(owners))
            on_fields.append(probe)
            on_numbers.append(numbers)
        rows, mixes = zip(*on_fields, strict=True)
        self._readout, self._mix = Readout(csr_array(vstack(rows))), csr_array(block_diag(mixes))
        self._on_numbers = csr_array(vstack(on_numbers))

    @cached_property
    def windows(self) -> Windows:
        kinds = [name.partition("_")[0] for name in self.names]
        places, entries = np.vstack(self._places), np.arange(len(kinds))
        if span := self._site.physics.span:  # A body's forces belong to it in every segment.
            is_long = np.isnan(places[:, 2]) & ~np.isnan(places[:, 0])
            entries = entries.repeat(np.where(is_long, span.segments, 1))
            places = places[entries]
            places[is_long[entries], 2] = np.tile(span.centres, is_long.sum())
        seen = Windows.of(self._site.segments, [kinds[i] for i in entries], places).entries
        return Windows(np.append(entries, -1)[seen], len(kinds))

    @property
    def matrices(self) -> tuple[csr_array, csr_array]:
        """The rows on each plane's values; and those that give the entries, before `less_means`,
        from their results, the controls, the time and the Reynolds number."""
        return self._readout.rows, csr_array(hstack([self._mix, self._on_numbers]))

    def read(self, state: State) -> np.ndarray:
        """[environment, entry] in double precision."""
        numbers = np.column_stack([getattr(state, name) for name in _NUMBERS])
        sampled = self._readout.linear(state.fields).reshape(len(state), -1)
        return self.less_means((self._mix @ sampled.T + self._on_numbers @ numbers.T).T)

    def pull_back(self, to_observations: np.ndarray) -> Sensitivity:
        """The adjoint of `read`."""
        rows, planes = self._readout.rows, self._site.physics.span.shape
        to_entries = self.less_means(to_observations.copy())
        to_fields = [rows.T @ own.reshape(rows.shape[0], *planes) for own in to_entries @ self._mix]
        return Sensitivity(np.array(to_fields), (to_entries @ self._on_numbers)[:, : self._actions])

    def linearized(self, model: LinearModel) -> tuple[csr_array, csr_array]:
        """The matrices that give the observation's departure from a linear model's x and input."""
        mix = csr_array(self.less_means(self._mix.T.toarray()).T) if self._centred else self._mix
        on_x, on_input = model.outputs(mix @ self._readout.rows)
        return on_x + self._on_numbers[:, : self._actions] @ model.control, on_input

    def less_means(self, entries: Array) -> Array:
        """In place."""
        for own in self._centred:
            entries[:, own] -= entries[:, own].cumsum(axis=1)[:, -1:] / entries[:, own].shape[1]
        return entries


def _components(name: str, layout: Layout) -> Components:
    if name == "fluctuation":
        return {f"{symbol}'": terms for symbol, terms in FIELDS["velocity"].items()}
    return components_of(name, layout)


def _rows_of(site: Site, quantity: str, sensor: str) -> csr_array:
    try:
        return quantity_at(site, quantity).rows()
    except InputError:
        lack = "has no body on a spring" if quantity in MOTION else "names no wall for it"
        raise InputError(f"This flow has no sensor {sensor!r}, as it {lack}.") from None


def _each(name: str, count: int) -> list[str]:
    return [name] if count == 1 else [f"{name}_{i}" for i in range(count)]
