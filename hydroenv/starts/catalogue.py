"""The starts that one flow offers at one Reynolds number."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.measures.history import History, history_readout, history_sample
from hydroenv.spec.inputs import Profile
from hydroenv.starts.attractor import Attractor, by_pattern
from hydroenv.starts.further_history import history_with, read_further
from hydroenv.starts.solenoidal import Projection, SpanProjection
from hydroenv.starts.steady import nearest_steady_flow, steady_flow, with_reaction
from hydroenv.starts.transfer import interpolated
from hydroenv.starts.volume import Volume
from hydroenv.stepping.state import State
from hydroenv.stepping.stepper import Stepper

SPUN_UP = ("developed", "attractor")  # Two names for one start.
START_NAMES = (*SPUN_UP, "steady", "rest")

Start = str | State | Profile
"""One of `START_NAMES`, one environment's state, or a velocity as a function of x and y, and
in a span of z."""


class Starts:
    """Each record is loaded, or made, only when it is first needed.

    Args:
        spin_up: Whether the uncontrolled flow is the attractor, or else the steady flow.
    """

    def __init__(self, physics: Physics, spin_up: bool) -> None:
        self._physics, self._spin_up = physics, spin_up

    @cached_property
    def steady(self) -> Fields:
        """In two dimensions."""
        return steady_flow(self._physics.section)

    @property
    def base_flow(self) -> np.ndarray:
        return self._attractors[0].base_flow if self._spin_up else self.steady["velocity"]

    @property
    def typical(self) -> Fields:
        """The uncontrolled flow at one moment."""
        return self._attractors[0].snapshot if self._spin_up else self._extruded(self.steady)

    def history(self, further: Mapping[str, Readout]) -> History:
        """Return the uncontrolled flow's history, with some further readings by name."""
        if self._spin_up:
            return _mixed([history_with(attractor, further) for attractor in self._attractors])
        physics = self._physics
        steady = with_reaction(physics.section, self.steady)
        fields = self._extruded(steady)
        (readings,) = history_readout(physics, steady["velocity"]).read([fields], physics.operators)
        further_readings = read_further(physics, fields, further)
        return History(
            history_sample(physics, readings)[None],
            spacing=1.0,
            further={name: values[None] for name, values in further_readings.items()},
        )

    def load(self, start: Start) -> None:
        """Every record that drawing a start reads."""
        _ = self._nearest_steady, self.base_flow
        if isinstance(start, str) and start in SPUN_UP:
            for attractor in self._attractors:
                attractor.load()

    def draw(
        self, start: Start, perturbation: float, rng: np.random.Generator, stepper: Stepper
    ) -> State:
        """The first state of one environment's episode."""
        if isinstance(start, State):
            state = self._adopted(start, stepper)
        else:
            state = self._new(start, rng, stepper).changed(noise_seed=rng.integers(2**63))
        if not perturbation:
            return state
        disturbed = state.fields[0].with_added(
            velocity=perturbation * self._projection.random_perturbation(rng)
        )
        return stepper.restart(disturbed, like=state)

    def _new(self, start: str | Profile, rng: np.random.Generator, stepper: Stepper) -> State:
        if isinstance(start, str) and start in SPUN_UP:
            return self._developed(rng, stepper)
        if isinstance(start, str):
            return stepper.restart(self._extruded(self.steady) if start == "steady" else self._rest)
        physics = self._physics
        velocity = physics.span.sample_velocity(start, physics.mesh.nodes, "The start's velocity")
        return stepper.restart(self._flowing(**velocity))

    def _developed(self, rng: np.random.Generator, stepper: Stepper) -> State:
        physics, (which, phase) = self._physics, divmod(rng.random() * len(self._attractors), 1)
        state = self._attractors[int(which)].state_at(phase, stepper)
        if not physics.homogeneous:
            return state
        shift = rng.random() * physics.mesh.periods[0]
        return stepper.restart(self._fitted(interpolated(state.fields[0], physics, shift)))

    def _adopted(self, state: State, stepper: Stepper) -> State:
        physics, (fields,) = self._physics, state.fields
        if (
            fields.layout.mesh.key == physics.mesh.key
            and fields.layout.span.shape == physics.span.shape
        ):
            return stepper.adopt(state)
        (inputs,) = stepper.inputs.behind(state)
        return stepper.restart(self._fitted(interpolated(fields, physics), inputs), like=state)

    def _extruded(self, flat: Fields) -> Fields:
        return self._physics.layout.extruded(flat)

    def _flowing(self, **velocity: np.ndarray) -> Fields:
        """With the steady flow's scalars."""
        scalars = self._nearest_steady.only(*(scalar.name for scalar in self._physics.scalars))
        return self._fitted(self._extruded(scalars).with_added(**velocity))

    def _fitted(self, fields: Fields, inputs: Any = ()) -> Fields:
        """Without divergence, and with the boundary's values at some inputs."""
        physics, each = self._physics, self._physics.span.in_each_plane
        walls = np.broadcast_to(physics.walls_velocity(fields, inputs), fields["velocity"].shape)
        scalars = {
            s.name: np.where(each(s.is_fixed), physics.prescribed(s.name, inputs), fields[s.name])
            for s in physics.scalars
        }
        fitted = scalars | self._projection.fit(fields, walls)
        return fields.only("pressure", *physics.motion).with_added(**fitted)

    @cached_property
    def _nearest_steady(self) -> Fields:
        return nearest_steady_flow(self._physics.section)

    @cached_property
    def _rest(self) -> Fields:
        """Just after the inflow is switched on."""
        return self._flowing()

    @cached_property
    def _attractors(self) -> list[Attractor | Volume]:
        kind = Volume if self._physics.span else Attractor
        return [kind(physics) for physics in by_pattern(self._physics)]

    @cached_property
    def _projection(self) -> Projection | SpanProjection:
        return (SpanProjection if self._physics.span else Projection)(self._physics)


def _mixed(histories: list[History]) -> History:
    """One after another, each stretched to the same length, so that they weigh alike."""
    count = max(len(history.readings) for history in histories)

    def joined(parts: list[np.ndarray]) -> np.ndarray:
        return np.vstack([part[np.arange(count) * len(part) // count] for part in parts])

    duration = np.mean([len(history.readings) * history.spacing for history in histories])
    return History(
        joined([history.readings for history in histories]),
        float(duration / count),
        {name: joined([each.further[name] for each in histories]) for name in histories[0].further},
    )
