"""The warning that a mesh does not resolve its flow."""

import warnings

from hydroenv.config.setup import Setup
from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.roughness import Roughness, roughness
from hydroenv.geometry.defects import place
from hydroenv.runtime.errors import ResolutionWarning
from hydroenv.simulation.simulation import Simulation
from hydroenv.spec.body import as_body
from hydroenv.spec.flow import Flow
from hydroenv.spec.inputs import labels
from hydroenv.spec.scales import decimals_for
from hydroenv.stepping.state import State

# The roughness at which results are off by about 3 %. verification/error_bars.py compares it with
# true errors. A body's forces depend on where its boundary layers separate, so they need more.
_LIMIT_WITH_BODIES = 0.15
_LIMIT_WITHOUT_BODIES = 0.20
# Until this scaled time, a flow that began at rest has the thin layers of its sudden start.
_FIRST_TIME = 2.0
_STACK_LEVEL = 6  # The frames from the warning up to the user's call of `reset` or `step`.


def roughness_limit(flow: Flow) -> float:
    """Return the roughness above which a mesh counts as too coarse for a flow."""
    return _LIMIT_WITH_BODIES if flow.bodies else _LIMIT_WITHOUT_BODIES


def roughness_of(flow: Flow, physics: Physics, fields: Fields) -> Roughness:
    """Return the roughness near a flow's bodies, or near all its walls if it has no body."""
    body_walls = [label for entry in flow.bodies for label in labels(as_body(entry).boundary)]
    return roughness(physics, fields, body_walls or flow.walls)


class ResolutionWatch:
    """Measures how well a batch's mesh resolves the flow, and warns once if it does not.

    With the spin-up, the uncontrolled flow is measured when it is first used. Without it, no
    such flow is known. The first environment's own flow is then measured as it runs, each time that
    its time has doubled.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._highest_reynolds = 0.0
        self._next_time = _FIRST_TIME
        self._has_warned = False

    def after_reset(self, simulation: Simulation) -> None:
        """Measure a simulation's uncontrolled flow, if its Reynolds number is the highest yet."""
        reynolds = simulation.physics.reynolds
        if self._setup.spin_up and reynolds > self._highest_reynolds and not self._has_warned:
            self._highest_reynolds = reynolds
            self._measure(simulation.physics, simulation.starts.typical, reynolds)

    def after_step(self, physics: Physics, state: State) -> None:
        """Measure the first environment's flow, if that is due."""
        if self._setup.spin_up or self._has_warned or state.time[0] < self._next_time:
            return
        self._next_time = 2 * state.time[0]
        self._measure(physics, state.fields[0].detached(), state.reynolds[0])

    def _measure(self, physics: Physics, fields: Fields, reynolds: float) -> None:
        setup = self._setup
        measured = roughness_of(setup.flow, physics, fields)
        limit = roughness_limit(setup.flow)
        if measured.share <= limit:
            return
        self._has_warned = True
        worst_place = (measured.worst_place * setup.scales.length).round(
            decimals_for(setup.scales.length, 2)
        )
        warnings.warn(
            f"The mesh '{setup.mesh.name}' does not resolve the flow at Re {reynolds:g}, so "
            f"results may be off by 5 % or more. The gradient of the {measured.field} has an error "
            f"of about {measured.share:.0%}, where {limit:.0%} is the limit, and is worst near "
            f"{place(worst_place)}. Use a finer mesh, as with refine=2. hydroenv.check gives each "
            "result's error.",
            ResolutionWarning,
            stacklevel=_STACK_LEVEL,
        )
