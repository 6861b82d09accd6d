"""The torch engine: the lists of kernels that make up a step, and the ways to run them."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock

import numpy as np
import torch

from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.fem.scalars import Scalar
from hydroenv.fem.spanwise import SpanwiseVelocity
from hydroenv.runtime.devices import Place
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.engines.protocols import Attempt, Result
from hydroenv.stepping.engines.torch.cells import Cells
from hydroenv.stepping.engines.torch.host import attempt_from_host
from hydroenv.stepping.engines.torch.interpreter import Interpreter
from hydroenv.stepping.engines.torch.interval import Interval
from hydroenv.stepping.engines.torch.kernels import Assignment, picking
from hydroenv.stepping.engines.torch.openings import OpeningTerms
from hydroenv.stepping.engines.torch.plan import Plan, Port, Rate
from hydroenv.stepping.engines.torch.run import Run, Workspace
from hydroenv.stepping.engines.torch.toolkit import toolkit_for
from hydroenv.stepping.program.step import Program

# If all runs must have one width, these are the greatest numbers of lanes. Few lanes waste little
# on a substep count that few environments need, but an accelerator needs many lanes to be busy.
_CPU_LANES = 8
_ACCELERATOR_LANES = 512
# If a run may be as wide as its group, the widest work tensor has from half this size to all of
# it. Twice the size gains about a tenth in speed at most, and would not fit a small GPU.
_WORK_BYTES = 2**28
_SLOTS_PER_VALUE = 1.7  # About so many slots serve each of the fields' values.
_FEWEST_LANES = 32  # Fewer lanes gain little, and each width needs graphs of its own.
# A lane takes about this many times the memory of its fields, for its slots and for the values at
# the cells' quadrature points.
_FIELD_COPIES = 30
_FIELD_COPIES_WITH_SPAN = 50
_ENTRIES_PER_NODE = 1200  # In the matrices, including the factors for eight time steps.
_ENTRIES_PER_VERTEX = 100  # In the pressure's factors.
_INDEX_BYTES = 4


class TorchEngine:
    """An engine that runs the program on a PyTorch device. It implements `DeviceEngine`.

    All lanes of a run have the same time step, so a run uses one set of factors and needs no mask.

    The ring of the history's levels is turned back after each step. That costs a copy, and makes
    every step the same list of kernels.
    """

    def __init__(
        self, physics: Physics, readout: Readout, base_flow: np.ndarray, choice: EngineChoice
    ) -> None:
        place = _place(choice)
        program = Program(physics, readout, base_flow, np.dtype(choice.precision))
        slots = program.slots
        interpreter = Interpreter(physics, slots, place)
        self.place = place
        self.width = _width(physics, choice)
        self._planes = physics.span.count
        self._program = program
        self._interpreter = interpreter
        self._predict = interpreter.kernels(program.predict(0))
        self._correct = interpreter.kernels(program.correct(0))
        self._turn_back = Assignment(slots.places[0], picking(slots.places[1], slots.size), place)

        carrier_operations, carrier = program.carrier(0)
        # `_plan` fills in the time step and the step's kernels.
        self._plan_template = Plan(
            place=place,
            dt=0.0,
            size=slots.size,
            span=physics.span,
            one=slots.one,
            inputs=Port(slots.inputs, physics.span, place, shared=len(physics.forcings)),
            readings=Port(program.readings, physics.span, place),
            places=place.index(slots.places[0]),
            step=[],
            read=interpreter.kernels(program.read(0)),
            before_rates=interpreter.kernels(carrier_operations),
            rates=self._rates(physics, base_flow, carrier),
        )
        self._plans: dict[float, Plan] = {}  # By the time step.
        self._runs: dict[tuple[float, int], Run] = {}  # By the time step and the width.
        self._workspace = Workspace(place)
        self._lock = Lock()

    @staticmethod
    def bytes_for(physics: Physics, choice: EngineChoice, engines: int) -> float:
        """Estimate the peak device memory of a number of engines."""
        mesh = physics.mesh
        planes = physics.span.count
        real_bytes = np.dtype(choice.precision).itemsize
        lanes = _width(physics, choice) * planes
        copies = _FIELD_COPIES_WITH_SPAN if physics.span else _FIELD_COPIES
        run_bytes = lanes * physics.layout.size * copies * real_bytes
        entries = _ENTRIES_PER_NODE * len(mesh.nodes)
        entries += _ENTRIES_PER_VERTEX * mesh.num_vertices * planes
        return engines * (run_bytes + entries * (real_bytes + _INDEX_BYTES))

    def attempt(self, attempt: Attempt) -> Result:
        """Step each environment of a group to its last step, or to its first breach."""
        return attempt_from_host(attempt, self._run)

    def width_for(self, environments: int) -> int:
        """Return the width of the run that steps a group of at most `width` environments."""
        if not toolkit_for(self.place).allows_any_width:
            return self.width
        at_least = max(environments, _FEWEST_LANES // self._planes)
        return min(_power_of_two_from(at_least), self.width)

    def interval(self, dt: float, checks: Sequence[bool], environments: int) -> Interval:
        """Return a differentiable function that takes one time step for each entry of `checks`."""
        return Interval(self._run(dt, environments), checks)

    def _rates(self, physics: Physics, base_flow: np.ndarray, carrier: range) -> list[Rate]:
        """Return the rates that the guard watches.

        These are the velocity's crossing rate, the rate of any entering fluid, and a rate for each
        scalar.

        Args:
            carrier: The slots of the velocity relative to the mesh.
        """
        place = self.place
        cells = self._interpreter.cells
        slots_of = self._interpreter.slots_of
        crossing_rate = partial(cells.crossing_rate, cells.constant(base_flow))
        rates = [Rate(crossing_rate, place.index(slots_of(carrier)))]
        opening = physics.any_opening
        if len(opening):
            base_flow_speed = place.real(opening.entering_speed(base_flow)[:, None])
            entering_rate = partial(OpeningTerms(opening, place).explicit_rate, base_flow_speed)
            reads = slots_of(carrier, nodes=opening.cell_nodes.T)
            rates.append(Rate(entering_rate, place.index(reads)))
        for scalar in physics.scalars:
            present = self._program.slots.history(scalar.name, 0)[0]
            rates.append(Rate(_scalar_rate(cells, scalar), place.index(slots_of(present))))
        return rates

    def _run(self, dt: float, environments: int) -> Run:
        """Return the run for a time step and a group, which is made when it is first needed."""
        width = self.width_for(environments)
        with self._lock:
            if (dt, width) not in self._runs:
                self._runs[dt, width] = Run(self._plan(dt), width, self._workspace)
            return self._runs[dt, width]

    def _plan(self, dt: float) -> Plan:
        """Return the plan for a time step, which is made when it is first needed."""
        if dt not in self._plans:
            solve = self._interpreter.kernels(self._program.solve(dt))
            amend = self._interpreter.kernels(self._program.amend(dt)[0])
            step = [*self._predict, *solve, *self._correct, *amend, self._turn_back]
            self._plans[dt] = self._plan_template._replace(dt=dt, step=step)
        return self._plans[dt]


def _place(choice: EngineChoice) -> Place:
    """Return a choice's device and precision, without the check that the device can compute."""
    dtype = getattr(torch, np.dtype(choice.precision).name)
    return Place(torch.device(choice.device or "cpu"), dtype)


def _width(physics: Physics, choice: EngineChoice) -> int:
    """Return the greatest number of environments in one run.

    The width is a power of two, so that no vector loop ends within a slot and all lanes round
    alike.
    """
    place = _place(choice)
    if toolkit_for(place).allows_any_width:
        lane_bytes = _SLOTS_PER_VALUE * physics.layout.size * place.dtype.itemsize
        max_lanes = _power_of_two_from(int(_WORK_BYTES / lane_bytes) // 2)
    else:
        max_lanes = _CPU_LANES if place.device.type == "cpu" else _ACCELERATOR_LANES
    return _power_of_two_from(min(choice.batch_size, max_lanes // physics.span.count))


def _power_of_two_from(number: int) -> int:
    """Return the smallest power of two that is at least a number."""
    return 1 << max(number - 1, 0).bit_length()


def _scalar_rate(cells: Cells, scalar: Scalar) -> Callable[[torch.Tensor], torch.Tensor]:
    """Return the function that gives [lane] a scalar's rate, from its values in the cells."""
    if isinstance(scalar, SpanwiseVelocity):
        return lambda values: scalar.rate_law(values.abs().amax(dim=(0, 1, 2)))
    x, y = scalar.buoyancy.tolist()
    return lambda values: scalar.rate_law(cells.steepest_slope(x, y, values))
