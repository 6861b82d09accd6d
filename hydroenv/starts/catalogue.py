"""The starts that one flow offers at one Reynolds number."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.measures.history import History, history_readout, history_sample
from hydroenv.runtime.errors import SolverError, SolverWarning
from hydroenv.spec.inputs import Profile
from hydroenv.starts.attractor import Attractor, split_by_pattern
from hydroenv.starts.disturbed import DisturbedEpisodes
from hydroenv.starts.further_history import history_with, read_further
from hydroenv.starts.solenoidal import Projection, SpanProjection
from hydroenv.starts.steady import (
    nearest_steady_flow,
    nearest_steady_reynolds,
    steady_flow,
    with_reaction,
)
from hydroenv.starts.transfer import interpolated
from hydroenv.starts.volume import Volume
from hydroenv.stepping.state import NO_ATTRACTOR, State
from hydroenv.stepping.stepper import Stepper

SPUN_UP = ("developed", "attractor")  # Two names for one start.
START_NAMES = (*SPUN_UP, "steady", "rest")
_NEED_OF_START = (
    "The start 'steady' needs that flow, and is the default with spin_up=False. The start 'rest' "
    "does without it."
)

Start = str | State | Profile
"""One of `START_NAMES`, one environment's state, or a velocity as a function of the coordinates.

The function takes x and y, and in a span also z.
"""


class Starts:
    """The source of a flow's initial states, base flow and uncontrolled history.

    Each solution is loaded or computed only when it is first needed.

    Args:
        spin_up: Whether the uncontrolled flow is the attractor. Otherwise it is `reference`.
        labels: The label of each pattern's attractor. By default, the patterns are numbered.
        begins_steady: Whether "steady" is among the starts that episodes have by default.
    """

    def __init__(
        self,
        physics: Physics,
        spin_up: bool,
        labels: Sequence[int] = (),
        begins_steady: bool = False,
    ) -> None:
        self._physics = physics
        self._spin_up = spin_up
        self._needs_steady_reference = begins_steady and not spin_up
        self._labels = list(labels or range(1, len(physics.patterns) + 1)) or [NO_ATTRACTOR]

    def steady(self, need: str) -> Fields:
        """Return the steady flow, which is two-dimensional even for a span.

        Args:
            need: The sentences that tell why the steady flow is needed, and how to do without it.

        Raises:
            SolverError: If Newton's method does not reach the steady flow.
        """
        try:
            return self._steady
        except SolverError as error:
            raise SolverError(f"{error} {need}") from None

    @property
    def reference(self) -> Fields:
        """The flow from which a history measures its energy, in two dimensions.

        It is the steady flow, or else the last one that was found at a lower Reynolds number.
        """
        if self._needs_steady_reference:
            return self.steady(_NEED_OF_START)
        return self._nearest_steady

    @cached_property
    def energy_origin(self) -> np.ndarray:
        """[node, 2] the velocity from which the quantity "energy" is measured.

        It is the steady flow's. If Newton's method does not reach that flow, it is the `base_flow`.
        """
        try:
            return self._steady["velocity"]
        except SolverError as error:
            origin = self.base_flow
            name = "the uncontrolled mean flow" if self._spin_up else "the last steady flow found"
            warnings.warn(
                f"{error} Until then, the quantity 'energy' is measured from "
                f"{name if origin.any() else 'rest'}.",
                SolverWarning,
                stacklevel=2,
            )
            return origin

    @property
    def base_flow(self) -> np.ndarray:
        """[node, 2] the velocity about which the time stepping splits the convection."""
        return self._attractors[0].base_flow if self._spin_up else self.reference["velocity"]

    @property
    def typical(self) -> Fields:
        """The uncontrolled flow at one moment."""
        return self._attractors[0].snapshot if self._spin_up else self._extruded(self.reference)

    def history(self, further: Mapping[str, Readout]) -> History:
        """Return the uncontrolled flow's history, with the readings of some further readouts."""
        if self._spin_up:
            histories = [history_with(attractor, further) for attractor in self._attractors]
            return _join_with_equal_weights(histories)
        return self._steady_history(further)

    def history_by_attractor(self, further: Mapping[str, Readout]) -> dict[int, History]:
        """Return the history of each attractor by its label. Without the spin-up, there is none."""
        if not self._spin_up:
            return {}
        histories = [history_with(attractor, further) for attractor in self._attractors]
        return dict(zip(self._labels, histories, strict=True))

    def disturbed_episodes(
        self, duration: float, further: Mapping[str, Readout]
    ) -> dict[int, DisturbedEpisodes]:
        """Return the uncontrolled episodes from each attractor, by its label.

        There are none if the flow has no disturbances, or without the spin-up.
        """
        if not self._spin_up or not self._physics.disturbances:
            return {}
        episodes = {}
        for label, attractor in zip(self._labels, self._attractors, strict=True):
            draw_start = partial(self._draw_from, attractor)
            episodes[label] = DisturbedEpisodes(
                self._physics, attractor, draw_start, duration, further
            )
        return episodes

    def load(self, start: Start) -> None:
        """Load or compute every solution that `draw` reads for this start."""
        _ = self._nearest_steady
        _ = self.base_flow
        if isinstance(start, str) and start in SPUN_UP:
            for attractor in self._attractors:
                attractor.load()

    def draw(
        self, start: Start, perturbation: float, rng: np.random.Generator, stepper: Stepper
    ) -> State:
        """Return the first state of one environment's episode.

        Args:
            perturbation: The greatest speed of the random velocity that is added to the start.
        """
        if isinstance(start, State):
            state = self._adopt(start, stepper).changed(attractor=start.attractor)
        else:
            state = self._new_state(start, rng, stepper)
            state = state.changed(noise_seed=rng.integers(2**63))
        if not perturbation:
            return state
        added_velocity = perturbation * self._projection.random_perturbation(rng)
        perturbed = state.fields[0].with_added(velocity=added_velocity)
        return stepper.restart(perturbed, like=state).changed(attractor=state.attractor)

    def velocity_sensitivity(
        self, state: State, to_values: np.ndarray, stepper: Stepper
    ) -> np.ndarray:
        """Apply the adjoint of a start from a velocity, about one environment's state.

        Args:
            to_values: The sensitivity to the `Fields.values` of that state.

        Returns:
            [node, component, ...] the sensitivity to the velocity, before its projection.
        """
        return self._projection.project_fields_back(stepper.restart_back(state, to_values))

    def _steady_history(self, further: Mapping[str, Readout]) -> History:
        """Return a history whose only sample is the `reference`, at its own Reynolds number."""
        physics = self._physics
        if not self._needs_steady_reference:
            physics = physics.at(nearest_steady_reynolds(physics.section))
        steady = with_reaction(physics.section, self.reference)
        fields = self._extruded(steady)
        (readings,) = history_readout(physics, steady["velocity"]).read([fields], physics.operators)
        further_readings = read_further(physics, fields, further)
        return History(
            history_sample(physics, readings)[None],
            spacing=1.0,
            further={name: values[None] for name, values in further_readings.items()},
        )

    def _new_state(self, start: str | Profile, rng: np.random.Generator, stepper: Stepper) -> State:
        """Return the state for a start that is a name or a velocity function."""
        if not isinstance(start, str):
            nodes = self._physics.mesh.nodes
            velocity = self._physics.span.sample_velocity(start, nodes, "The start's velocity")
            # The restart only improves on a first estimate of the pressure. From an estimate of 0,
            # it would leave an error that swamps a small perturbation of the steady flow.
            estimates = self._extruded(self._nearest_steady.only("pressure", "drive"))
            fields = self._fields_with_velocity(velocity)
            return stepper.restart(Fields(fields.values + estimates.values, fields.layout))
        if start in SPUN_UP:
            return self._draw_developed(rng, stepper)
        if start == "steady":
            return stepper.restart(self._extruded(self.steady(_NEED_OF_START)))
        return stepper.restart(self._from_rest)

    def _draw_developed(self, rng: np.random.Generator, stepper: Stepper) -> State:
        """Return a state at a random phase of a random attractor, with that attractor's label."""
        whole_part, phase = divmod(rng.random() * len(self._attractors), 1)
        index = int(whole_part)
        state = self._draw_from(self._attractors[index], phase, rng, stepper)
        return state.changed(attractor=self._labels[index])

    def _draw_from(
        self,
        attractor: Attractor | Volume,
        phase: float,
        rng: np.random.Generator,
        stepper: Stepper,
    ) -> State:
        """Return an attractor's state at a phase from 0 to 1.

        A homogeneous flow is also shifted by a random distance along its first period.
        """
        physics = self._physics
        state = attractor.state_at(phase, stepper)
        if not physics.homogeneous:
            return state
        shift = rng.random() * physics.mesh.periods[0]
        shifted = interpolated(state.fields[0], physics, shift)
        return stepper.restart(self._enforce_constraints(shifted))

    def _adopt(self, state: State, stepper: Stepper) -> State:
        """Return another environment's state, interpolated if its mesh or its planes differ."""
        physics = self._physics
        (fields,) = state.fields
        has_same_mesh = fields.layout.mesh.key == physics.mesh.key
        if has_same_mesh and fields.layout.span.shape == physics.span.shape:
            return stepper.adopt(state)
        (inputs,) = stepper.inputs.behind(state)
        transferred = self._enforce_constraints(interpolated(fields, physics), inputs)
        return stepper.restart(transferred, like=state)

    def _extruded(self, section: Fields) -> Fields:
        """Return two-dimensional fields copied into every plane of the span, if there is one."""
        return self._physics.layout.extruded(section)

    def _fields_with_velocity(self, velocity: Mapping[str, np.ndarray]) -> Fields:
        """Return admissible fields from the velocity's variables and the steady flow's scalars."""
        scalar_names = [scalar.name for scalar in self._physics.scalars]
        scalars = self._nearest_steady.only(*scalar_names)
        return self._enforce_constraints(self._extruded(scalars).with_added(**velocity))

    def _enforce_constraints(self, fields: Fields, inputs: np.ndarray | tuple[()] = ()) -> Fields:
        """Return the fields without divergence, and with the boundary values of some inputs."""
        physics = self._physics
        wall_velocity = np.broadcast_to(
            physics.walls_velocity(fields, inputs), fields["velocity"].shape
        )
        variables = {}
        for scalar in physics.scalars:
            is_fixed = physics.span.in_each_plane(scalar.is_fixed)
            prescribed = physics.prescribed(scalar.name, inputs)
            variables[scalar.name] = np.where(is_fixed, prescribed, fields[scalar.name])
        variables |= self._projection.project_fields(fields, wall_velocity)
        return fields.only("pressure", *physics.motion).with_added(**variables)

    @cached_property
    def _steady(self) -> Fields:
        return steady_flow(self._physics.section)

    @cached_property
    def _nearest_steady(self) -> Fields:
        return nearest_steady_flow(self._physics.section)

    @cached_property
    def _from_rest(self) -> Fields:
        """The fluid that was at rest, just after the inflow is switched on."""
        return self._fields_with_velocity({})

    @cached_property
    def _attractors(self) -> list[Attractor | Volume]:
        """One attractor for each of the flow's patterns, or its only attractor."""
        attractor_class = Volume if self._physics.span else Attractor
        return [attractor_class(physics) for physics in split_by_pattern(self._physics)]

    @cached_property
    def _projection(self) -> Projection | SpanProjection:
        if self._physics.span:
            return SpanProjection(self._physics)
        return Projection(self._physics)


def _join_with_equal_weights(histories: list[History]) -> History:
    """Return the histories one after another, each stretched to the length of the longest."""
    sample_count = max(len(history.readings) for history in histories)

    def stretch_and_join(parts: list[np.ndarray]) -> np.ndarray:
        stretched = [part[np.arange(sample_count) * len(part) // sample_count] for part in parts]
        return np.vstack(stretched)

    readings = stretch_and_join([history.readings for history in histories])
    further = {}
    for name in histories[0].further:
        further[name] = stretch_and_join([history.further[name] for history in histories])
    mean_duration = np.mean([len(history.readings) * history.spacing for history in histories])
    return History(readings, float(mean_duration / sample_count), further)
