"""Fields that stay on a device, and come to the host only if something reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hydroenv.fem.fields import Fields, Layout
from hydroenv.runtime.devices import Place
from hydroenv.stepping.state import State

import torch  # isort: skip


@dataclass(frozen=True, eq=False)
class Resident:
    """[environment, ...] the parts of a `State` that actions change smoothly, as tensors."""

    values: torch.Tensor
    control: torch.Tensor

    @cached_property
    def detached(self) -> "Resident":
        """These tensors, cut from their graph."""
        return Resident(self.values.detach(), self.control.detach())


class DeviceFields(Fields):
    """One environment's row of a `Resident`."""

    resident: Resident
    row: int

    def __init__(self, resident: Resident, row: int, layout: Layout) -> None:
        vars(self).update(resident=resident, row=row, layout=layout)  # `Fields` are frozen.

    @cached_property
    def values(self) -> np.ndarray:
        fetched = self.resident.values[self.row].numpy(force=True)
        return Fields(np.array(fetched, order="C"), self.layout).values

    def detached(self) -> Fields:
        if not (self.resident.values.requires_grad or self.resident.control.requires_grad):
            return self
        return DeviceFields(self.resident.detached, self.row, self.layout)

    def __reduce__(self) -> tuple[type[Fields], tuple[np.ndarray, Layout]]:
        """A pickle holds no tensor."""
        return Fields, (self.values, self.layout)


def resident_of(state: State, place: Place, slots: np.ndarray | None = None) -> Resident:
    """Return a state's values and controls on a device. Those that are there keep their graph.

    Args:
        slots: The only values that are wanted of each environment.
    """
    by_source: dict[Resident | None, list[int]] = {}
    for number, fields in enumerate(state.fields):
        source = fields.resident if isinstance(fields, DeviceFields) else None
        by_source.setdefault(source, []).append(number)

    parts = []
    for source, numbers in by_source.items():
        if source is None:
            parts.append(_uploaded(state[np.array(numbers)], place, slots))
        else:
            rows = [state.fields[number].row for number in numbers]
            parts.append(_picked(source, rows, place, slots))
    if len(parts) == 1:
        return parts[0]
    order = place.index(np.argsort(np.concatenate(list(by_source.values()))))
    values = torch.cat([part.values for part in parts])
    control = torch.cat([part.control for part in parts])
    return Resident(values[order], control[order])


def _uploaded(state: State, place: Place, slots: np.ndarray | None) -> Resident:
    wanted = slice(None) if slots is None else slots
    values = place.empty(len(state), *state.fields[0].values[wanted].shape)
    for row, fields in zip(values, state.fields, strict=True):
        row.copy_(place.real(fields.values[wanted]))
    return Resident(values, place.copy(state.control))


def _picked(
    source: Resident, rows: Sequence[int], place: Place, slots: np.ndarray | None
) -> Resident:
    values = source.values if slots is None else source.values[:, place.index(slots)]
    control = source.control
    if rows != list(range(len(values))):
        index = place.index(rows)
        values = values[index]
        control = control[index]
    return Resident(values.to(place.device, place.dtype), control.to(place.device))
