"""Fields that stay on a device, and come to the host only if something reads them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hydroenv.fem.fields import Fields, Layout
from hydroenv.runtime.devices import Place
from hydroenv.stepping.state import State

import torch  # isort: skip


@dataclass(frozen=True, eq=False)
class DeviceState:
    """The parts of a `State` that are differentiable by the actions, as tensors.

    Attributes:
        values: [environment, ...] the `Fields.values`.
        control: [environment, actuator] the controls.
    """

    values: torch.Tensor
    control: torch.Tensor

    @cached_property
    def detached(self) -> "DeviceState":
        """A view of these tensors that is cut from the autograd graph."""
        return DeviceState(self.values.detach(), self.control.detach())


class DeviceFields(Fields):
    """One environment's `Fields`, held as a row of a `DeviceState`."""

    resident: DeviceState
    row: int

    def __init__(self, resident: DeviceState, row: int, layout: Layout) -> None:
        vars(self).update(resident=resident, row=row, layout=layout)  # `Fields` are frozen.

    @cached_property
    def values(self) -> np.ndarray:
        """A read-only copy of the values on the host, made at first use."""
        fetched = self.resident.values[self.row].numpy(force=True)
        return Fields(np.array(fetched, order="C"), self.layout).values

    def detached(self) -> Fields:
        """Return these fields, cut from the autograd graph."""
        if not (self.resident.values.requires_grad or self.resident.control.requires_grad):
            return self
        return DeviceFields(self.resident.detached, self.row, self.layout)

    def __reduce__(self) -> tuple[type[Fields], tuple[np.ndarray, Layout]]:
        """Pickle as ordinary `Fields`, so that a pickle holds no tensor."""
        return Fields, (self.values, self.layout)


def device_state_of(state: State, place: Place, slots: np.ndarray | None = None) -> DeviceState:
    """Return a state's values and controls on a device.

    Tensors that are on a device already keep their autograd graph.

    Args:
        slots: The indices of the wanted entries of `Fields.values`, or None for all of them.
    """
    all_fields = state.fields.tolist()
    # The environments' numbers, by the tensors that hold their fields. None stands for the host.
    by_source: dict[DeviceState | None, list[int]] = defaultdict(list)
    for number, fields in enumerate(all_fields):
        source = fields.resident if isinstance(fields, DeviceFields) else None
        by_source[source].append(number)

    parts = []
    for source, numbers in by_source.items():
        if source is None:
            parts.append(_upload(state[np.array(numbers)], place, slots))
        else:
            rows = [all_fields[number].row for number in numbers]
            parts.append(_select_rows(source, rows, place, slots))
    if len(parts) == 1:
        return parts[0]
    order = place.index(np.argsort(np.concatenate(list(by_source.values()))))
    values = torch.cat([part.values for part in parts])
    control = torch.cat([part.control for part in parts])
    return DeviceState(values[order], control[order])


def _upload(state: State, place: Place, slots: np.ndarray | None) -> DeviceState:
    """Copy a state's values and controls from the host to a device."""
    wanted = slice(None) if slots is None else slots
    values = place.empty(len(state), *state.fields[0].values[wanted].shape)
    for row, fields in zip(values, state.fields, strict=True):
        row.copy_(place.real(fields.values[wanted]))
    return DeviceState(values, place.copy(state.control))


def _select_rows(
    source: DeviceState, rows: Sequence[int], place: Place, slots: np.ndarray | None
) -> DeviceState:
    """Return some environments of `source`, on the device and in the precision of `place`."""
    values = source.values if slots is None else source.values[:, place.index(slots)]
    control = source.control
    if rows != list(range(len(values))):
        index = place.index(rows)
        values = values[index]
        control = control[index]
    return DeviceState(values.to(place.device, place.dtype), control.to(place.device))
