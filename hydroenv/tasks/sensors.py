"""An environment's observation: samples of its fields, and a few scalars of its state."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array, diags_array, eye_array, hstack, vstack

from hydroenv.fem.fields import Fields, Layout
from hydroenv.fem.linear import Linearization
from hydroenv.fem.probes import FIELDS, Components, Probe, Probes, components_of
from hydroenv.fem.readout import Readout
from hydroenv.fem.spring_coupling import MOTION
from hydroenv.measures.quantity import Site
from hydroenv.measures.registry import quantity_at
from hydroenv.runtime.arrays import Array, ordered_sum
from hydroenv.runtime.errors import InputError
from hydroenv.spec.scales import FIELD_DIMENSIONS, NUMBER, TIME, UNIT_SCALES, Dimension, unit_of
from hydroenv.stepping.adjoint import Sensitivity
from hydroenv.stepping.state import State
from hydroenv.tasks.windows import Windows

# Sensors that read a field at probes. "fluctuation" is u and v, each less its mean over the probes.
PROBED = (*FIELDS, "fluctuation")
# Sensors that read quantities which are linear in the fields, with the names of those quantities.
_QUANTITIES_OF_SENSOR = {
    "forces": ("drag", "lift"),
    "lift": ("lift",),
    "torque": ("torque",),
    "shear": ("shear",),
    "displacement": ("displacement",),
    "body_velocity": ("body_velocity",),
}
# Sensors that read the attribute of the same name from the `State`.
_STATE_SCALARS = ("control", "time", "reynolds")
SENSOR_NAMES = (*_QUANTITIES_OF_SENSOR, *PROBED, *_STATE_SCALARS)
MAX_PROBES = 100_000


class Sensor(NamedTuple):
    """A sensor's name, with its probes as [probe, axis] if it is one of `PROBED`."""

    name: str
    probes: np.ndarray | None = None


class _Block(NamedTuple):
    """The entries that one sensor adds to the observation.

    Attributes:
        names: The name of each entry.
        places: The position at which each entry is measured, as [entry, axis]. NaN if it has none.
        on_fields: The matrices that give the entries from the fields.
        dimension: The dimension of the entries, which those matrices give in scaled units.
        targets: [row] if the entries sum squared distances, the target of each row's samples.
    """

    names: list[str]
    places: np.ndarray
    on_fields: Probe
    dimension: Dimension
    targets: np.ndarray | None = None


class Sensors:
    """Several sensors, joined into one flat observation.

    The observation is mix @ (rows @ fields) + on_scalars @ scalars, followed by `subtract_means`.
    The scalars are the controls, the time and the Reynolds number. `Probe` describes rows and mix.
    For a measure with a target, the samples rows @ fields are first replaced by their squared
    distances from `targets`. The probes and the observation are in the user's units.

    Attributes:
        names: The name of each entry of the observation.
        units: The value of each entry that is 1 in scaled units. With scales, a control's is its
            limit.
        squared_samples: The indices of the samples that have a target.
        targets: The target of each of those samples.
    """

    def __init__(self, site: Site, sensors: Sequence[Sensor]) -> None:
        self._site = site
        self._num_actions = site.physics.num_actions
        self.names: list[str] = []
        self.units: list[float] = []
        self._places: list[np.ndarray] = []
        self._mean_free_slices: list[slice] = []

        on_fields = []
        on_scalars = []
        targets_by_row = []  # NaN for a row without a target.
        probes_so_far: Counter[str] = Counter()
        for name, probes in sensors:
            if probes is not None:
                block = _probed_block(site, name, probes, first_number=probes_so_far[name])
                probes_so_far[name] += len(probes)
                if name == "fluctuation":
                    start = len(self.names)
                    stop = start + len(block.names)
                    # The entries alternate between u and v.
                    self._mean_free_slices += [slice(start, stop, 2), slice(start + 1, stop, 2)]
            elif name in site.flow.measures:
                block = _measure_block(site, name)
            elif name in _QUANTITIES_OF_SENSOR:
                block = _quantity_block(site, name)
            else:
                block = _scalar_block(site, name)
            self.names += block.names
            self._places.append(block.places)
            unit = unit_of(block.dimension, site.physics.scales)
            if name == "control" and site.physics.scales != UNIT_SCALES:
                self.units += site.physics.limits.tolist()
            else:
                self.units += [unit] * len(block.names)
            on_fields.append(block.on_fields._replace(mix=unit * block.on_fields.mix))
            on_scalars.append(unit * _scalar_rows(name, len(block.names), self._num_actions))
            no_targets = np.full(block.on_fields.rows.shape[0], np.nan)
            targets_by_row.append(no_targets if block.targets is None else block.targets)

        _refuse_clashing_entries(site, sensors, self.names)
        targets = np.concatenate(targets_by_row).repeat(site.physics.span.count)
        self.squared_samples = np.flatnonzero(~np.isnan(targets))
        self.targets = targets[self.squared_samples]
        self._readout = Readout(csr_array(vstack([probe.rows for probe in on_fields])))
        self._mix = csr_array(block_diag([probe.mix for probe in on_fields]))
        self._on_scalars = csr_array(vstack(on_scalars))
        self._reads_scalars = self._on_scalars.nnz > 0

    @cached_property
    def windows(self) -> Windows:
        """The entries of the observation that each agent sees."""
        places = np.vstack(self._places)
        entries = np.arange(len(self.names))
        span = self._site.physics.span
        if span:
            # An entry with an x but no z, such as a body's force, is repeated in every segment.
            spans_all_z = np.isnan(places[:, 2]) & ~np.isnan(places[:, 0])
            entries = entries.repeat(np.where(spans_all_z, span.segments, 1))
            places = places[entries]
            places[spans_all_z[entries], 2] = np.tile(span.centres, spans_all_z.sum())
        kinds = [self.names[entry].partition("_")[0] for entry in entries]
        indices = Windows.of(self._site.segments, kinds, places).entries
        # Map the repeated entries back to the observation. The padding, -1, maps to itself.
        return Windows(np.append(entries, -1)[indices], len(self.names))

    @property
    def matrices(self) -> tuple[csr_array, csr_array]:
        """The two matrices that give the observation, before `subtract_means`.

        The first matrix samples each plane's values. The second gives the entries from those
        samples, followed by the controls, the time and the Reynolds number.
        """
        return self._readout.rows, csr_array(hstack([self._mix, self._on_scalars]))

    def read(self, state: State) -> np.ndarray:
        """Return the observations as [environment, entry], in double precision."""
        scalars = None
        if self._reads_scalars:
            scalars = np.column_stack([getattr(state, name) for name in _STATE_SCALARS])
        return self._entries(state.fields, scalars)

    def read_uncontrolled(self, fields: Fields) -> np.ndarray:
        """Return [entry] the observation of some fields at time 0, with every control at 0."""
        scalars = np.append(np.zeros(self._num_actions + 1), self._site.physics.reynolds)
        return self._entries([fields], scalars[None])[0]

    def pull_back(self, state: State, to_observations: np.ndarray) -> Sensitivity:
        """Apply the adjoint of `read` to sensitivities [environment, entry] to the observations."""
        rows = self._readout.rows
        samples_shape = (rows.shape[0], *self._site.physics.span.shape)
        to_entries = self.subtract_means(to_observations.copy())  # Removing means is self-adjoint.
        to_samples = to_entries @ self._mix
        if len(self.targets):
            to_samples *= self._slopes(list(state.fields))
        to_fields = [
            rows.T @ to_its_samples.reshape(samples_shape) for to_its_samples in to_samples
        ]
        to_scalars = to_entries @ self._on_scalars
        return Sensitivity(np.array(to_fields), to_scalars[:, : self._num_actions])

    def linearized(self, model: Linearization) -> tuple[csr_array, csr_array]:
        """Return the matrices C and D of a linear model's output equation.

        The observation's perturbation is C x + D a, for the model's state x and its input a.
        """
        mix = self._mix
        if self._mean_free_slices:
            mix = csr_array(self.subtract_means(mix.T.toarray()).T)
        (slopes,) = self._slopes([model.steady])
        on_x, on_input = model.outputs(csr_array(mix @ diags_array(slopes)) @ self._readout.rows)
        on_controls = self._on_scalars[:, : self._num_actions]
        return on_x + on_controls @ model.control, on_input

    def subtract_means(self, entries: Array) -> Array:
        """Subtract from each "fluctuation" component its mean over the sensor's probes.

        Args:
            entries: An array or a tensor [environment, entry]. It is changed in place and returned.
        """
        for component in self._mean_free_slices:
            values = entries[:, component]
            entries[:, component] -= ordered_sum(values) / values.shape[1]
        return entries

    def _entries(self, flows: list[Fields] | np.ndarray, scalars: np.ndarray | None) -> np.ndarray:
        """Return [flow, entry] the observations, with the [flow, scalar] scalars if any is read."""
        samples = self._readout.linear(flows).reshape(len(flows), -1)
        if len(self.targets):
            squared = self.squared_samples
            samples[:, squared] = np.square(samples[:, squared] - self.targets)
        entries = self._mix @ samples.T
        if scalars is not None:
            entries += self._on_scalars @ scalars.T
        return self.subtract_means(entries.T)

    def _slopes(self, flows: list[Fields]) -> np.ndarray:
        """Return [flow, sample] the derivative by each sample of what `read` puts in its place."""
        samples = self._readout.linear(flows).reshape(len(flows), -1)
        slopes = np.ones(samples.shape)
        slopes[:, self.squared_samples] = 2 * (samples[:, self.squared_samples] - self.targets)
        return slopes


def _probed_block(site: Site, sensor: str, probes: np.ndarray, first_number: int) -> _Block:
    """Return the entries of a sensor at probes: all components of one probe after another.

    Args:
        first_number: The number that the first probe has in the entries' names.
    """
    layout = site.physics.layout
    probes = probes / layout.scales.length
    components = _components(sensor, layout)
    on_fields = Probes(layout, probes, "probe").of(components)
    names = []
    for number in range(first_number, first_number + len(probes)):
        names += [f"{symbol}_{number}" for symbol in components]
    dimension = FIELD_DIMENSIONS["velocity" if sensor == "fluctuation" else sensor]
    return _Block(names, probes.repeat(len(components), axis=0), on_fields, dimension)


def _quantity_block(site: Site, sensor: str) -> _Block:
    """Return the entries of a sensor that reads linear quantities, as means over any span."""
    names = []
    places = []
    all_rows = []
    for quantity in _QUANTITIES_OF_SENSOR[sensor]:
        rows = _rows_of(site, quantity, sensor)
        all_rows.append(rows)
        names += _entry_names(quantity, rows.shape[0])
        measured = quantity_at(site, quantity)
        positions = measured.places
        places.append(_nowhere(site, rows.shape[0]) if positions is None else positions)
    on_fields = Probe.of_means(csr_array(vstack(all_rows)), site.physics.layout)
    return _Block(names, np.vstack(places), on_fields, measured.dimension)


def _measure_block(site: Site, name: str) -> _Block:
    """Return the entries of one of the flow's measures, as means over any span."""
    layout = site.physics.layout
    quantity = quantity_at(site, name)
    names = _measure_entries(site, name)
    places = _nowhere(site, len(names)) if quantity.places is None else quantity.places
    misfit = site.plane.measure_forms[name].misfit
    if misfit is None:
        return _Block(names, places, Probe.of_means(quantity.rows(), layout), quantity.dimension)
    means = Probe.of_means(misfit.rows, layout)
    sum_of_means = means._replace(mix=csr_array(means.mix.sum(axis=0)[None]))
    return _Block(names, places, sum_of_means, quantity.dimension, misfit.targets)


def _measure_entries(site: Site, name: str) -> list[str]:
    """Return the names of a measure's entries: its own, or for a vector one for each component."""
    if not site.flow.measures[name].is_vector:
        return [name]
    return [f"{name}_{symbol}" for symbol in site.plane.measure_forms[name].symbols]


def _refuse_clashing_entries(site: Site, sensors: Sequence[Sensor], names: list[str]) -> None:
    """Raise an `InputError` if a measure's entry has the name of another of the observation."""
    for sensor in sensors:
        if sensor.name not in site.flow.measures:
            continue
        for entry in _measure_entries(site, sensor.name):
            if names.count(entry) > 1:
                raise InputError(
                    f"Two entries of the observation would be named {entry!r}: rename the measure "
                    f"{sensor.name!r}, and list it once."
                )


def _scalar_block(site: Site, sensor: str) -> _Block:
    """Return the entries of a sensor that reads the controls, the time or the Reynolds number."""
    if sensor == "control":
        num_entries = site.physics.num_actions
        places = site.segments.centres
    else:
        num_entries = 1
        places = _nowhere(site, num_entries)
    no_rows = csr_array((0, site.physics.layout.size))
    on_fields = Probe(no_rows, mix=csr_array((num_entries, 0)))
    dimension = TIME if sensor == "time" else NUMBER
    return _Block(_entry_names(sensor, num_entries), places, on_fields, dimension)


def _scalar_rows(sensor: str, num_entries: int, num_actions: int) -> csr_array:
    """Return the matrix [entry, scalar] that picks a sensor's entries from the state's scalars.

    The matrix is zero for a sensor that reads the fields.
    """
    sensor_of_scalar = np.repeat(_STATE_SCALARS, [num_actions, 1, 1])
    num_scalars = len(sensor_of_scalar)
    rows = eye_array(num_scalars, format="csr")[np.flatnonzero(sensor_of_scalar == sensor)]
    rows.resize(num_entries, num_scalars)
    return rows


def _nowhere(site: Site, num_entries: int) -> np.ndarray:
    """Return the places [entry, axis] of entries that are not measured at any one position."""
    return np.full((num_entries, site.physics.layout.span.dimensions), np.nan)


def _components(sensor: str, layout: Layout) -> Components:
    if sensor == "fluctuation":
        return {f"{symbol}'": terms for symbol, terms in FIELDS["velocity"].items()}
    return components_of(sensor, layout)


def _rows_of(site: Site, quantity: str, sensor: str) -> csr_array:
    """Return the rows that give a quantity from the fields. An error names the sensor instead."""
    try:
        return quantity_at(site, quantity).rows()
    except InputError:
        reason = "has no body on a spring" if quantity in MOTION else "names no wall for it"
        raise InputError(f"This flow has no sensor {sensor!r}, as it {reason}.") from None


def _entry_names(name: str, count: int) -> list[str]:
    """Return the name alone for a single entry, and numbered names for several."""
    return [name] if count == 1 else [f"{name}_{i}" for i in range(count)]
