"""A batch's `info`, and one environment's."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


def entry(info: Mapping[str, Any], index: int | tuple[()]) -> dict[str, Any]:
    """One environment's part of a batch's `info`, with Python numbers for its scalars."""

    def part(values: Any) -> Any:
        if isinstance(values, Mapping):
            return entry(values, index)
        value = values[index]
        return value.copy() if value.ndim else value.item()

    return {key: part(values) for key, values in info.items() if not key.startswith("_")}


def split(info: Any, size: int) -> list[dict[str, Any]]:
    """Each environment's part of a batch's `info`, as any wrappers may have left it."""
    if not isinstance(info, Mapping):  # `DictInfoToList` has done it.
        return list(info)
    parts: list[dict[str, Any]] = [{} for _ in range(size)]
    for key, values in info.items():
        is_mask = isinstance(key, str) and key.startswith("_") and key[1:] in info
        if not is_mask:
            mask = info.get(f"_{key}", [True] * size)
            for part, value, is_there in zip(parts, _spread(values, size), mask, strict=True):
                if is_there:
                    part[key] = value
    return parts


def _spread(values: Any, size: int) -> Sequence[Any]:
    """A value for each environment. One that has no entry for each belongs to them all."""
    if isinstance(values, Mapping):
        return split(values, size)
    if isinstance(values, np.ndarray) and values.shape[:1] == (size,):
        return values.tolist() if values.ndim == 1 else list(values.copy())
    if isinstance(values, list | tuple) and len(values) == size:
        return values
    return [values] * size


def with_masks(info: dict[str, Any], mask: np.ndarray) -> dict[str, Any]:
    """With Gymnasium's `_key` beside each key, which tells the environments that have a value."""
    masked = {}
    for key, value in info.items():
        masked[key] = with_masks(value, mask) if isinstance(value, dict) else value
        masked[f"_{key}"] = mask.copy()
    return masked
