"""Environments whose fields stay on a device."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from hydroenv.envs.batch import Batch
from hydroenv.envs.options import Options
from hydroenv.envs.settings import Settings
from hydroenv.envs.simulation import Simulation, Transition
from hydroenv.envs.simulations import Simulations
from hydroenv.envs.trees import gather
from hydroenv.runtime.arrays import is_tensor
from hydroenv.runtime.devices import Place, Sparse
from hydroenv.runtime.errors import InputError
from hydroenv.stepping import device
from hydroenv.stepping.device import Resident
from hydroenv.stepping.state import State

import torch  # isort: skip

_STATES = 3  # Copies of the fields that one step holds at once.


class Moved(NamedTuple):
    """A step's result, with the parts through which gradients flow."""

    transition: Transition
    resident: Resident
    reward: torch.Tensor


class DeviceSimulations:
    """`Simulations`' steps and observations, as differentiable functions of tensors.

    The task stays on the host, as a cost may be any function of NumPy's arrays. It gets the
    interval's readings, a few numbers for each step, and gives the rewards and their slopes.
    """

    def __init__(self, simulations: Simulations, precision: str) -> None:
        self._simulations = simulations
        self._engine = replace(simulations.engine, precision=precision)
        self.place = Place.of(self._engine.device, precision)
        self._sensors = WeakKeyDictionary[Simulation, tuple[torch.Tensor, Sparse, Sparse]]()

    def step(self, state: State, resident: Resident, actions: torch.Tensor) -> Moved:
        groups = self._groups(state)
        with self.place.working(self._simulations.settings.num_threads):
            parts = [
                self._step(sim, state[own], resident.of_some(own), actions[own])
                for sim, own in groups.items()
            ]
            return parts[0] if len(parts) == 1 else gather(parts, list(groups.values()))

    def observe(self, state: State, resident: Resident) -> torch.Tensor:
        """[environment, entry] in double precision."""
        groups, parts = self._groups(state), []
        known = self.place.copy(np.column_stack([state.time, state.reynolds]))
        numbers = torch.hstack([resident.control, known])
        with self.place.working(self._simulations.settings.num_threads):
            for sim, own in groups.items():
                touched, rows, mix = self._sensors_of(sim)
                values = resident.values[:, touched][own].double().movedim(0, -1)
                sampled = rows.times(values.flatten(1).contiguous()).view(-1, len(own))
                entries = mix.times(torch.vstack([sampled, numbers[own].T]))
                parts.append(sim.sensors.less_means(entries.T))
            return gather(parts, list(groups.values()))

    def _step(
        self, sim: Simulation, state: State, resident: Resident, actions: torch.Tensor
    ) -> Moved:
        stepper = sim.stepper(self._engine)
        outcome, end, samples = device.step(
            stepper, state, resident, stepper.inputs.targets(actions)
        )
        transition = sim.judge(outcome)
        reward = self.place.copy(transition.reward)
        if samples.requires_grad:  # This adds 0, with the rewards' slopes.
            slopes = np.concatenate(sim.task.reward_slopes(outcome.series), axis=-1)
            slopes[:, outcome.failed] = 0
            nothing = (samples - samples.detach()).nan_to_num()
            reward = reward + (self.place.copy(slopes) * nothing).sum(dim=(0, 2))
        return Moved(transition, end, reward)

    def _groups(self, state: State) -> dict[Simulation, np.ndarray]:
        distinct = np.unique(state.reynolds).tolist()
        return {self._simulations[r]: np.flatnonzero(state.reynolds == r) for r in distinct}

    def _sensors_of(self, sim: Simulation) -> tuple[torch.Tensor, Sparse, Sparse]:
        """Only the values that a row touches are ever fetched."""
        if sim not in self._sensors:
            (rows, mix), exact = sim.sensors.matrices, replace(self.place, dtype=torch.float64)
            touched = np.unique(rows.indices)
            matrices = Sparse(rows[:, touched], exact), Sparse(mix, exact)
            self._sensors[sim] = exact.index(touched), *matrices
        return self._sensors[sim]


class DeviceBatch(Batch):
    """A step of tensors gives tensors, and joins the graph of those before it. Any other cuts that.

    Starts are drawn on the host. A pickle holds no tensor.
    """

    def __init__(self, settings: Settings, shape: tuple[int, ...]) -> None:
        super().__init__(settings, shape)
        self._device: DeviceSimulations | None = None
        self._resident: Resident | None = None
        _check_memory(self.simulations, self.size, self.device.place)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_device": None, "_resident": None}

    @property
    def device(self) -> DeviceSimulations:
        if self._device is None:
            self._device = DeviceSimulations(self.simulations, self.settings.engine.precision)
        return self._device

    @property
    def resident(self) -> Resident:
        if self._resident is None:
            self._resident = Resident.of(self.latest.state, self.device.place)
        return self._resident

    def reset(
        self, which: np.ndarray, rngs: Sequence[np.random.Generator], options: Options
    ) -> None:
        super().reset(which, rngs, options)
        if len(which) == self.size:
            self._resident = None
        elif self._resident is not None:
            started = Resident.of(self.latest.state[which], self.device.place)
            self._resident = self._resident.with_some(which, started)

    def step(self, which: np.ndarray, actions: Any) -> Any:
        if not is_tensor(actions):
            with torch.no_grad():
                return self.step(which, self.device.place.copy(actions)).numpy(force=True)
        start = self.latest.state[which], self.resident.of_some(which)
        transition, end, rewards = self.device.step(*start, actions[which])
        self.accept(which, transition)
        self._resident = self.resident.with_some(which, end)
        return rewards

    def observe(self) -> np.ndarray:
        with torch.no_grad():
            return self.observations().numpy(force=True)

    def observations(self) -> torch.Tensor:
        return self.device.observe(self.latest.state, self.resident).float().contiguous()

    def detach(self) -> None:
        self._resident = self._resident and self._resident.detached()

    def check_tensor(self, actions: torch.Tensor) -> torch.Tensor:
        """As `check_actions`, on the device."""
        if actions.device != (wanted := self.device.place.device):
            raise InputError(f"The action is on the device {actions.device}, and not on {wanted}.")
        shape = (*self.shape, self.physics.num_actions)
        fits = shape in (actions.shape, (*actions.shape, 1)) and not actions.is_complex()
        if not fits or actions.isnan().any():
            self.check_actions(np.array(actions.tolist()))  # It names the fault.
        return actions.double().reshape(self.size, -1)

    def on_device(self, values: Any) -> Any:
        """The arrays of numbers in some nested dictionaries, as tensors."""
        if isinstance(values, dict):
            return {key: self.on_device(value) for key, value in values.items()}
        return values if values.dtype == object else self.device.place.copy(values)


def _check_memory(simulations: Simulations, size: int, place: Place) -> None:
    physics, engine = simulations.physics, simulations.engine
    values = physics.layout.size * prod(physics.layout.planes)
    each = _STATES * values * place.dtype.itemsize
    if place.device.type == "cpu":
        each += 8 * values  # The starts, which are drawn on the host.
    engines = len(set(simulations.settings.reynolds))
    fixed, room = engine.kind().bytes_for(physics, engine, engines), place.room()
    if fixed + size * each > room:
        raise InputError(
            f"{size:,} of this flow would need about {(fixed + size * each) / 1e9:.3g} GB on the "
            f"device {place.device}, which has room for {room / 1e9:.3g}: use at most "
            f"{max(int((room - fixed) / each), 0):,}, precision='single' or a coarser mesh."
        )
