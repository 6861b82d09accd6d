"""A quantity of a span, built from the same quantity of one plane."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, kron

from hydroenv.fem.quadratics import Quadratic
from hydroenv.fem.readout import Series
from hydroenv.measures.history import History
from hydroenv.measures.quantity import Quantity, Site
from hydroenv.measures.segments import SpanSegments
from hydroenv.runtime.arrays import ordered_sum


class Spanned(Quantity):
    """A two-dimensional quantity, averaged over a span.

    The readings are averaged over the span's segments, and the quantity is evaluated on that mean.
    A quantity that also reads the inputs is instead evaluated in each segment, as if the segment
    were an environment of its own, and its values are averaged.
    """

    def __init__(self, site: Site, planar: Quantity) -> None:
        super().__init__(site)
        self._planar = planar
        self._num_segments = site.physics.segments
        self.columns = planar.columns
        self.dimension = planar.dimension
        self.is_vector = planar.is_vector
        self.responds = planar.responds
        self.worth_of_power = planar.worth_of_power
        self.allowance = planar.allowance
        self.needs_resolved_lags = planar.needs_resolved_lags
        if planar.places is not None:  # A mean over the span has no z.
            self.places = np.pad(planar.places, [(0, 0), (0, 1)], constant_values=np.nan)

    @property
    def history_name(self) -> str | None:
        return self._planar.history_name

    def rows(self) -> csr_array:
        return self._planar.rows()

    def quadratics(self) -> Sequence[Quadratic]:
        return self._planar.quadratics()

    def uncontrolled(self, history: History) -> np.ndarray | float:
        readings = self._planar.uncontrolled(history)
        return np.tile(readings, self._num_segments) if np.ndim(readings) else readings

    def value(self, series: Series) -> np.ndarray:
        if not self._planar.reads_inputs:
            return self._planar.value(self._with_mean_readings(series))
        values = self._planar.value(self._segments_as_environments(series))
        return self._mean_over_segments(self._segments_as_columns(values))

    def pull_back(
        self, series: Series, to_value: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | float]:
        segments = self._num_segments
        if not self._planar.reads_inputs:
            mean_series = self._with_mean_readings(series)
            to_segment, _ = self._planar.pull_back(mean_series, to_value / segments)
            segment_shape = (*series.time.shape, series.readings.shape[-1] // segments)
            return np.tile(np.broadcast_to(to_segment, segment_shape), segments), 0.0

        to_segment_values = (to_value / segments).repeat(segments, axis=1)
        by_segment = self._segments_as_environments(series)
        to_readings, to_inputs = self._planar.pull_back(by_segment, to_segment_values)
        to_controls, to_signals = np.split(to_inputs, [len(self.site.physics.controls)], axis=-1)
        # Each segment has controls of its own, but all segments share the signals.
        to_controls = self._segments_as_columns(to_controls)
        to_signals = segments * self._mean_over_segments(self._segments_as_columns(to_signals))
        to_inputs = np.concatenate([to_controls, to_signals], axis=-1)
        return self._segments_as_columns(np.asarray(to_readings)), to_inputs

    def parts(self, series: Series) -> np.ndarray:
        parts = self._planar.parts(self._segments_as_environments(series))
        return self._segments_as_columns(parts)

    def shares(self, windows: np.ndarray | csr_array) -> csr_array | None:
        """Return the plane's shares, spread evenly over each agent's window along z."""
        in_plane = self._planar.shares(self.site.plane.segments.seen)
        if in_plane is None:
            return None
        segments = self.site.segments
        assert isinstance(segments, SpanSegments)
        along_z = csr_array(segments.seen_along / segments.seen_along[0].sum())
        return kron(along_z, in_plane, format="csr")

    def _with_mean_readings(self, series: Series) -> Series:
        """Return a series with its readings averaged over the segments."""
        readings = self._mean_over_segments(series.readings)
        return Series(readings, series.inputs, series.time, series.weights)

    def _segments_as_environments(self, series: Series) -> Series:
        """Return a series in which each segment of each environment is an environment."""
        segments = self._num_segments
        steps, environments = series.time.shape

        def split(values: np.ndarray) -> np.ndarray:
            return values.reshape(steps, environments * segments, values.shape[-1] // segments)

        controls, signals = np.split(series.inputs, [self.site.physics.num_actions], axis=-1)
        return Series(
            readings=split(series.readings),
            inputs=np.concatenate([split(controls), signals.repeat(segments, axis=1)], axis=-1),
            time=series.time.repeat(segments, axis=1),
            weights=series.weights.repeat(segments, axis=1),
        )

    def _segments_as_columns(self, values: np.ndarray) -> np.ndarray:
        """Turn [step, environment * segment, column] into [step, environment, segment * column]."""
        segments = self._num_segments
        steps, rows, columns = values.shape
        return values.reshape(steps, rows // segments, segments * columns)

    def _mean_over_segments(self, values: np.ndarray) -> np.ndarray:
        """Return [step, environment, column] the mean of [step, environment, segment * column]."""
        segments = self._num_segments
        steps, environments, columns = values.shape
        by_segment = values.reshape(steps, environments, segments, columns // segments)
        return ordered_sum(by_segment.swapaxes(2, 3))[..., 0] / segments
