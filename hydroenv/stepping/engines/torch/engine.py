"""The lists of kernels that make up a step, and the ways to run them."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock

import numpy as np
import torch
from numpy.typing import ArrayLike

from hydroenv.fem.fields import Fields
from hydroenv.fem.physics import Physics
from hydroenv.fem.readout import Readout
from hydroenv.fem.scalars import Scalar
from hydroenv.fem.spanwise import SpanwiseVelocity
from hydroenv.runtime.devices import Place
from hydroenv.stepping.engines import EngineChoice
from hydroenv.stepping.engines.torch.cells import Cells
from hydroenv.stepping.engines.torch.host import HostRun
from hydroenv.stepping.engines.torch.interpreter import Interpreter
from hydroenv.stepping.engines.torch.interval import Interval
from hydroenv.stepping.engines.torch.kernels import Assignment, picking
from hydroenv.stepping.engines.torch.openings import OpeningTerms
from hydroenv.stepping.engines.torch.run import Plan, Port
from hydroenv.stepping.program.step import Program

# Few lanes waste little on a rung that few environments want. An accelerator needs many to be busy.
_CPU_LANES, _ACCELERATOR_LANES = 8, 512
_COPIES = 30  # Of a lane's fields: its slots, and the values at the cells' points.
# Entries of the matrices, with those of eight rungs; and of the pressure's factors.
_PER_NODE, _PER_VERTEX = 1200, 100


class TorchEngine:
    """All lanes of a run have one time step, so a run meets one set of factors and needs no mask.

    The ring of the history is turned back after each step. That costs a copy, and makes every
    step the same list.
    """

    def __init__(
        self, physics: Physics, readout: Readout, base_flow: np.ndarray, choice: EngineChoice
    ) -> None:
        dtype = np.dtype(choice.precision)
        self.place = place = Place(torch.device(choice.device or "cpu"), getattr(torch, dtype.name))
        self.width = _width(physics, choice)
        self._program = program = Program(physics, readout, base_flow, dtype)
        self._interpreter = interpreter = Interpreter(physics, at := program.slots, place)
        self._predict, self._correct, read = (
            interpreter.kernels(part(0))
            for part in (program.predict, program.correct, program.read)
        )
        turned = picking(at.places[1], at.size)
        self._turn_back = Assignment(at.places[0], turned, place)

        cells, (operations, carrier) = interpreter.cells, program.carrier(0)
        crossing_rate = partial(cells.crossing_rate, cells.constant(base_flow))
        rates: list[tuple[Callable[[torch.Tensor], torch.Tensor], np.ndarray]] = [
            (crossing_rate, interpreter.slots_of(carrier))
        ]
        opening = physics.any_opening
        if len(opening):
            of_base_flow = place.real(opening.entering_speed(base_flow)[:, None])
            entering_rate = partial(OpeningTerms(opening, place).explicit_rate, of_base_flow)
            rates.append((entering_rate, interpreter.slots_of(carrier, nodes=opening.cell_nodes.T)))
        for scalar in physics.scalars:
            present = at.history(scalar.name, 0)[0]
            rates.append((_rate_of(cells, scalar), interpreter.slots_of(present)))
        self._shared = Plan(
            place=place,
            dt=0.0,
            size=at.size,
            span=physics.span,
            one=at.one,
            inputs=Port(at.inputs, physics.span, place, shared=len(physics.forcings)),
            readings=Port(program.readings, physics.span, place),
            places=place.index(at.places[0]),
            step=[],
            read=read,
            before_rates=interpreter.kernels(operations),
            rates=[(rate, place.index(slots)) for rate, slots in rates],
        )
        self._plans, self._building = dict[float, Plan](), Lock()

    @staticmethod
    def bytes_for(physics: Physics, choice: EngineChoice, engines: int) -> float:
        mesh, planes = physics.mesh, physics.span.count
        real = np.dtype(choice.precision).itemsize
        lanes = _width(physics, choice) * planes * physics.layout.size * _COPIES * real
        entries = _PER_NODE * len(mesh.nodes) + _PER_VERTEX * mesh.num_vertices * planes
        return lanes + engines * entries * (real + 4)

    def begin(self, fields: Sequence[Fields], dt: ArrayLike) -> HostRun:
        dts = np.broadcast_to(dt, len(fields)).tolist()
        return HostRun(fields, list(map(self._plan, dts)), taped=False)

    def begin_taped(self, fields: Sequence[Fields], dt: float) -> HostRun:
        return HostRun(fields, [self._plan(dt)] * len(fields), taped=True)

    def interval(self, dt: float, checks: Sequence[bool]) -> Interval:
        return Interval(self._plan(dt), checks)

    def _plan(self, dt: float) -> Plan:
        with self._building:
            if dt not in self._plans:
                program, kernels = self._program, self._interpreter.kernels
                solve, amend = kernels(program.solve(dt)), kernels(program.amend(dt)[0])
                step = [*self._predict, *solve, *self._correct, *amend, self._turn_back]
                self._plans[dt] = self._shared._replace(dt=dt, step=step)
            return self._plans[dt]


def _width(physics: Physics, choice: EngineChoice) -> int:
    """A power of two, so that no vector loop ends within a slot, and all lanes round alike."""
    is_cpu = torch.device(choice.device or "cpu").type == "cpu"
    room = (_CPU_LANES if is_cpu else _ACCELERATOR_LANES) // physics.span.count
    return 1 << (min(choice.batch_size, max(room, 1)) - 1).bit_length()


def _rate_of(cells: Cells, scalar: Scalar) -> Callable[[torch.Tensor], torch.Tensor]:
    if isinstance(scalar, SpanwiseVelocity):
        return lambda values: scalar.rate_at(values.abs().amax(dim=(0, 1, 2)))
    x, y = scalar.buoyancy.tolist()
    return lambda values: scalar.rate_at(cells.steepest_slope(x, y, values))
