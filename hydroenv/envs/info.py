"""Conversions between a batch's `info` and the `info` of each of its environments."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np


def select_entry(info: Mapping[str, Any], index: int | tuple[()]) -> dict[str, Any]:
    """Return one environment's part of a batch's `info`, with Python numbers for its scalars.

    Args:
        index: The environment's number, or `()` for arrays that have no axis for the environments.
    """
    selected = {}
    for key, values in info.items():
        if key.startswith("_"):
            continue
        if isinstance(values, dict):
            selected[key] = select_entry(values, index)
        else:
            value = values[index]
            selected[key] = value.copy() if value.ndim else value.item()
    return selected


def split(info: Mapping | Iterable[dict], size: int) -> list[dict[str, Any]]:
    """Return each environment's part of a batch's `info`, as any wrappers may have left it."""
    if not isinstance(info, Mapping):  # `DictInfoToList` has already split it.
        return list(info)
    infos: list[dict[str, object]] = [{} for _ in range(size)]
    for key, values in info.items():
        is_mask = isinstance(key, str) and key.startswith("_") and key[1:] in info
        if is_mask:
            continue
        mask = info.get(f"_{key}", [True] * size)
        split_values = _split_values(values, size)
        for single_info, value, has_value in zip(infos, split_values, mask, strict=True):
            if has_value:
                single_info[key] = value
    return infos


def _split_values(values: object, size: int) -> Sequence[object]:
    """Return a value for each environment. A value without an entry for each belongs to all."""
    if isinstance(values, Mapping):
        return split(values, size)
    if isinstance(values, np.ndarray) and values.shape[:1] == (size,):
        return values.tolist() if values.ndim == 1 else list(values.copy())
    if isinstance(values, list | tuple) and len(values) == size:
        return values
    return [values] * size


def with_masks(info: Mapping[str, object], mask: np.ndarray) -> dict[str, Any]:
    """Return a batch's `info` with Gymnasium's `_key` beside each key.

    Args:
        mask: Which environments have the values.
    """
    masked = {}
    for key, value in info.items():
        masked[key] = with_masks(value, mask) if isinstance(value, dict) else value
        masked[f"_{key}"] = mask.copy()
    return masked
