"""The attractor of an uncontrolled span: its base flow, its history, and some of its states.

A three-dimensional flow is seldom periodic, so its spin-up has a fixed number of windows. Each
window is cached by itself, and the next window starts from the cached values. An interrupted
spin-up therefore goes on where it stopped, and gives the same bits as an unbroken one.
"""

from functools import cached_property, partial
from itertools import islice

import numpy as np
from tqdm import tqdm

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.planes import SPANWISE
from hydroenv.measures.history import History, history_sample
from hydroenv.runtime.cache import cached_solution, digest
from hydroenv.runtime.progress import progress
from hydroenv.runtime.solutions import find_solution
from hydroenv.starts.attractor import Attractor, attractor_name
from hydroenv.starts.base_flow import base_flow_of
from hydroenv.starts.solenoidal import SpanProjection
from hydroenv.starts.spin_up import Guess, uncontrolled
from hydroenv.starts.steady import nearest_steady_flow
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Stepper

_VERSION = 1

_WINDOWS = 12  # Each window lasts the flow's settling time.
_TRANSIENT_WINDOWS = 4  # The first windows are left out of the solution.
_SAMPLES = 100  # In each window.

_PERTURBATION = 0.7  # It must trip a channel, whose laminar flow is stable.
_PERTURBATION_WITH_PATTERN = 0.05  # The pattern must survive it.
# In the transient windows, the variation along z is raised to this share of the amplitude of the
# two-dimensional flow.
_MIN_SPANWISE_AMPLITUDE = 0.3

# The shortest modes along z are dropped while they hold less than this share of the energy.
_DROPPED_ENERGY = 1e-5
_MAX_STATE_BYTES = 2_000_000  # For all stored states together. At least two are stored anyway.

_Window = dict[str, np.ndarray]
"""A window's base flow as "wind", its last "state" [value, plane], and its "history"."""


def volume_name(physics: Physics) -> str:
    """Return the name under which a span's attractor is cached or shipped."""
    return f"{attractor_name(physics)}-span-{_VERSION}"


def volume_solution(physics: Physics) -> dict[str, np.ndarray]:
    """Spin a span up, and return the solution from which a `Volume` is made."""
    windows = _spin_up_windows(physics)[_TRANSIENT_WINDOWS:]
    newest_states_first = np.array([window["state"] for window in windows[::-1]])
    return {
        "wind": np.mean([window["wind"] for window in windows], axis=0),
        "states": _compress_states(physics, newest_states_first),
        "history": np.vstack([window["history"] for window in windows]),
    }


class Volume:
    """An uncontrolled span in the long run. Its counterpart in two dimensions is `Attractor`.

    Attributes:
        base_flow: [node, 2] the mean velocity over time and along z.
        history: The uncontrolled history, from which baselines are computed.
        key: The digest that identifies the solutions which are derived from the states.
    """

    def __init__(self, physics: Physics) -> None:
        self.physics = physics
        name = volume_name(physics)
        solution = find_solution(name, partial(volume_solution, physics))
        self._states = solution["states"]  # [state, value, mode along z]
        self.key = digest(name, self._states)
        self.base_flow = solution["wind"].astype(float)
        self.history = History(solution["history"].astype(float), physics.settling_time / _SAMPLES)

    def load(self) -> None:
        """Do nothing, since the constructor has loaded all that `state_at` reads."""

    @cached_property
    def snapshot(self) -> Fields:
        """The fields at the end of the spin-up."""
        return self._fields_at(0)

    def state_at(self, phase: float, stepper: Stepper) -> State:
        """Return a stored state, shifted along z by whole planes. A phase in [0, 1) picks both."""
        return stepper.restart(self._fields_at(phase))

    def _fields_at(self, phase: float) -> Fields:
        span = self.physics.span
        state_index, shift = divmod(int(phase * len(self._states) * span.count), span.count)
        mode_count = self._states.shape[-1]
        shifted_modes = np.roll(span.modes[:mode_count], shift, axis=1)
        return _fields_from(self.physics, self._states[state_index] @ shifted_modes)


def _spin_up_windows(physics: Physics) -> list[_Window]:
    """Return all the windows of the spin-up, and compute those that are not yet cached."""
    windows: list[_Window] = []
    title = f"Spin-up of a span at Re {physics.reynolds:g}"
    with progress(title, "intervals", _WINDOWS * _SAMPLES) as bar:
        for number in range(_WINDOWS):
            previous = windows[-1] if windows else None
            if previous and number < _TRANSIENT_WINDOWS:
                previous = _amplify_spanwise_variation(physics, previous)
            name = f"{volume_name(physics)}-window-{number}"
            windows.append(cached_solution(name, partial(_window, physics, previous, bar)))

            intervals_done = len(windows) * _SAMPLES
            if bar.n < intervals_done:
                # The window came from the cache, so it must not count towards the bar's speed.
                bar.n = intervals_done
                bar.last_print_n = intervals_done
    return windows


def _window(physics: Physics, previous: _Window | None, bar: tqdm) -> _Window:
    """Run the window that follows `previous`, or the first window if that is None."""
    if previous:
        base_flow = previous["wind"]
        start = _fields_from(physics, previous["state"])
    else:
        base_flow, start = _perturbed_section(physics)
    spacing = physics.settling_time / _SAMPLES
    run = uncontrolled(physics, base_flow.astype(float), spacing, start, "single")

    mean_velocity = np.zeros(base_flow.shape)
    history = []
    for outcome in islice(run, _SAMPLES):
        (fields,) = outcome.state.fields
        mean_velocity += fields["velocity"].mean(axis=-1) / _SAMPLES
        history.append(history_sample(physics, outcome.series.readings[-1, 0]))
        bar.update()
    level = fields.values[: physics.layout.level_size]
    return {
        "wind": base_flow_of(physics, mean_velocity).astype(np.float32),
        "state": np.vstack([level, fields["pressure"]]).astype(np.float32),
        "history": np.array(history, np.float32),
    }


def _perturbed_section(physics: Physics) -> Guess:
    """Return the two-dimensional flow in every plane, with its pattern and a perturbation."""
    if physics.homogeneous or physics.patterns:
        section = nearest_steady_flow(physics.section)
        base_flow = base_flow_of(physics, section["velocity"])
    else:
        attractor = Attractor(physics.section)
        base_flow = attractor.base_flow
        section = attractor.snapshot
    start = physics.layout.extruded(section)

    projection = SpanProjection(physics)
    for pattern in physics.patterns:
        with_pattern = start.with_added(velocity=pattern[:, :2], **{SPANWISE: pattern[:, 2]})
        wall_velocity = np.broadcast_to(physics.walls_velocity(start), start["velocity"].shape)
        projected = projection.project_fields(with_pattern, wall_velocity)
        changes = {name: projected[name] - start[name] for name in projected}
        start = start.with_added(**changes)

    amplitude = _PERTURBATION_WITH_PATTERN if physics.patterns else _PERTURBATION
    perturbation = amplitude * projection.random_perturbation(np.random.default_rng(0))
    return Guess(base_flow, start.with_added(velocity=perturbation))


def _amplify_spanwise_variation(physics: Physics, window: _Window) -> _Window:
    """Return a window whose last state varies more along z, if that variation is still weak.

    An open flow carries the first perturbation away. What is left of it in a wake would take
    hundreds of periods to grow.
    """
    state = window["state"]
    velocity_rows = physics.layout.slices["velocity"]
    spanwise_mean = state.mean(axis=1, keepdims=True)
    planar_amplitude = np.linalg.norm(spanwise_mean[velocity_rows, 0] - window["wind"].ravel())
    spanwise_amplitude = np.linalg.norm(state[velocity_rows].std(axis=1))
    target_amplitude = _MIN_SPANWISE_AMPLITUDE * planar_amplitude
    if physics.is_closed or not 0 < spanwise_amplitude < target_amplitude:
        return window
    gain = target_amplitude / spanwise_amplitude
    return window | {"state": spanwise_mean + gain * (state - spanwise_mean)}


def _compress_states(physics: Physics, states: np.ndarray) -> np.ndarray:
    """Return [state, value, mode along z] for the first few of `states[state, value, plane]`."""
    coefficients = states @ physics.span.modes.T
    mode_energies = np.square(coefficients[:, : physics.layout.level_size]).sum(axis=(0, 1))
    # Entry k is the energy of mode k and all later modes. Mode 0 is the mean along z.
    tail_energies = mode_energies[::-1].cumsum()[::-1]
    mode_count = np.count_nonzero(tail_energies > _DROPPED_ENERGY * tail_energies[1])
    mode_count |= 1  # An odd count keeps each cosine together with its sine.
    truncated = coefficients[..., :mode_count].astype(np.float32)
    state_count = max(_MAX_STATE_BYTES // truncated[0].nbytes, 2)
    return _round_to_16_bits(truncated[:state_count])


def _round_to_16_bits(values: np.ndarray) -> np.ndarray:
    """Round the mantissas to 16 bits, or five digits, which makes the packed file a third smaller.

    The dropped modes cause a far greater error.
    """
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa * 2**16), exponent - 16)


def _fields_from(physics: Physics, state: np.ndarray) -> Fields:
    """Return the fields from `state[value, plane]`: one time level, and then the pressure."""
    level, pressure = np.split(state.astype(float), [physics.layout.level_size])
    return physics.layout.fields(pressure=pressure).with_history(level.ravel())
